"""A whole study: from its config to its report."""

from functools import partial

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, digest
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.materials import read_items, read_names
from treeprobe.tasks.coreference.probing import FORMAT_VERSION
from treeprobe.tasks.coreference.study.config import NEEDS_TREES, Corpus, Study
from treeprobe.tasks.coreference.study.plan import make_plan
from treeprobe.tasks.coreference.study.report import study_blocks
from treeprobe.tasks.coreference.study.results import collect
from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.language.runs import Run, load_run
from treeprobe.tasks.language.treebanks import tree_files
from treeprobe.tasks.running.folders import Report, csv_tables
from treeprobe.tasks.running.steps import Outcome
from treeprobe.tasks.running.studies import Design, Problems, Work


def _open_bases(study: Study) -> dict[str, Run]:
    bases: dict[str, Run] = {}
    for folder in (study.continuation and study.continuation.base) or ():
        architecture = (base := load_run(folder)).settings.architecture
        if architecture in bases:
            raise InputError(f"is a second {architecture.upper()}; give one base of each architecture", folder)
        if architecture == "rnng" and study.corpus.text:
            raise InputError(NEEDS_TREES, folder)
        bases[architecture] = base
    return bases


def _has_the_same_split(base: Run, corpus: Corpus) -> bool:
    digests = base.record["recipe"]["digests"]
    if corpus.valid or digests["valid"]:
        valid = [] if not corpus.valid else tree_files(corpus.valid) if corpus.trees else [corpus.valid]
        return bool(digests["valid"] == list(map(digest, valid)))
    text: list[StrPath] = [corpus.text] if corpus.text else []
    files = {"text": text, "trees": tree_files(corpus.trees or ())}
    same = all(digests.get(kind, []) == list(map(digest, paths)) for kind, paths in files.items())
    return same and base.settings.hold_out == corpus.hold_out


def _prepare(study: Study) -> Work:
    bases, warnings = _open_bases(study), list(require_sound(study.items, study.names))
    # A tree that one base skipped and the other did not moves all that is held out after it.
    skipped = {base.record["training"].get("skipped", {}).get("too_deep", 0) for base in bases.values()}
    if len(skipped) > 1 or not all(_has_the_same_split(base, study.corpus) for base in bases.values()):
        warnings.insert(0, "the base was trained on another text or split, so it may have seen what is held out here")
    if len(study.seeds) == 1:
        warnings.append("with one seed, the intervals and tests leave out the noise of training")
    plan = make_plan(study, bases)
    items, names = read_items(study.items), read_names(study.names)

    def conclude(outcome: Outcome, problems: Problems) -> Report:
        found, environment = collect(plan, outcome, items, names, study), outcome.environment()
        record = {"version": FORMAT_VERSION, "title": study.title, **problems, **found, "environment": environment}
        return Report(study.title, record, list(study_blocks(study, found, environment)), csv_tables(record, "runs"))

    return Work(plan.steps(), conclude, warnings)


# None is the released default, and means one.
run_study = partial(Design(Study, _prepare, DataFolder).run, threads=None)
vars(run_study).update(__name__="run_study", __doc__=Design.run.__doc__)
