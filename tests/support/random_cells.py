"""Seeded random cells made of the operations that the compiler covers, and a check of any cell against torch."""

import copy
import random
import warnings
from dataclasses import replace

import numpy as np
import torch
from oracle import assert_close, forest_of
from torch import nn
from torch.nn import functional

from treeprobe.models import TreeCell, TreeLayer

RELATIONS = 5

ACTIVATIONS = [
    torch.tanh, torch.sigmoid, torch.relu, torch.abs, functional.gelu, functional.silu, functional.elu,
    functional.softplus, functional.leaky_relu, functional.hardtanh, functional.logsigmoid, functional.mish,
    lambda x: functional.gelu(x, approximate="tanh"), lambda x: x.clamp(-0.3, 0.6), lambda x: (1 + x * x).log(),
    lambda x: (x**2 + 0.5).rsqrt(), lambda x: (-x.square()).exp(), lambda x: 1 - 0.5 * x,
]  # fmt: skip
PAIRS = [
    torch.add, torch.sub, torch.mul, torch.maximum, lambda a, b: a / (1 + b * b), lambda a, b: a.lerp(b, 0.3),
    lambda a, b: torch.where(a > 0.1, a, b), lambda a, b: torch.stack([a, b], -1).mean(-1),
    lambda a, b: a * (a * b).sum(-1, keepdim=True).tanh(),
    lambda a, b: torch.cat([a[..., 1:], b[..., :1]], -1),
]  # fmt: skip
ACROSS = [
    lambda x: x.softmax(-1), lambda x: x - x.mean(-1, keepdim=True), lambda x: x - x.amax(-1, keepdim=True),
    lambda x: x / (1 + x.norm(dim=-1, keepdim=True)), lambda x: x.log_softmax(-1) / 4,
]  # fmt: skip
OVER_CHILDREN = [
    lambda a, b: a.sum(1), lambda a, b: a.mean(1), lambda a, b: a.amax(1), lambda a, b: (a.softmax(1) * b).sum(1),
    lambda a, b: torch.bmm(a.sum(2).softmax(1)[:, None], b).squeeze(1), lambda a, b: a.logsumexp(1),
]  # fmt: skip


class RandomCell(TreeCell):
    """Each of the four functions is a list of random steps. A step appends a vector to those that it was given."""

    def __init__(self, seed, input_size, size):
        super().__init__()
        self.size, self.parts = size, nn.ModuleList()
        draw = random.Random(seed)
        self.word = nn.Linear(input_size, 2 * size)
        self.start = nn.Parameter(torch.randn(size))
        self.relation, self.sides = nn.Embedding(RELATIONS, size), nn.Parameter(torch.randn(2, size, size) / size)
        self.by_label, self.pools = draw.randrange(4), draw.sample(OVER_CHILDREN, 2)
        self.steps = {name: self._draw(draw, given) for name, given in (("a", 2), ("b", 4), ("c", 3), ("d", 3))}

    def _draw(self, draw, given):
        steps = []
        for count in range(given, given + draw.randint(1, 3)):
            kind, part = draw.choice(["linear", "linear", "activation", "pair", "across", "norm"]), None
            if kind in ("linear", "norm"):
                part = nn.Linear(2 * self.size, 2 * self.size) if kind == "linear" else nn.LayerNorm(self.size, 1e-2)
                self.parts.append(part)
            function = draw.choice({"activation": ACTIVATIONS, "pair": PAIRS}.get(kind, ACROSS))
            steps.append((kind, len(self.parts) - 1 if part else function, count - 1, draw.randrange(count - 1)))
        return steps

    def _run(self, name, *values):
        values = list(values)
        for kind, how, first, second in self.steps[name]:
            a, b = values[first], values[second]
            if kind == "linear":
                gate, value = self.parts[how](torch.cat([a, b], -1)).chunk(2, -1)
                values.append(gate.sigmoid() * value)
            else:
                values.append(self.parts[how](a) if kind == "norm" else how(a, b) if kind == "pair" else how(a))
        return values[-1]

    def prepare(self, x):
        a, b = self.word(x).chunk(2, 1)
        return {"x": self._run("a", a, b), "h": torch.zeros_like(a), "c": self.start.expand_as(a)}

    def message(self, edges):
        h, slot = edges.src["h"], edges.data["slot"]
        marked = [
            lambda: h + self.relation(edges.data["relation"]),
            lambda: torch.where(slot[:, None] == 0, h @ self.sides[0], h @ self.sides[1].T),
            lambda: torch.bmm(h[:, None], self.sides[slot.clamp(max=1)]).squeeze(1),
            lambda: h,
        ][self.by_label]()
        return {"m": self._run("b", edges.dst["x"], edges.src["c"], h, marked), "c": edges.src["c"] + edges.dst["x"]}

    def reduce(self, nodes):
        m, c = nodes.mailbox["m"], nodes.mailbox["c"]
        pooled = self.pools[0](m, c)
        return {"h": self._run("c", nodes.data["x"], c.mean(1), pooled), "c": self.pools[1](c, m).tanh()}

    def apply_node(self, nodes):
        x, c, h = (nodes.data[name] for name in ("x", "c", "h"))
        return {"h": (self._run("d", c, x, h + x) + h).tanh(), "c": (c + x).tanh()}


def random_cell(seed, input_size, hidden_size):
    torch.manual_seed(seed)
    return RandomCell(seed, input_size, hidden_size)


def labelled_forest(trees=(("random", 9), ("fan", 6), ("chain", 4), ("chain", 1)), kind="child-sum", seed=0):
    forest = forest_of(kind, list(trees), seed)
    return replace(forest, relation=np.random.default_rng(seed).integers(RELATIONS, size=len(forest)))


def assert_compiles_rightly(cell, input_size, forest=None, backend="fused", downward=False, device="cpu"):
    """Its kernels run, and their states and all gradients are the torch back end's in float64."""
    forest = labelled_forest() if forest is None else forest
    draw, generator = np.random.default_rng(0), torch.Generator().manual_seed(0)
    rows, at = draw.integers(-1, 7, len(forest)), draw.integers(len(forest), size=len(forest))
    x = torch.randn(7, input_size, generator=generator)
    results = []
    for name, dtype, where in ((backend, torch.float32, device), ("torch", torch.float64, "cpu")):
        layer, own = TreeLayer(copy.deepcopy(cell), name).to(where, dtype), x.to(where, dtype).requires_grad_()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            h = layer(forest, own, rows=rows, at=at, downward=downward)
        assert ("Generated" in h.grad_fn.name()) == (name == backend)
        with torch.no_grad():
            assert_close(layer(forest, own, rows=rows, at=at, downward=downward), h, "h without gradients", 1e-6)
        loss = (h * torch.linspace(-1, 2, h.numel()).view_as(h).to(h)).sum()
        inputs = {"x": own, **dict(layer.named_parameters())}
        gradients = torch.autograd.grad(loss, list(inputs.values()), materialize_grads=True)
        results.append({"h": h.detach(), **dict(zip(inputs, gradients))})
    # A gradient that cancels to nothing, such as a bias's before a softmax, is measured beside the largest.
    least = 1e-2 * max(float(expected.abs().max()) for expected in results[1].values())
    for name, expected in results[1].items():
        error = float((results[0][name].cpu() - expected).abs().max())
        assert error <= 1e-4 * max(float(expected.abs().max()), least), f"{name} is off by {error}"
