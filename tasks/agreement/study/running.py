"""A whole study: from its config to its report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from treeprobe.graphs.io.files import StrPath, check_folder
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.plan import make_plan
from treeprobe.tasks.agreement.study.report import compose
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.fetching.collection import DataFolder
from treeprobe.tasks.running.configs import read_config
from treeprobe.tasks.running.folders import record_files, study_folder, whereabouts, write_report
from treeprobe.tasks.running.steps import run_steps
from treeprobe.tasks.running.workers import core_count, open_workers

_MOST_JOBS = 4
"""On a CPU, unless more are asked for: each holds its own items and vectors."""


def run_study(
    config: StrPath,
    out: StrPath,
    *,
    data: StrPath | None = None,
    mirror: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    threads: int = 1,
    report: Callable[[str, int, int], None] = lambda *_: None,
    announce: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Do whatever of a study the folder ``out`` lacks, write its report, and return its results.

    Cells that failed are listed under "failures"; the report shows the rest. Each cell has ``threads`` threads however
    many run at once, so the results do not depend on ``jobs``.
    """
    folder, inputs = Path(out), DataFolder(data, mirror=mirror, report=report, announce=announce)
    check_folder(folder)
    study = read_config(config, Study, inputs.path, inputs.obtain)
    plan = make_plan(study)
    if jobs is None and scheduler is None and device == "cpu":
        jobs = max(1, min(_MOST_JOBS, core_count() // threads))
    with open_workers(jobs, scheduler, device, threads) as workers, study_folder(folder) as store:
        outcome = run_steps(plan.steps(), store, workers, report)
        report("writing the report", 0, 0)
        blocks, record = compose(Results(study, plan, outcome), list(inputs.caveats))
        earlier = write_report(folder, study.title, blocks, record_files(record, ("accuracy", "comparisons", "runs")))
    return {**record, **whereabouts(folder, earlier, outcome)}
