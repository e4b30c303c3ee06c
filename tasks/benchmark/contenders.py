"""Who can take part in a race, and a whole step of each."""

import copy
from importlib.util import find_spec

import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.backends.choice import BACKENDS
from treeprobe.models.backends.compiled import CompiledBackend
from treeprobe.models.batch import Batcher
from treeprobe.models.encoders.convolution import GraphEncoder
from treeprobe.models.layers import TreeLayer, has_compiled_layers, using_backend
from treeprobe.tasks.benchmark import peers
from treeprobe.tasks.classification.metrics import Classes
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.scoring import Scorer, choose_scorer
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

RESIDENT = "resident"
"""The triton back end with the whole step replayed on the GPU, as ``train`` runs it. Under its own name it is eager."""

CONTENDERS = (*BACKENDS, *PEERS, RESIDENT)


def default_contenders(device: torch.device) -> tuple[str, ...]:
    """Without our ``dgl`` back end, which only adds checks and conversion to ``prop_nodes_topo``."""
    if device.type == "cuda":  # where the recursion takes seconds for any batch
        return (RESIDENT, "triton", "torch", *(name for name in PEERS if name != "recursion"))
    return ("fused", "torch", *PEERS) if device.type == "cpu" else ("torch", *PEERS)


def why_absent(name: str, device: torch.device) -> str | None:
    """Why a contender cannot run on this device and machine, if it cannot."""
    if name == "pytorch-tree-lstm" and not find_spec("treelstm"):
        return 'it is not installed; in the checkout, run pip install ".[bench]"'
    backend = BACKENDS.get({"prop_nodes_topo": "dgl", RESIDENT: "triton"}.get(name, name))
    return backend.why_absent(device) if backend else None


def implements(name: str, encoder: str, model: Classifier) -> bool:
    if name in PEERS:
        return encoder in PEERS[name][1] and not model.encoder.config.options  # each is one layer, without dropout
    if name == RESIDENT:
        with using_backend(model, "triton"):
            return model.can_be_resident()
    return has_compiled_layers(model) or not isinstance(BACKENDS[name], CompiledBackend)


class GaveWay(InputError):
    """What would be timed is not what was asked for."""


class _PeerStep(Step):
    """For a model whose encoder is a peer, which takes the sentences' numbers and not a batch."""

    def encode(self, chosen: Indices, number: int) -> Tensor:
        encoded: Tensor = self.model.encoder(chosen)
        return encoded


class _PeerScorer(Scorer):
    def outputs(self, chosen: Indices, batch_size: int | None = None) -> Tensor:
        batches = chosen.reshape(-1, batch_size or len(chosen))
        return torch.cat([self.model.readout(self.model.encoder(batch)) for batch in batches]).squeeze(1)


class Contender:
    """One implementation with its own copy of a model's weights. All are updated by the trainer's step."""

    def __init__(self, name: str, model: Classifier, batcher: Batcher, targets: Classes):
        self.name, self.model = name, copy.deepcopy(model, {id(model.embedding): model.embedding})
        if name in PEERS:
            self.model.add_module("encoder", PEERS[name][0](self.model, batcher).to(model.embedding.device))
        for layer in self.model.modules():
            if isinstance(layer, TreeLayer | GraphEncoder) and name not in PEERS:
                layer.backend = "triton" if name == RESIDENT else name
        settings = Settings(learning_rate=0.001, averaging=0)
        make_step = _PeerStep if name in PEERS else choose_step if name == RESIDENT else Step
        make_scorer = _PeerScorer if name in PEERS else choose_scorer if name == RESIDENT else Scorer
        self.scorer = make_scorer(self.model, batcher)
        self.step = make_step(self.model, batcher, targets, Noise(settings, batcher), settings)
        self._initial = {name: tensor.clone() for name, tensor in self.step.state_dict().items()}

    def prepare(self, batches: Indices, training: bool) -> None:
        """A peer builds its inputs ahead, and the resident step records its graphs. All else is part of a step."""
        if isinstance(self.model.encoder, peers.Peer):
            self.model.encoder.prepare(batches.ravel())
        elif self.name == RESIDENT:
            self.model.train(training)
            (self.train if training else self.infer)(batches.reshape(-1, batches.shape[-1]))
            self.reset()

    def reset(self) -> None:
        """Back to the common weights, so that no contender is timed on a model that it has fitted."""
        copy_tensors(self._initial, self.step.state_dict())

    def train(self, batches: Indices) -> None:
        """An update for each row of sentence numbers."""
        for _ in self.step.updates(batches.ravel(), batches.shape[1], 0):
            pass
        self._require_path(self.step.path)

    def infer(self, batches: Indices) -> Tensor:
        with torch.no_grad():
            outputs = self.scorer.outputs(batches.ravel(), batches.shape[1])
        self._require_path(self.scorer.path)
        return outputs

    def _require_path(self, path: str) -> None:
        if self.name == RESIDENT and path != RESIDENT:
            raise GaveWay("the resident step gave way to the eager one")
