"""Who can take part in a race, and a whole step of each."""

import copy
from importlib.util import find_spec

import torch
from torch import Tensor, nn

from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.choice import BACKENDS
from treeprobe.models.batch import Batcher
from treeprobe.models.encoders.convolution import GraphEncoder
from treeprobe.models.layers import TreeLayer
from treeprobe.models.optimiser import Adam, descend_logistic
from treeprobe.tasks.agreement.model import Classifier
from treeprobe.tasks.benchmark import peers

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


class _Ours(nn.Module):
    def __init__(self, model: Classifier, batcher: Batcher, backend: str):
        super().__init__()
        self.encoder, self.readout, self.batcher = model.encoder, model.readout, batcher
        for layer in model.modules():
            if isinstance(layer, TreeLayer | GraphEncoder):
                layer.backend = backend

    def prepare(self, chosen: Indices) -> None:
        """The corpus was packed once; all else is part of a step."""

    def forward(self, chosen: Indices) -> Tensor:
        encoded: Tensor = self.encoder(self.batcher(chosen))
        return encoded


class Contender:
    """One implementation with its own copy of a model's weights. All use the same loss and optimiser."""

    def __init__(self, name: str, model: Classifier, batcher: Batcher):
        own = copy.deepcopy(model, {id(model.embedding): model.embedding})
        self.name, self._readout = name, own.readout
        self.module = _Ours(own, batcher, name) if name in BACKENDS else PEERS[name][0](own, batcher)
        self.module.to(model.readout.weight.device)
        self._initial = [(value, value.detach().clone()) for value in self.module.parameters() if value.requires_grad]
        self.reset()

    def reset(self) -> None:
        """Back to the common weights, so that no contender is timed on a model that it has fitted."""
        for parameter, initial in self._initial:
            parameter.detach().copy_(initial)
        self._optimiser = Adam(self.module, 0.001)

    def train(self, chosen: Indices, targets: Tensor) -> None:
        descend_logistic(self.module(chosen), self._readout, targets, self._optimiser)

    @torch.no_grad()
    def infer(self, chosen: Indices, targets: Tensor | None = None) -> Tensor:
        logits: Tensor = self._readout(self.module(chosen))
        return logits
