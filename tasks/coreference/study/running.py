"""A whole study: from its config to its report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from treeprobe.graphs.io.files import StrPath, check_folder, digest
from treeprobe.tasks.coreference.checking import require_sound
from treeprobe.tasks.coreference.materials import read_items, read_names
from treeprobe.tasks.coreference.probing import FORMAT_VERSION
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.plan import make_plan
from treeprobe.tasks.coreference.study.report import study_blocks
from treeprobe.tasks.coreference.study.results import collect
from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.language.runs import load_run
from treeprobe.tasks.reporting.provenance import environment, troubles
from treeprobe.tasks.running.configs import read_config
from treeprobe.tasks.running.folders import record_files, study_folder, whereabouts, write_report
from treeprobe.tasks.running.steps import run_steps
from treeprobe.tasks.running.workers import open_workers


def _base_warnings(study: Study) -> list[str]:
    if not (study.continuation and study.continuation.base):
        return []
    base, corpus = load_run(study.continuation.base), study.corpus
    digests = {"text": [digest(corpus.text)], "valid": [digest(corpus.valid)] if corpus.valid else []}
    if digests.items() <= base.record["recipe"]["digests"].items() and base.settings.hold_out == corpus.hold_out:
        return []
    return ["the base was trained on another text or split, so it may have seen what is held out here"]


def run_study(
    config: StrPath,
    out: StrPath,
    *,
    data: StrPath | None = None,
    mirror: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
    announce: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Do whatever of a study the folder ``out`` lacks, write its report, and return its results.

    Cells that failed are listed under "failures"; the report shows the rest. A cell has one thread by default, so that
    the results do not depend on ``jobs``.
    """
    folder, inputs = Path(out), DataFolder(data, mirror=mirror, report=report, announce=announce)
    check_folder(folder)
    study = read_config(config, Study, inputs.path, inputs.obtain)
    warnings = [*inputs.caveats, *_base_warnings(study), *require_sound(study.items, study.names)]
    if len(study.seeds) == 1:
        warnings.append("with one seed, the intervals and tests leave out the noise of training")
    plan, items, names = make_plan(study), read_items(study.items), read_names(study.names)
    with open_workers(jobs, scheduler, device, threads or 1) as workers, study_folder(folder) as store:
        outcome = run_steps(plan.steps(), store, workers, report)
        report("writing the report", 0, 0)
        record = {"version": FORMAT_VERSION, "title": study.title, **troubles(outcome, warnings)}
        record |= {**collect(plan, outcome, items, names, study.bound), "environment": environment(outcome)}
        earlier = write_report(folder, study.title, list(study_blocks(study, record)), record_files(record, ("runs",)))
    return {**record, **whereabouts(folder, earlier, outcome)}
