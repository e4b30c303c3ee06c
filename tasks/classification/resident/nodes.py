"""The resident training step for a loss on every labelled node."""

import torch
from torch import Tensor

from treeprobe.models.batch import Batcher
from treeprobe.models.encoders.layouts import Layout
from treeprobe.tasks.classification.examples import NodeTargets
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.resident.step import ResidentStep
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.step import NodeStep


class ResidentNodeStep(ResidentStep, NodeStep):
    def __init__(self, model: Classifier, batcher: Batcher, nodes: NodeTargets, noise: Noise, settings: Settings):
        super().__init__(model, batcher, nodes, noise, settings)
        offsets = torch.from_numpy(nodes.offsets).to(self._targets.device)
        self._ends, self._sizes = offsets[1:], offsets.diff()

    def loss(self, vectors: Tensor, layouts: dict[str, Layout], chosen: Tensor) -> Tensor:
        """The batch's nodes lie end to end before its padding, which gets no class."""
        states = self._encoder.encode_nodes(vectors, layouts)
        places, ends = torch.arange(len(states), device=states.device), self._sizes.index_select(0, chosen).cumsum(0)
        sentence = torch.searchsorted(ends, places, right=True).clamp(max=len(chosen) - 1)
        shifts, padding = self._ends.index_select(0, chosen) - ends, places >= ends[-1:]
        in_corpus = (places + shifts.index_select(0, sentence)).masked_fill(padding, 0)
        return self._head.loss(self._head(states), self._targets.index_select(0, in_corpus).masked_fill(padding, -1))
