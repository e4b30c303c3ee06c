"""Tree-LSTM cells, each written once as DGL's message, reduce and apply functions."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

Fields = dict[str, Tensor]


class TreeCell(nn.Module):
    """What a ``TreeLayer`` computes at each node, children before parents.

    ``edges`` has ``src``, ``dst`` and ``data`` (with "slot" and "relation", where the graph has
    them). ``nodes`` has ``data`` and, in ``reduce``, a ``mailbox`` of [nodes, children, ...] tensors
    in no particular order of children. Leaves skip ``reduce``.
    """

    def prepare(self, x: Tensor) -> Fields:
        """Every node's fields before it fires, including each that the other functions write."""
        raise NotImplementedError

    def message(self, edges: Any) -> Fields:
        """The fields that each finished child sends to its parent."""
        raise NotImplementedError

    def reduce(self, nodes: Any) -> Fields:
        """Combine each node's mailbox into new values for its fields."""
        raise NotImplementedError

    def apply_node(self, nodes: Any) -> Fields:
        """Finish the nodes. The field "h" is the layer's output."""
        raise NotImplementedError


class LSTMCell(TreeCell):
    """What the two Tree-LSTMs share. The rows of ``W``, ``U`` and ``b`` are the gates i, o, u, then f."""

    def __init__(self, input_size: int, hidden_size: int, recurrent_shape: tuple[int, int]):
        super().__init__()
        self.hidden_size = hidden_size
        self.W = nn.Parameter(torch.empty(4 * hidden_size, input_size))
        self.U = nn.Parameter(torch.empty(recurrent_shape))
        self.b = nn.Parameter(torch.empty(4 * hidden_size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """As ``torch.nn.LSTM`` does."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in (self.W, self.U, self.b):
            nn.init.uniform_(parameter, -bound, bound)

    def prepare(self, x: Tensor) -> Fields:
        iou, f = linear(x, self.W, self.b).split(3 * self.hidden_size, dim=1)
        return {"iou": iou, "f": f, "h": torch.zeros_like(f), "c": torch.zeros_like(f)}

    def apply_node(self, nodes: Any) -> Fields:
        i, o, u = nodes.data["iou"].chunk(3, dim=1)
        c = i.sigmoid() * u.tanh() + nodes.data["c"]
        return {"h": o.sigmoid() * c.tanh(), "c": c}


class BinaryCell(LSTMCell):
    """``U`` is [5 hidden, 2 hidden]: i, o, u, left f and right f, from the left and right child's h."""

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__(input_size, hidden_size, self.recurrent_shape(hidden_size))

    @staticmethod
    def recurrent_shape(hidden_size: int) -> tuple[int, int]:
        return 5 * hidden_size, 2 * hidden_size

    def message(self, edges: Any) -> Fields:
        return {"h": edges.src["h"], "c": edges.src["c"], "slot": edges.data["slot"]}

    def reduce(self, nodes: Any) -> Fields:
        h, c, slot = (nodes.mailbox[name] for name in ("h", "c", "slot"))
        # Mail arrives in the order of edge ids: put it in slot order, with zeros for a missing child.
        places, blank = slot[:, :, None].expand_as(h), h.new_zeros(len(h), 2, self.hidden_size)
        h, c = blank.scatter(1, places, h), blank.scatter(1, places, c)
        iou, f = linear(h.flatten(1), self.U).split(3 * self.hidden_size, dim=1)
        forget = (nodes.data["f"][:, None] + f.view_as(c)).sigmoid()
        return {"iou": nodes.data["iou"] + iou, "c": (forget * c).sum(1)}


class ChildSumCell(LSTMCell):
    """``U`` is [4 hidden, hidden]: i, o and u from the children's summed h, and f from each child's own."""

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__(input_size, hidden_size, self.recurrent_shape(hidden_size))

    @staticmethod
    def recurrent_shape(hidden_size: int) -> tuple[int, int]:
        return 4 * hidden_size, hidden_size

    def message(self, edges: Any) -> Fields:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce(self, nodes: Any) -> Fields:
        h, c = nodes.mailbox["h"], nodes.mailbox["c"]
        u_iou, u_f = self.U.split(3 * self.hidden_size)
        forget = (nodes.data["f"][:, None] + linear(h, u_f)).sigmoid()
        return {"iou": nodes.data["iou"] + linear(h.sum(1), u_iou), "c": (forget * c).sum(1)}
