"""A whole study: from its config to its report."""

from functools import partial

from treeprobe.graphs.io.files import digest
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.materials import read_items, read_names
from treeprobe.tasks.coreference.probing import FORMAT_VERSION
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.plan import make_plan
from treeprobe.tasks.coreference.study.report import study_blocks
from treeprobe.tasks.coreference.study.results import collect
from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.language.runs import load_run
from treeprobe.tasks.running.folders import Report, csv_tables
from treeprobe.tasks.running.steps import Outcome
from treeprobe.tasks.running.studies import Design, Problems, Work


def _base_warnings(study: Study) -> list[str]:
    if not (study.continuation and study.continuation.base):
        return []
    base, corpus = load_run(study.continuation.base), study.corpus
    digests = {"text": [digest(corpus.text)], "valid": [digest(corpus.valid)] if corpus.valid else []}
    if digests.items() <= base.record["recipe"]["digests"].items() and base.settings.hold_out == corpus.hold_out:
        return []
    return ["the base was trained on another text or split, so it may have seen what is held out here"]


def _prepare(study: Study) -> Work:
    warnings = [*_base_warnings(study), *require_sound(study.items, study.names)]
    if len(study.seeds) == 1:
        warnings.append("with one seed, the intervals and tests leave out the noise of training")
    plan, items, names = make_plan(study), read_items(study.items), read_names(study.names)

    def conclude(outcome: Outcome, problems: Problems) -> Report:
        found, environment = collect(plan, outcome, items, names, study.bound), outcome.environment()
        record = {"version": FORMAT_VERSION, "title": study.title, **problems, **found, "environment": environment}
        return Report(study.title, record, list(study_blocks(study, found, environment)), csv_tables(record, "runs"))

    return Work(plan.steps(), conclude, warnings)


# None is the released default, and means one.
run_study = partial(Design(Study, _prepare, DataFolder).run, threads=None)
vars(run_study).update(__name__="run_study", __doc__=Design.run.__doc__)
