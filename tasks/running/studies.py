"""The one driver of studies: from a config to its jobs, and from their outcome to a report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypedDict

from treeprobe.graphs.io.files import StrPath, check_folder
from treeprobe.tasks.reporting.pages import Paragraph
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.configs import Config, read_config
from treeprobe.tasks.running.folders import Report, study_folder, write_report
from treeprobe.tasks.running.steps import Outcome, Step, run_steps
from treeprobe.tasks.running.workers import Workers, choose_placements, core_count, open_workers

Progress = Callable[[str, int, int], None]


class Problems(TypedDict):
    """Every study's record has these, and they open its report."""

    failures: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Work:
    """A study that is ready to run."""

    steps: Sequence[Step]
    conclude: Callable[[Outcome, Problems], Report]
    """Reports whatever finished."""
    warnings: Sequence[str] = ()

    def run(self, folder: Path, workers: AbstractContextManager[Workers], progress: Progress) -> Results:
        with workers as opened, study_folder(folder) as store:
            outcome = run_steps(self.steps, store, opened, progress)
            progress("writing the report", 0, 0)
            warnings = [*self.warnings, *outcome.warnings()]
            report = self.conclude(outcome, Problems(failures=outcome.failures(), warnings=warnings))
            alerts = [Paragraph(text, warning=True) for key in ("failures", "warnings") for text in report.record[key]]
            written = write_report(folder, replace(report, blocks=[*alerts, *report.blocks]))
        cells = {"ran": outcome.ran, "finished": len(outcome.jobs())}
        return Results({**written, "cells": cells}, "accuracy" if "accuracy" in written else "results")


class Inputs(Protocol):
    """The folder that a config's ``data:`` paths lead to, as ``fetching`` provides it."""

    path: Path
    caveats: dict[str, None]

    def obtain(self, wanted: Path) -> None: ...


@dataclass(frozen=True)
class Design(Generic[Config]):
    """A kind of study that a config describes."""

    schema: type[Config]
    prepare: Callable[[Config], Work]
    inputs: Callable[..., Inputs]
    most_jobs: int = 1
    """How many run side by side on a CPU, unless more are asked for."""

    def run(
        self,
        config: StrPath,
        out: StrPath,
        *,
        data: StrPath | None = None,
        mirror: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        device: str = "cpu",
        threads: int | None = 1,
        report: Progress = lambda *_: None,
        announce: Callable[[str], None] = lambda _: None,
    ) -> Results:
        """Do whatever of a study the folder ``out`` lacks, write its report, and return its results.

        Jobs that failed are listed under "failures"; the report shows the rest. Each job has ``threads`` threads, by
        default one, however many run at once, so the results do not depend on ``jobs``.
        """
        inputs, threads = self.inputs(data, mirror=mirror, report=report, announce=announce), threads or 1
        check_folder(Path(out))
        work = self.prepare(read_config(config, self.schema, inputs.path, inputs.obtain))
        work = replace(work, warnings=[*inputs.caveats, *work.warnings])
        if jobs is None and scheduler is None and choose_placements(1, device, threads)[0].device == "cpu":
            jobs = max(1, min(self.most_jobs, core_count() // threads))
        return work.run(Path(out), open_workers(jobs, scheduler, device, threads), report)
