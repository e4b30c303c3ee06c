"""A whole study: from its config to its report."""

from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import make_plan
from treeprobe.tasks.agreement.study.report import compose
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.running.studies import Design, Work


def _prepare(study: Study) -> Work:
    plan = make_plan(study)
    return Work(plan.steps(), lambda outcome, problems: compose(Results(plan, outcome), problems))


run_study = Design(Study, _prepare, DataFolder, most_jobs=4).run  # each job holds its own items and vectors
