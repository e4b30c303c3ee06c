"""DGL's graph convolutions, each with a plain-torch twin for devices that its build does not support.

A twin names and shapes its weights as DGL's layer does, and lends them to that layer to run.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from treeprobe.graphs.dgl_graphs import import_dgl
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.devices import send


@dataclass(frozen=True)
class Edges:
    sources: Indices
    targets: Indices
    kinds: Indices | None = None


def _weight(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * (2 / (shape[-2] + shape[-1])) ** 0.5)


class Convolution(nn.Module):
    def __init__(self, size: int):
        super().__init__()
        self.size = size
        self._originals: list[nn.Module] = []  # in a list, so that its own weights are not among ours

    def original(self, layers: Any) -> nn.Module:
        """The layer from ``dgl.nn``."""
        raise NotImplementedError

    def twin(self, h: Tensor, sources: Tensor, targets: Tensor, *kinds: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, edges: Edges, h: Tensor, dgl: bool = False) -> Tensor:
        arrays = [array for array in (edges.sources, edges.targets, edges.kinds) if array is not None]
        sources, targets, *kinds = send(h.device, *arrays)
        if not dgl or not len(sources):
            return self.twin(h, sources, targets, *kinds)
        library = import_dgl()
        try:
            graph = library.graph((sources, targets), num_nodes=len(h))
        except (library.DGLError, KeyError) as error:
            raise InputError(f"this build of DGL cannot run on {h.device}; use another back end") from error
        if not self._originals:
            with torch.random.fork_rng([]):
                self._originals.append(self.original(import_module(f"{library.__name__}.nn.pytorch")))
        out: Tensor = torch.func.functional_call(self._originals[0], dict(self.named_parameters()), (graph, h, *kinds))
        return out.flatten(1)


class GCN(Convolution):
    """``GraphConv``: h_i = b + the sum over edges j to i of h_j W / sqrt(degree_i degree_j)."""

    def __init__(self, size: int):
        super().__init__(size)
        self.weight, self.bias = _weight(size, size), nn.Parameter(torch.zeros(size))

    def original(self, layers: Any) -> Any:
        return layers.GraphConv(self.size, self.size)

    def twin(self, h: Tensor, sources: Tensor, targets: Tensor, *kinds: Tensor) -> Tensor:
        leaving, arriving = (
            h.new_zeros(len(h)).index_add_(0, ends, h.new_ones(len(ends))).rsqrt()[:, None]
            for ends in (sources, targets)
        )
        summed = torch.zeros_like(h).index_add(0, targets, (h * leaving).index_select(0, sources))
        return summed @ self.weight * arriving + self.bias


class GAT(Convolution):
    """``GATConv``: in each head, h_i = b + the sum of softmax_j(LeakyReLU(l . z_j + r . z_i)) z_j, where z = W h."""

    def __init__(self, size: int, heads: int):
        super().__init__(size)
        self.heads, self.fc = heads, nn.Linear(size, size, bias=False)
        self.attn_l, self.attn_r = (_weight(1, heads, size // heads) for _ in "lr")
        self.bias = nn.Parameter(torch.zeros(size))

    def original(self, layers: Any) -> Any:
        return layers.GATConv(self.size, self.size // self.heads, self.heads)

    def twin(self, h: Tensor, sources: Tensor, targets: Tensor, *kinds: Tensor) -> Tensor:
        z = self.fc(h).view(len(h), self.heads, -1)
        left, right = (z * self.attn_l).sum(2), (z * self.attn_r).sum(2)
        scores = nn.functional.leaky_relu(left.index_select(0, sources) + right.index_select(0, targets), 0.2)
        spread = targets[:, None].expand_as(scores)
        highest = torch.zeros_like(left).scatter_reduce(0, spread, scores.detach(), "amax", include_self=False)
        weights = (scores - highest.index_select(0, targets)).exp()
        summed = torch.zeros_like(z).index_add(0, targets, weights[:, :, None] * z.index_select(0, sources))
        out: Tensor = summed / torch.zeros_like(left).index_add(0, targets, weights)[:, :, None]
        return out.flatten(1) + self.bias


class RGCN(Convolution):
    """``RelGraphConv``: h_i = b + h_i W + the sum over edges j to i of h_j W_kind, where W_kind mixes a few bases."""

    def __init__(self, size: int, kinds: int, bases: int):
        super().__init__(size)
        mixing = nn.Parameter(torch.randn(kinds, bases) / (2 * bases**0.5))
        self.linear_r = nn.ParameterDict({"W": _weight(bases, size, size), "coeff": mixing})
        self.loop_weight, self.h_bias = _weight(size, size), nn.Parameter(torch.zeros(size))

    def original(self, layers: Any) -> Any:
        kinds, bases = self.linear_r["coeff"].shape
        return layers.RelGraphConv(self.size, self.size, kinds, "basis", bases)

    def twin(self, h: Tensor, sources: Tensor, targets: Tensor, *kinds: Tensor) -> Tensor:
        shares = self.linear_r["coeff"].index_select(0, kinds[0])
        messages = (shares[:, :, None] * h.index_select(0, sources)[:, None]).flatten(1)
        summed = h.new_zeros(len(h), messages.shape[1]).index_add(0, targets, messages)
        out: Tensor = summed @ self.linear_r["W"].flatten(0, 1) + h @ self.loop_weight + self.h_bias
        return out
