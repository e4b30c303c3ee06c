"""Each covered torch function against torch itself. Many share one cell, since each cell is compiled."""

import pytest
import torch
from random_cells import ACROSS, ACTIVATIONS, PAIRS, RELATIONS, assert_compiles_rightly, labelled_forest
from torch import nn
from torch.nn import functional

from treeprobe.models import TreeCell

pytestmark = pytest.mark.slow
SIZE = 6


class Several(TreeCell):
    """Gives, side by side, each function of two messages and of the edges' labels, summed over the children."""

    def __init__(self, per_edge=(), per_node=()):
        super().__init__()
        torch.manual_seed(0)
        self.per_edge, self.per_node = per_edge, per_node
        self.w, self.v = nn.Parameter(torch.randn(SIZE, SIZE)), nn.Parameter(torch.randn(SIZE))
        self.stack, self.table = nn.Parameter(torch.randn(RELATIONS, SIZE, SIZE)), nn.Embedding(RELATIONS, SIZE, 1)
        self.gru, self.lstm, self.rnn = nn.GRUCell(SIZE, SIZE), nn.LSTMCell(SIZE, SIZE), nn.RNNCell(SIZE, SIZE)
        self.norm, self.prelu, self.dropout = nn.RMSNorm(SIZE, 1e-3), nn.PReLU(SIZE), nn.Dropout(0)
        self.register_buffer("scale", torch.rand(SIZE))

    def prepare(self, x):
        count = len(self.per_edge) + len(self.per_node)
        return {"x": x + self.v, "h": x.new_zeros(len(x), count * SIZE)}

    def message(self, edges):
        a, b = edges.src["x"], edges.dst["x"] @ self.w
        results = [function(self, a, b, edges.data["relation"]) for function in self.per_edge]
        return {"a": a, "b": a * b, "slot": edges.data["slot"], "all": torch.cat([a[:, :0], *results], 1)}

    def reduce(self, nodes):
        pooled = [function(self, *(nodes.mailbox[name] for name in ("a", "b", "slot"))) for function in self.per_node]
        return {"h": torch.cat([nodes.mailbox["all"].sum(1), *pooled], 1)}

    def apply_node(self, nodes):
        return {}


def in_place(cell, a, b, relation):
    out = torch.zeros_like(a)
    half = out[:, :3]
    half += b[:, 3:]
    out[:, 4] = a[:, 0]
    return functional.relu(out.mul_(2) + 0.1, inplace=True)


def by_slot(cell, a, b, slot):
    places = slot[:, :, None].expand_as(a)
    both = a.new_ones(len(a), 2, SIZE).scatter(1, places, a).scatter_add(1, places, b)
    return both[:, 0] - 2 * both[:, 1]


def heads(cell, a, b, slot):
    weights = (a * b).unflatten(2, (2, 3)).sum(3).softmax(dim=1)
    return torch.einsum("nkh,nkhd->nhd", weights, a.unflatten(2, (2, 3))).flatten(1)


def with_itself(cell, a, b, slot):
    """As in a graph attention network, where a node attends to itself beside its children."""
    both = torch.cat([b.mean(1, keepdim=True) @ cell.w, a], 1)
    return torch.bmm((both @ cell.v).softmax(1)[:, None], both)[:, 0] + both.amax(1) * both.mean(1)


PER_EDGE = {
    "activations": [lambda cell, a, b, r, f=f: f(3 * b) for f in ACTIVATIONS],
    "pairs and the hidden axis": [
        *(lambda cell, a, b, r, f=f: f(a, b) for f in PAIRS),
        *(lambda cell, a, b, r, f=f: f(b) for f in ACROSS),
    ],
    "more arithmetic": [
        lambda cell, a, b, r: functional.selu(a) + functional.softsign(b) - functional.relu6(3 * b),
        lambda cell, a, b, r: functional.hardsigmoid(b) * torch.minimum(a, b) + a.max(b).neg(),
        lambda cell, a, b, r: torch.addcmul(a, b, b, value=2).add(a, alpha=3) + 2 / (b.abs() + 1) ** 2,
        lambda cell, a, b, r: a.masked_fill((b > 0) & ~(a <= 0) | (r[:, None] != 1), 2) * b.detach(),
        lambda cell, a, b, r: a.where(b < 0, b.erf()) * (b >= 1).float() + b.abs().log1p().sqrt() * a.sign(),
        lambda cell, a, b, r: functional.glu(torch.hstack([a, b])) / b.std(1, keepdim=True) + b.var(dim=1)[:, None],
        lambda cell, a, b, r: functional.normalize(b) + b.min(1, True).values + cell.norm(b) + cell.prelu(b),
        lambda cell, a, b, r: cell.dropout(a) * cell.scale * cell.v.exp() + torch.arange(SIZE),
        lambda cell, a, b, r: torch.rsub(a, b, alpha=2) * functional.cosine_similarity(a, b)[:, None],
        lambda cell, a, b, r: a * torch.linalg.norm(b, dim=1, keepdim=True) + torch.linalg.vector_norm(b, 1, 1, True),
        lambda cell, a, b, r: torch.minimum(*(each.masked_fill(b < 0, 3e38) for each in (a, b))) * 1e-38,
        in_place,
    ],
    "linear maps": [
        lambda cell, a, b, r: cell.gru(a, b) + sum(cell.lstm(a, (b, a))) + cell.rnn(b, a),
        lambda cell, a, b, r: (cell.w @ a.T).T + torch.addmm(cell.v, a, cell.w.t()) + (b @ cell.v)[:, None],
        lambda cell, a, b, r: torch.cat([a, b], 1) @ torch.cat([cell.w, cell.stack[1]]),
        lambda cell, a, b, r: functional.linear(a, torch.cat([cell.w[:2], cell.stack[0, 2:]])),
        lambda cell, a, b, r: torch.einsum("ni,ji->nj", a, cell.w) + functional.linear(cell.v, cell.w),
    ],
    "labels": [
        lambda cell, a, b, r: a * cell.table(r) + cell.w[4 - r] + cell.w.index_select(0, r),
        lambda cell, a, b, r: (cell.stack[r] @ a[:, :, None]).squeeze(2) + b * cell.v[r, None],
        lambda cell, a, b, r: functional.one_hot(r, SIZE).to(a.dtype) @ cell.w * a,
        lambda cell, a, b, r: torch.stack([a, b], 1)[torch.arange(len(a)), (r > 2).long()],
        lambda cell, a, b, r: torch.stack([a, b], 1).gather(1, r.clamp(max=1).view(-1, 1, 1).expand(-1, 1, SIZE))[:, 0],
    ],
}
PER_NODE = [
    by_slot,
    lambda cell, a, b, slot: (a.reshape(len(a) * a.shape[1], -1) @ cell.w).view(b.shape).sum(1),
    heads,
    with_itself,
    lambda cell, a, b, slot: b.max(dim=1)[0] + b.amin(1) + b.var(1, unbiased=False),
    lambda cell, a, b, slot: (a @ cell.w).tanh().sum(1) / torch.ones_like(a).sum(1),
    lambda cell, a, b, slot: (b - b.mean(1, keepdim=True)).square().sum(axis=1),
    lambda cell, a, b, slot: (b * (slot == 1).unsqueeze(-1)).sum(1) * b.sum((1, 2))[:, None],
    lambda cell, a, b, slot: b.sum(1) / torch.ones(len(b), b.shape[1], 1).sum(1),
    lambda cell, a, b, slot: functional.scaled_dot_product_attention(a.mean(1, keepdim=True), a, b)[:, 0],
    lambda cell, a, b, slot: b.detach().masked_fill(slot[..., None] == 0, -torch.inf).logsumexp(1).clamp(min=-3),
]


@pytest.mark.parametrize("group", PER_EDGE)
def test_functions_of_an_edge(group):
    assert_compiles_rightly(Several(per_edge=PER_EDGE[group]), SIZE)


def test_functions_of_a_nodes_children():
    assert_compiles_rightly(Several(per_node=PER_NODE), SIZE, labelled_forest(kind="binary"))


def test_downwards_the_one_message_can_be_picked_out():
    cell = Several(per_node=[lambda cell, a, b, slot: a[:, 0] * b.squeeze(1) + b.softmax(1).amax(1)])
    assert_compiles_rightly(cell, SIZE, downward=True)
