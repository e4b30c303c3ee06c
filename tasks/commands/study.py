"""The command that runs a study of any kind, and how a report is announced."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from typer import Argument, Exit

from treeprobe.tasks import agreement, labels
from treeprobe.tasks.commands.help import HARDWARE, OUTPUT, option
from treeprobe.tasks.commands.options import Data, Device, Json, Mirror, Scheduler
from treeprobe.tasks.commands.terminal import note, progress_bar, show
from treeprobe.tasks.reporting.tables import percent, table

Folder = Annotated[Path, option(OUTPUT, "DIR", "Write the report, with its tables and figures, to this folder.")]
_Threads = Annotated[
    int | None, option(HARDWARE, "N", "Give each job this many CPU threads.", default="1", min=1, max=1024)
]

_MOST_WARNINGS = 10


def show_report(found: dict[str, Any], as_json: bool, lines: Iterable[str]) -> None:
    """Print a summary and where the report is, and fail if any job did."""
    for warning in found["warnings"][:_MOST_WARNINGS]:
        note(f"warning: {warning}")
    if (more := len(found["warnings"]) - _MOST_WARNINGS) > 0:
        note(f"warning: the report has {more:,} more warnings")
    ran = (
        ["{finished:,} jobs are finished, and {ran:,} of them ran now".format_map(found["cells"])]
        if "cells" in found
        else []
    )
    moved = [f"moved the earlier report to {found['earlier_report']}"] if found["earlier_report"] else []
    show(found, as_json, *lines, *ran, *moved, f"the report is {found['report']}")
    for failure in found.get("failures", ()):
        note(failure)
    if found.get("failures"):
        raise Exit(1)


def study_command(
    task: ModuleType,
    summary: Callable[[Any], Iterable[str]],
    text: str,
    threads: int | None = 1,
    cpu_jobs: str = "one for each core, up to 4",
) -> Callable[..., None]:
    """The command for a package's ``run_study``, which is loaded only when it runs. ``text`` is its help."""
    default = f"{cpu_jobs}; with --device cuda, one for each GPU"
    jobs_option = option(HARDWARE, "N", "Run this many of the study's jobs at once.", default=default, min=1, max=1024)

    def study(
        config: Annotated[Path, Argument(help="Run the study that this TOML file describes.")],
        out: Folder,
        data: Data = None,
        mirror: Mirror = None,
        jobs: Annotated[int | None, jobs_option] = None,
        scheduler: Scheduler = None,
        device: Device = "cpu",
        threads: _Threads = threads,
        as_json: Json = False,
    ) -> None:
        with progress_bar() as update:
            found = task.run_study(
                config, out, data=data, mirror=mirror, jobs=jobs, scheduler=scheduler, device=device, threads=threads,
                report=update, announce=note,
            )  # fmt: skip
        show_report(found, as_json, summary(found))

    study.__doc__ = text
    return study


def _agreement_summary(result: dict[str, Any]) -> Iterator[str]:
    rows = [row for row in result["accuracy"] if row["attractors"] == "all"]
    tests, sizes = (list(dict.fromkeys(row[key] for row in rows)) for key in ("test", "size"))
    names = ("training", "model", "augmented") if any(sizes) else ("training", "model")
    scores: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        if row["size"] in sizes[:2]:
            both = f"{percent(row['accuracy'])} / {percent(row['balanced_accuracy'])}"
            scores.setdefault((row["training"], row["model"], f"{row['size']:,}")[: len(names)], {})[row["test"]] = both
    if lines := [(*key, *(found.get(test, "-") for test in tests)) for key, found in scores.items()]:
        yield "Accuracy / balanced accuracy (%)"
        yield from (*table((*names, *tests), lines, 2), "")
    if claims := [(each["by_accuracy"], each["by_balanced_accuracy"], each["claim"]) for each in result["claims"]]:
        yield from (*table(("by accuracy", "balanced", "the paper's claim"), claims, text_columns=3), "")


def _labels_summary(result: dict[str, Any]) -> Iterator[str]:
    if chosen := [(row["training"], row["model"], row["candidate"]) for row in result["candidates"] if row["chosen"]]:
        yield from (*table(("training", "model", "chosen on the validation items"), chosen, text_columns=3), "")
    lines = []
    for row in result["accuracy"]:
        interval = f"{percent(row['accuracy_low'])} to {percent(row['accuracy_high'])}"
        scores = percent(row["accuracy"]), interval, percent(row["macro_f1"])
        lines.append((row["training"], row["model"], row["test"], *scores))
    if lines:
        yield from (*table(("training", "model", "test", "accuracy (%)", "95% interval", "macro-F1 (%)"), lines, 3), "")


_AGREEMENT = """Compare encoders over several seeds and data sets, and write a report.

    The config names the encoders, seeds, training sets and test sets; docs/studies.md describes it. Public data that it
    names is downloaded if it is missing. Repeat an interrupted command to resume it.

    Examples:
        treeprobe agreement study artifacts/agreement/craft-gum.toml --out craft-gum
    """
_LABELS = """Compare encoders on your labels over several seeds, and write a report.

    The config names the encoders, seeds, training sets and test sets; docs/studies.md describes it. Repeat an
    interrupted command to resume it.

    Examples:
        treeprobe classify study study.toml --out study
    """
study = study_command(agreement, _agreement_summary, _AGREEMENT)
classify_study = study_command(labels, _labels_summary, _LABELS)
