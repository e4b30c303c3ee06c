"""Scoring and parsing with an RNNG, whose probability for a prefix is a sum over the parses that a beam finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.forest import starts
from treeprobe.graphs.sentence import MAX_WORDS, Sentence
from treeprobe.graphs.text.paragraphs import END
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.graphs.trees import Tree, as_parsed
from treeprobe.models.devices import send
from treeprobe.models.language.actions import Step, steps_tree
from treeprobe.models.language.beam import Beams, BeamSearch
from treeprobe.models.language.prefixes import Nodes, PrefixTree
from treeprobe.models.language.regions import Passage, written
from treeprobe.models.language.rnng import RNNG
from treeprobe.models.language.scoring import DEFAULT_BEAM, MAX_BEAM, Conventions, NoParse, Reporter, Scores
from treeprobe.models.language.vocabulary import Lexicon
from treeprobe.models.language.word_model import WholeWordModel

_HYPOTHESES_AT_ONCE, _GPU_FACTOR = 1600, 16
_WORDS_A_PREFIX = 16
"""A batch has at most this many times as many next words as it may have prefixes."""


@dataclass(frozen=True)
class Parse:
    """The most probable parse that a beam found."""

    sentence: Sentence
    open_phrases: tuple[int, ...]
    """For a prefix, the nodes of the phrases that are not finished."""
    log_probability: float
    """Of the words and this tree together."""
    lower_bound: float
    """On the log-probability of the words: the sum over all the parses in the beam."""

    def tree(self) -> Tree:
        """For drawing. An ellipsis follows the label of an open phrase."""
        assert self.sentence.constituency is not None
        tree = as_parsed(self.sentence.constituency, self.sentence.words)
        for node in self.open_phrases:
            tree.labels[node] += "\u2026"
        return tree

    def brackets(self) -> str:
        """The tree on one line, with any open phrases closed. Each word has the tag X."""
        return bracket_text(self.sentence).rstrip()

    def _repr_svg_(self) -> str:
        return self.tree()._repr_svg_()


class RNNGModel(WholeWordModel):
    """A token's score is the difference between the lower bounds of the prefixes that end with it and before it."""

    kind = "rnng"
    model: RNNG

    def __init__(self, model: RNNG, lexicon: Lexicon, beam: int = DEFAULT_BEAM):
        if isinstance(beam, bool) or not isinstance(beam, int | np.integer) or not 1 <= beam <= MAX_BEAM:
            raise InputError(f"the beam must be a whole number from 1 to {MAX_BEAM:,}, not {quote(beam)}")
        super().__init__(model, lexicon)
        self.search = BeamSearch(model, int(beam))
        self.prefixes_at_once = max(1, _HYPOTHESES_AT_ONCE * (_GPU_FACTOR if self.device.type == "cuda" else 1) // beam)

    def conventions(self, corrected: bool = False) -> Conventions:
        return {**super().conventions(corrected), "beam": self.search.size, "prefix_probabilities": "lower bounds"}

    def _no_parse(self, text: str, index: int = 0) -> NoParse:
        advice = f"raise --beam, or check that it is one sentence and fits a stack of {self.model.stack_size:,} entries"
        error = NoParse(f"a beam of {self.search.size:,} finds no parse of {quote(text)}; {advice}")
        error.index = index
        return error

    def _require_scored(self, scores: Scores, regions: Sequence[str], attach: bool, index: int) -> None:
        if np.isneginf(scores).any():
            raise self._no_parse("".join(written(regions, attach)), index)

    def _score_passages(self, asked: list[Passage], corrected: bool, report: Reporter) -> list[Scores]:
        if not asked:
            return []
        tree = PrefixTree([self.start + passage.tokens for passage in asked])
        bounds = self._bounds(tree, report)
        scores = np.subtract(bounds, bounds[tree.parents], out=bounds.copy(), where=bounds > -np.inf)
        return [scores[None, path[1 + passage.first :]] for path, passage in zip(tree.paths, asked)]

    def _bounds(self, tree: PrefixTree, report: Reporter) -> Scores:
        """The lower bound of each node's prefix, or -inf. Each is searched once, from the beam of its parent."""
        below = tree.parents[1:].argsort(kind="stable") + 1
        edges = starts(np.bincount(tree.parents[1:], minlength=len(tree.parents)))
        bounds, done = np.full(len(tree.tokens), -np.inf), 0

        def batches(beams: Beams, nodes: Nodes) -> Iterator[tuple[Beams, Nodes, Nodes]]:
            """The children of the nodes whose beams these are, and which beam each one continues."""
            going = np.flatnonzero((edges[nodes + 1] > edges[nodes]) & (bounds[nodes] > -np.inf))
            for first in range(0, len(going), self.prefixes_at_once):
                prefixes = going[first : first + self.prefixes_at_once]
                families = [below[edges[node] : edges[node + 1]] for node in nodes[prefixes]]
                children, owners = np.concatenate(families), prefixes.repeat(list(map(len, families)))
                for start in range(0, len(children), size := _WORDS_A_PREFIX * self.prefixes_at_once):
                    yield beams, owners[start : start + size], children[start : start + size]

        bounds[0] = 0
        waiting = list(batches(self.search.start(), np.zeros(1, np.int64)))
        while waiting:  # depth first, so that few beams are held at once
            beams, owners, nodes = waiting.pop()
            beams = self.search.advance(beams, *send(self.search.device, owners, tree.tokens[nodes]))
            bounds[nodes] = beams.scores.logsumexp(1).tolist()
            waiting += batches(beams, nodes)
            report(done := done + len(nodes), len(bounds) - 1)
        return bounds

    @torch.inference_mode()
    def parse(self, text: str, prefix: bool = False) -> Parse:
        """The best parse of a whole sentence or, if ``prefix``, of the start of one, up to its last word."""
        words = self.lexicon.split(text)
        if not 1 <= len(words) <= MAX_WORDS or END in words:
            raise InputError(f"the text to parse must be one sentence of 1 to {MAX_WORDS:,} words, without {END}")
        tokens = self.lexicon.encode(text) + ([] if prefix else [self.lexicon.end])
        beams, history = self.search.start(), []
        for token in torch.tensor(tokens, device=self.search.device):
            beams = self.search.advance(beams, torch.zeros_like(token[None]), token[None])
            if beams.scores[0, 0] == -torch.inf:
                raise self._no_parse(text)
            history.append(beams)
        steps: list[Step] = []
        for place, brackets in enumerate(self.search.brackets(history)):
            steps += [*brackets, *words[place : place + 1]]
        tree, unfinished = steps_tree(steps)
        scores = beams.scores[0]
        sentence = Sentence(tuple(words), constituency=tree)
        return Parse(sentence, tuple(unfinished), float(scores[0]), float(scores.logsumexp(0)))
