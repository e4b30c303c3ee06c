"""Who can take part in a race, and a whole step of each."""

import copy
from importlib.util import find_spec

import torch
from torch import Tensor

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.choice import BACKENDS
from treeprobe.models.batch import Batcher
from treeprobe.models.encoders.convolution import GraphEncoder
from treeprobe.models.layers import TreeLayer
from treeprobe.tasks.benchmark import peers
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.step import Step, choose_step, copy_tensors

_TREES = ("dependency", "constituency", "head")
PEERS: dict[str, tuple[type[peers.Peer], tuple[str, ...]]] = {
    "prop_nodes_topo": (peers.PropNodesTopo, _TREES),
    "pytorch-tree-lstm": (peers.PytorchTreeLSTM, ("dependency",)),
    "recursion": (peers.Recursion, _TREES),
    "nn.LSTM": (peers.PackedLSTM, ("bilstm",)),
}
"""Each peer, and the encoders that it implements."""

CONTENDERS = (*BACKENDS, *PEERS)


def default_contenders(device: torch.device) -> tuple[str, ...]:
    """Without our ``dgl`` back end, which only adds checks and conversion to ``prop_nodes_topo``."""
    return (*{"cpu": ["fused"], "cuda": ["triton"]}.get(device.type, []), "torch", *PEERS)


def why_absent(name: str, device: torch.device) -> str | None:
    """Why a contender cannot run on this device and machine, if it cannot."""
    if name == "pytorch-tree-lstm" and not find_spec("treelstm"):
        return 'it is not installed; in the checkout, run pip install ".[bench]"'
    backend = BACKENDS.get("dgl" if name == "prop_nodes_topo" else name)
    return backend.why_absent(device) if backend else None


class _PeerStep(Step):
    """For a model whose encoder is a peer, which takes the sentences' numbers and not a batch."""

    def encode(self, chosen: Indices, number: int) -> Tensor:
        encoded: Tensor = self.model.encoder(chosen)
        return encoded


class Contender:
    """One implementation with its own copy of a model's weights. All are updated by the trainer's step."""

    def __init__(self, name: str, model: Classifier, batcher: Batcher, targets: Classes):
        self.name, self.model = name, copy.deepcopy(model, {id(model.embedding): model.embedding})
        if name in PEERS:
            self.model.add_module("encoder", PEERS[name][0](self.model, batcher).to(model.embedding.device))
        for layer in self.model.modules():
            if isinstance(layer, TreeLayer | GraphEncoder) and name in BACKENDS:
                layer.backend = name
        settings = Settings(learning_rate=0.001, averaging=0)
        make_step = _PeerStep if name in PEERS else choose_step
        self.step = make_step(self.model, batcher, targets, Noise(settings, batcher), settings)
        self._initial = {name: tensor.clone() for name, tensor in self.step.state_dict().items()}

    def prepare(self, chosen: Indices) -> None:
        """A peer builds its inputs ahead. Our corpus was packed once, and all else is part of a step."""
        if isinstance(self.model.encoder, peers.Peer):
            self.model.encoder.prepare(chosen)

    def reset(self) -> None:
        """Back to the common weights, so that no contender is timed on a model that it has fitted."""
        copy_tensors(self._initial, self.step.state_dict())

    def train(self, batches: Indices) -> None:
        """An update for each row of sentence numbers."""
        for _ in self.step.updates(batches.ravel(), batches.shape[1], 0):
            pass

    def infer(self, batches: Indices) -> list[Tensor]:
        with torch.no_grad():
            return [self.model.readout(self.step.encode(chosen, 0)) for chosen in batches]
