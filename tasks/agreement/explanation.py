"""Where in a sentence's graph a model holds the subject's number, as a linear probe finds it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from treeprobe.graphs.drawing import draw_svg, save_svg
from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.trees import MissingParseError, Tree, build_tree
from treeprobe.models.encoders import Encoder
from treeprobe.models.words.embedding import MASK
from treeprobe.tasks.agreement.dataset import DatasetBuilder
from treeprobe.tasks.agreement.evaluation import Predictions
from treeprobe.tasks.agreement.items import LABELS, Item, item_files, read_item_files
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.agreement.task import Run
from treeprobe.tasks.classification.examples import apply_controls

_FEWEST, _MOST = 10, 600
"""Of the items of each number that the probe learns from."""
_RIGHT, _WRONG = (64, 190, 150), (240, 140, 60)


def graph_seen(item: Item, encoder: type[Encoder], settings: Settings) -> tuple[Tree, tuple[str, ...]]:
    """The encoder's first graph, to draw, and its words. Without a graph, two chains meet at the mask."""
    sentence = apply_controls(item.masked_sentence(MASK), settings)
    words = item.masked_words()
    count, verb = len(words), item.verb
    if encoder.graphs:
        tree = build_tree(sentence, encoder.graphs[0], settings.branching)
        blank = [""] * len(tree.parents)
        return tree if encoder.labelled else replace(tree, labels=blank, relations=blank), words
    parents = [-1 if word == verb else word + (1 if word < verb else -1) for word in range(count)]
    heights = [count - abs(word - verb) for word in range(count)]
    return Tree(parents, [0] * count, heights, list(range(count)), [""] * count, [""] * count), words


def _colour(probability: float) -> str:
    full, share = _RIGHT if probability > 0.5 else _WRONG, abs(2 * probability - 1)
    return "#" + "".join(f"{round(255 + share * (channel - 255)):02x}" for channel in full)


@dataclass(frozen=True)
class Explanation:
    item: Item
    tree: Tree
    words: tuple[str, ...]
    carried: list[float]
    """For each node, the probability that the probe gives the subject's true number from that node's state."""
    plural_probability: float
    probe_items: int
    probe_accuracy: float
    """Balanced, over all the nodes of items that the probe did not learn from."""

    def __repr__(self) -> str:
        return f"Explanation({self.item.id!r}, plural_probability={self.plural_probability:.4g})"

    def _repr_svg_(self) -> str:
        return self.svg()

    def svg(self) -> str:
        key = [
            f"Green: the probe reads {self.item.label}, the subject's number.",
            f"Orange: it reads {LABELS[not self.item.plural]}. White: it cannot tell.",
            f"The model gives plural a probability of {self.plural_probability:.3f}.",
        ]
        return draw_svg(self.tree, self.words, dict(enumerate(map(_colour, self.carried))), key)

    def write_svg(self, path: StrPath, overwrite: bool = False) -> None:
        save_svg(self.svg(), path, overwrite)


def _node_states(run: Run, items: list[Item]) -> tuple[NDArray[np.float32], NDArray[np.bool_], Predictions]:
    """Every node's state, and its item's number."""
    builder = DatasetBuilder(type(run.model.encoder), run.settings)
    for item in items:
        try:
            builder.add(item)
        except MissingParseError as error:
            raise InputError(f"item {quote(item.id)} {error}, which the encoder needs; choose other items") from None
    dataset = builder.build()
    predictions = Predictions(run, dataset, run.model.log_odds(run.model.batcher(dataset.corpus)))
    states = predictions.states(nodes=True)
    return states["nodes"].numpy(), dataset.plural.repeat(states["node_offsets"].diff().numpy()), predictions


def explain(run: Run, items: Source, item: int | str = 1) -> Explanation:
    """Explain the item with this id, or this number from 1. The probe learns from the others."""
    paths = item_files(items)
    pooled, where = list(read_item_files(paths)), ", ".join(map(str, paths))
    chosen = next((each for each in pooled if each.id == item), None)
    if chosen is None and str(item).isdecimal() and 1 <= int(item) <= len(pooled):
        chosen = pooled[int(item) - 1]
    if chosen is None:
        raise InputError(f"has no item {quote(item)}; give an id, or a number from 1 to {len(pooled):,}", where)

    order = np.random.default_rng(0).permutation(len(pooled))
    others = [pooled[place] for place in order if pooled[place].sentence.words != chosen.sentence.words]
    classes = [[other for other in others if other.plural == plural] for plural in (False, True)]
    if (count := min(_MOST, *map(len, classes))) < _FEWEST:
        raise InputError(f"the probe needs {_FEWEST} other items of each number to learn from; name more items", where)
    learned, held_out = (
        _node_states(run, [each for members in classes for each in members[part]])[:2]
        for part in (slice(count // 5, count), slice(count // 5))
    )
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=500))
    probe.fit(*learned)
    states, _, predictions = _node_states(run, [chosen])
    return Explanation(
        chosen,
        *graph_seen(chosen, type(run.model.encoder), run.settings),
        carried=probe.predict_proba(states)[:, int(chosen.plural)].tolist(),
        plural_probability=float(predictions.plural_probability[0]),
        probe_items=2 * (count - count // 5),
        probe_accuracy=float(balanced_accuracy_score(held_out[1], probe.predict(held_out[0]))),
    )
