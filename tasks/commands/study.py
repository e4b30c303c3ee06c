"""The command that runs the agreement study."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from treeprobe.tasks import agreement
from treeprobe.tasks.commands.options import Data, Device, Jobs, Json, Mirror, Scheduler
from treeprobe.tasks.commands.terminal import note, progress_bar, show
from treeprobe.tasks.reporting.tables import percent, table


def _summary(result: dict[str, Any]) -> list[str]:
    rows = [row for row in result["accuracy"] if row["attractors"] == "all"]
    tests, sizes = (list(dict.fromkeys(row[key] for row in rows)) for key in ("test", "size"))
    scores: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        if row["size"] in sizes[:2]:
            key = row["training"], row["model"], f"{row['size']:,}"
            scores.setdefault(key, {})[row["test"]] = (
                f"{percent(row['accuracy'])} / {percent(row['balanced_accuracy'])}"
            )
    cells = [(*key, *(found.get(test, "-") for test in tests)) for key, found in scores.items()]
    lines = ["Accuracy / balanced accuracy (%)", *table(("training", "model", "augmented", *tests), cells, 2), ""]
    return lines if rows else []


def study(
    config: Annotated[Path, Argument(help="A TOML file: the encoders, seeds, training sets, tests and augmentation.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the cells and the report.")],
    data: Data = None,
    mirror: Mirror = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    threads: Annotated[int, Option(min=1, max=1024, metavar="N", help="CPU threads for each cell.")] = 1,
    as_json: Json = False,
) -> None:
    """Train and score every cell of a design, and write a report. Repeat the command to resume it."""
    with progress_bar() as update:
        result = agreement.run_study(
            config, out, data=data, mirror=mirror, jobs=jobs, scheduler=scheduler, device=device, threads=threads,
            report=update, announce=note,
        )  # fmt: skip
    lines = _summary(result)
    if claims := [(each["by_accuracy"], each["by_balanced_accuracy"], each["claim"]) for each in result["claims"]]:
        lines += [*table(("by accuracy", "balanced", "the paper's claim"), claims, text_columns=3), ""]
    lines.append(f"ran {result['cells']['ran']:,} of {result['cells']['finished']:,} finished cells")
    if result["earlier_report"]:
        lines.append(f"moved the earlier report to {result['earlier_report']}")
    show(result, as_json, *lines, f"the report is {result['report']}")
    for text in (*(f"warning: {warning}" for warning in result["warnings"]), *result["failures"]):
        note(text)
    if result["failures"]:
        raise Exit(1)
