"""Two cells beside the Tree-LSTMs, in ordinary PyTorch. The layer compiles them, as it would a cell of your own."""

from typing import Any

import torch
from torch import Tensor, nn

from treeprobe.models.cells import Fields, TreeCell
from treeprobe.models.layers import TreeLayer


class GRUCell(TreeCell):
    """The child-sum Tree-GRU of Zhou et al. (2016)::

    s   = sum of the children's h_k
    r_k = sigmoid(W_r x + U_r h_k + b_r)                   for each child k
    z   = sigmoid(W_z x + U_z s + b_z)
    u   = tanh(W_u x + U_u (sum of r_k * h_k) + b_u)
    h   = z * s + (1 - z) * u
    """

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__()
        self.word = nn.Linear(input_size, 3 * hidden_size)
        self.reset = nn.Linear(hidden_size, hidden_size, bias=False)
        self.update = nn.Linear(hidden_size, hidden_size, bias=False)
        self.candidate = nn.Linear(hidden_size, hidden_size, bias=False)

    def prepare(self, x: Tensor) -> Fields:
        r, z, u = self.word(x).chunk(3, dim=1)
        return {"r": r, "z": z, "u": u, "h": torch.zeros_like(r)}

    def message(self, edges: Any) -> Fields:
        h = edges.src["h"]
        return {"h": h, "kept": torch.sigmoid(edges.dst["r"] + self.reset(h)) * h}

    def reduce(self, nodes: Any) -> Fields:
        s, kept = nodes.mailbox["h"].sum(1), nodes.mailbox["kept"].sum(1)
        return {"h": s, "z": nodes.data["z"] + self.update(s), "u": nodes.data["u"] + self.candidate(kept)}

    def apply_node(self, nodes: Any) -> Fields:
        z = torch.sigmoid(nodes.data["z"])
        return {"h": z * nodes.data["h"] + (1 - z) * torch.tanh(nodes.data["u"])}


class AttentiveCell(TreeCell):
    """A child-sum Tree-LSTM whose gates read an average of the children, weighted by attention from the node's word::

        a_k = softmax over k of v . tanh(W_a x + U_a h_k + b_a)
        s   = sum of a_k * h_k

    The rest is as in ``ChildSumTreeLSTM``.
    """

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__()
        self.hidden_size = hidden_size
        self.word = nn.Linear(input_size, 5 * hidden_size)
        self.child = nn.Linear(hidden_size, 2 * hidden_size, bias=False)
        self.score = nn.Linear(hidden_size, 1, bias=False)
        self.gates = nn.Linear(hidden_size, 3 * hidden_size, bias=False)

    def prepare(self, x: Tensor) -> Fields:
        iou, f, query = self.word(x).split([3 * self.hidden_size, self.hidden_size, self.hidden_size], dim=1)
        return {"iou": iou, "f": f, "query": query, "h": torch.zeros_like(f), "c": torch.zeros_like(f)}

    def message(self, edges: Any) -> Fields:
        f, key = self.child(edges.src["h"]).chunk(2, dim=1)
        kept = torch.sigmoid(edges.dst["f"] + f) * edges.src["c"]
        return {"h": edges.src["h"], "kept": kept, "score": self.score(torch.tanh(edges.dst["query"] + key))}

    def reduce(self, nodes: Any) -> Fields:
        s = (nodes.mailbox["score"].softmax(1) * nodes.mailbox["h"]).sum(1)
        return {"iou": nodes.data["iou"] + self.gates(s), "c": nodes.mailbox["kept"].sum(1)}

    def apply_node(self, nodes: Any) -> Fields:
        i, o, u = nodes.data["iou"].chunk(3, dim=1)
        c = torch.sigmoid(i) * torch.tanh(u) + nodes.data["c"]
        return {"h": torch.sigmoid(o) * torch.tanh(c), "c": c}


class TreeGRU(TreeLayer):
    def __init__(self, input_size: int, hidden_size: int, backend: str | None = None):
        super().__init__(GRUCell(input_size, hidden_size), backend)


class AttentiveTreeLSTM(TreeLayer):
    def __init__(self, input_size: int, hidden_size: int, backend: str | None = None):
        super().__init__(AttentiveCell(input_size, hidden_size), backend)
