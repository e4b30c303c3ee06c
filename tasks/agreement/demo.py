"""The whole agreement experiment in miniature, on generated sentences."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict

from scipy.stats import binomtest

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.models.devices import find_device
from treeprobe.models.encoders import PAPER_ENCODERS
from treeprobe.tasks.agreement.evaluation import evaluate
from treeprobe.tasks.agreement.generation import draw_items
from treeprobe.tasks.agreement.grammar import paper_grammar
from treeprobe.tasks.agreement.items import Item, write_items
from treeprobe.tasks.agreement.metrics import ATTRACTOR_GROUPS
from treeprobe.tasks.agreement.task import train
from treeprobe.tasks.classification.trainer import Progress
from treeprobe.tasks.reporting.charts import Mark, draw_curves
from treeprobe.tasks.reporting.figures import add_legend, new_figure, reference_styles, write_figure
from treeprobe.tasks.reporting.results import Results
from treeprobe.tasks.running.storage import sole_writer, write_json

_MARK = ".treeprobe-demo"
"""Tells a folder that the demo made, whose files a second demo merely makes again."""

# The odds of an adjective, a prepositional phrase and a bare noun; then items of each number by attractor count.
_SETS = {
    "test": ((0.1, 0.4, 0.5), (100, 100, 100, 100, 100)),
    "valid": ((0.1, 0.1, 0.8), (180, 20)),
    "train": ((0.1, 0.1, 0.8), (1350, 150)),
}


class Demo(TypedDict):
    encoders: dict[str, Results]
    figure: str


def _draw(name: str, seed: int, exclude: list[Item]) -> list[Item]:
    odds, wanted = _SETS[name]
    room = Counter({(group, plural): count for group, count in enumerate(wanted) for plural in (False, True)})
    items: list[Item] = []
    for item in draw_items(paper_grammar(name, *odds), seed, exclude, Counter()):
        cell = min(item.attractors or 0, 4), item.plural
        if room[cell] and len(item.sentence.words) <= 40:
            room[cell] -= 1
            items.append(item.renamed(f"{name}/{len(items) + 1}", f"{name}/{len(items) + 1}"))
            if not room.total():
                break
    return items


def _mark(scores: Mapping[str, Any]) -> Mark:
    """With Wilson's interval, since the test's sentences are drawn independently."""
    low, high = binomtest(round(scores["accuracy"] * scores["items"]), scores["items"]).proportion_ci(method="wilson")
    return Mark(100 * scores["accuracy"], 100 * low, 100 * high)


def _plot(results: dict[str, Results], path: Path) -> None:
    groups = {key: label for key, label in ATTRACTOR_GROUPS.items() if key != "any"}
    curves = {name: [_mark(found["by_attractors"][key]) for key in groups] for name, found in results.items()}
    with new_figure(7.2, 4.6) as figure:
        axes = figure.subplots()
        draw_curves(axes, range(len(groups)), curves)
        axes.axhline(50, **reference_styles(["chance"])["chance"])
        axes.set_xticks(range(len(groups)), list(groups.values()))
        axes.set(xlabel="Attractors between subject and verb", ylabel="Accuracy (%)", ylim=(0, 103))
        figure.suptitle("Generated sentences; training had at most one attractor")
        axes.set_title("One seed of each model. Bars are 95% intervals over the test's sentences.", fontsize=9)
        add_legend(figure)
        write_figure(figure, path, overwrite=True)


def run_demo(
    out: StrPath,
    *,
    device: str = "cpu",
    overwrite: bool = False,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Demo:
    """Generate items, train the paper's four encoders, and write their scores and a figure into ``out``."""
    folder = Path(out)
    find_device(device)
    paths = {name: folder / f"{name}.jsonl" for name in _SETS}
    figure, scores = folder / "accuracy.png", folder / "results.json"
    with sole_writer(folder):
        for path in (*paths.values(), figure, scores, folder / "runs"):
            if path.exists() and not (folder / _MARK).exists() and not overwrite:
                raise InputError(f"already holds a {path.name}; choose another folder, or pass --overwrite", folder)
        (folder / _MARK).touch()
        report("generating sentences", 0, 0)
        drawn: list[Item] = []
        for seed, (name, path) in enumerate(paths.items()):
            items = _draw(name, seed, drawn)
            write_items(items, path, overwrite=True)
            drawn += items

        results = {}
        for encoder in PAPER_ENCODERS:

            def relay(progress: Progress, total: int, encoder: str = encoder) -> None:
                report(f"training {encoder}", progress.sentences_seen, total)

            report(f"starting {encoder} (a first run compiles the kernels)", 0, 0)
            run = train(
                [paths["train"]], folder / "runs" / encoder, valid=[paths["valid"]], device=device,
                overwrite=True, report=relay, encoder=encoder, epochs=5,
            )  # fmt: skip
            results[encoder] = evaluate(run, [paths["test"]])
        _plot(results, figure)
        write_json(scores, {"encoders": results}, overwrite=True)
    return {"encoders": results, "figure": str(figure)}
