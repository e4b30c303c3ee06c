"""A whole study: from its config to its report."""

from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.labels.study.config import Study
from treeprobe.tasks.labels.study.plan import make_plan
from treeprobe.tasks.labels.study.report import Composer
from treeprobe.tasks.labels.study.results import Results
from treeprobe.tasks.running.studies import Design, Work


def _prepare(study: Study) -> Work:
    plan = make_plan(study)
    return Work(plan.steps(), lambda outcome, problems: Composer(Results(plan, outcome)).report(problems))


run_study = Design(Study, _prepare, DataFolder, most_jobs=4).run  # each job holds its own sentences and vectors
