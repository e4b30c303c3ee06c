"""Scoring with a model that reads from left to right, over the tree of the texts' prefixes."""

import math

import numpy as np
import torch
from torch import Tensor

from treeprobe.models.language.prefixes import Pack, PrefixTree
from treeprobe.models.language.regions import Passage
from treeprobe.models.language.scoring import LanguageModel, Reporter, Scores


class LeftToRightModel(LanguageModel):
    pack_size: int
    """About how many tokens go through the model at once."""
    widest_pack: float = math.inf
    """The most tokens in a pack that branches."""

    def token_scores(self, tokens: Tensor) -> Tensor:
        """[batch, length - 1]: the log-probability of each token but the first, with nothing shared."""
        raise NotImplementedError

    def _read(self, pack: Pack) -> Tensor:
        """The model's output at each of the pack's asked rows."""
        raise NotImplementedError

    def _choose(self, outputs: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        """The log-probability of each token, after its row of the outputs."""
        raise NotImplementedError

    def _boundary(self, outputs: Tensor) -> Tensor:
        """The log-probability, after each output, that a new word starts or the text ends."""
        raise NotImplementedError

    def _opening(self, token: int) -> float:
        """What ``_boundary`` is for a text's first word, which opens with this token."""
        raise NotImplementedError

    def _score_passages(self, asked: list[Passage], corrected: bool, report: Reporter) -> list[Scores]:
        tree, skipped = PrefixTree([self.start + passage.tokens for passage in asked]), len(self.start)
        spans = [path[skipped + passage.first :] for path, passage in zip(tree.paths, asked)]
        wanted = np.zeros(len(tree.tokens), np.bool_)
        for span in spans:
            wanted[span] = True
        # The scored nodes, in the order of the parents that predict them. A root has none, and scores 0.
        targets = np.flatnonzero(wanted & (tree.parents >= 0))
        targets = targets[tree.parents[targets].argsort(kind="stable")]
        sources = tree.parents[targets]
        predicting = wanted & corrected
        predicting[sources] = True

        scores, boundaries = np.zeros((2, len(wanted)))
        done, total = 0, int(predicting.sum())
        for nodes, pack in tree.packs(predicting, self.pack_size, self.widest_pack):
            outputs = self._read(pack)
            here = slice(*np.searchsorted(sources, [nodes[0], nodes[-1] + 1]))
            rows = torch.as_tensor(np.searchsorted(nodes, sources[here]), device=self.device)
            tokens = torch.as_tensor(tree.tokens[targets[here]], device=self.device)
            scores[targets[here]] = self._choose(outputs, rows, tokens).tolist()
            if corrected:
                boundaries[nodes] = self._boundary(outputs).tolist()
            del outputs  # or two packs' outputs would be held at once
            report(done := done + len(nodes), total)
        if not corrected:
            return [scores[None, span] for span in spans]
        before = np.where(tree.parents < 0, 0.0, boundaries[tree.parents])
        for node in np.flatnonzero(tree.depths == 1) if self.start else ():
            before[node] = self._opening(int(tree.tokens[node]))
        table = np.stack([scores, before, boundaries])
        return [table[:, span] for span in spans]
