"""Graph networks over the dependency tree, with its edges taken both ways, read at the mask."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Forest
from treeprobe.graphs.walks import word_nodes
from treeprobe.models.batch import Batch
from treeprobe.models.encoders.base import Encoder, EncoderConfig, counted, lookup
from treeprobe.models.encoders.focus import focus_or_mean
from treeprobe.models.encoders.graph_layers import GAT, GCN, RGCN, Convolution, Edges


class GraphEncoder(Encoder):
    """h becomes h + ReLU(layer(h)) for each layer. The ``dgl`` back end runs DGL's layers, and others their twins."""

    graphs = ("dependency",)
    defaults: ClassVar[Mapping[str, Any]] = {"layers": 3}

    def __init__(self, config: EncoderConfig, layer: Callable[[], Convolution]):
        super().__init__(config)
        self.backend = config.backend
        self.inputs = nn.Linear(config.input_size, config.hidden_size)
        self.layers = nn.ModuleList(layer() for _ in range(counted(self, "layers")))

    def edges(self, forest: Forest) -> Edges:
        children, parents = forest.edges()
        nodes = np.arange(len(forest))
        return Edges(np.concatenate([children, parents, nodes]), np.concatenate([parents, children, nodes]))

    def node_states(self, batch: Batch) -> Tensor:
        forest = batch.forest("dependency")
        h, edges = lookup(self.inputs(batch.vectors), batch.rows(forest)), self.edges(forest)
        for layer in self.layers:
            h = h + layer(edges, h, dgl=self.backend == "dgl").relu()
        return h

    def forward(self, batch: Batch) -> Tensor:
        return focus_or_mean(batch, self.node_states(batch), word_nodes(batch.forest("dependency"), batch.offsets))


class GCNEncoder(GraphEncoder):
    """A graph convolutional network (Kipf and Welling 2017) over the dependencies."""

    def __init__(self, config: EncoderConfig):
        super().__init__(config, lambda: GCN(config.hidden_size))


class GATEncoder(GraphEncoder):
    """A graph attention network (Velickovic et al. 2018) over the dependencies."""

    defaults: ClassVar[Mapping[str, Any]] = {"layers": 3, "heads": 2}

    def __init__(self, config: EncoderConfig):
        super().__init__(config, lambda: GAT(config.hidden_size, counted(self, "heads")))
        if config.hidden_size % counted(self, "heads"):
            raise InputError(f"the hidden size must be a multiple of the {counted(self, 'heads')} heads")


class RGCNEncoder(GraphEncoder):
    """A relational graph network (Schlichtkrull et al. 2018), with a relation for each label and direction."""

    labelled = True
    defaults: ClassVar[Mapping[str, Any]] = {"layers": 3, "bases": 4}

    def __init__(self, config: EncoderConfig):
        super().__init__(config, lambda: RGCN(config.hidden_size, 2 * config.label_count, counted(self, "bases")))

    def edges(self, forest: Forest) -> Edges:
        children, parents = forest.edges()
        upwards = 2 * forest.relations()[children]
        kinds = np.concatenate([upwards, upwards + 1])
        return Edges(np.concatenate([children, parents]), np.concatenate([parents, children]), kinds)
