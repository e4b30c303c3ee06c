"""Cells that cannot be compiled, and cells that change after they were."""

import gc
import os
import random
import weakref
from collections import UserDict, deque
from configparser import ConfigParser
from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from oracle import assert_close
from random_cells import labelled_forest
from torch import nn

from treeprobe.models import TreeCell, TreeLayer, UncompiledCellWarning
from treeprobe.models.backends.programs import library
from treeprobe.models.backends.programs.watching import Watch

FOREST = labelled_forest()
X = torch.randn(len(FOREST), 3, generator=torch.Generator().manual_seed(0))
FACTOR = 1.0


class Pooling(TreeCell):
    def __init__(self, pool):
        super().__init__()
        self.pool, self.word = pool, nn.Linear(3, 3)
        self.norm, self.options, self.log = nn.BatchNorm1d(3), SimpleNamespace(factor=1.0), []
        self.plain, self.dropout = torch.ones(3), nn.Dropout(0.5)

    def prepare(self, x):
        return {"h": self.word(x)}

    def message(self, edges):
        return {"m": edges.src["h"]}

    def reduce(self, nodes):
        return {"h": self.pool(self, nodes.mailbox["m"])}

    def apply_node(self, nodes):
        return {"h": nodes.data["h"] * FACTOR * self.options.factor}


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 1

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


def caught(cell, m):
    try:
        return m.sum(1).sin()
    except Exception:
        return m.sum(1)


def run(cell, backend=None):
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    return TreeLayer(cell, backend)(FOREST, X)


REFUSED = {
    "cumsum at .* is not a covered operation": lambda cell, m: m.cumsum(2).sum(1),
    "sin at .* is not a covered": caught,
    "'h' from reduce at .* order of the nodes or of their children": lambda cell, m: m[:, 0],
    "getitem at .* only some of the children": lambda cell, m: m[:, :10].sum(1),
    "getitem at .* takes only some": lambda cell, m: m[..., -10:, :].sum(1),
    "split at .* only some of the children": lambda cell, m: m.split(10, 1)[0].sum(1),
    "sub at .* mixes a node's children": lambda cell, m: (m - m[:, 0, None]).sum(1),
    "mean at .* mixes different nodes": lambda cell, m: m.sum(1) - m.sum(1).mean(0),
    "sum at .* only some of the children": lambda cell, m: m[:, [0, -1]].sum(1),
    "counting the children at": lambda cell, m: m.sum(1) / m.shape[1],
    "counting the children": lambda cell, m: m.mean(1) if m.size(1) > 400 else m.sum(1),
    "counting": lambda cell, m: 2 * m.sum(1) if m.shape[1] == 5 else m.sum(1),
    "counting the children at .*; for an average": lambda cell, m: m.sum(1) * (int(m.shape[1]) < 10),
    "counting the children at .* use mean": lambda cell, m: m.sum(1) * (len(m[0]) < 10),
    "counting the children at .* is not": lambda cell, m: m.sum(1) / torch.tensor(m.shape[1]).clamp(max=2),
    "differs from one example to the next": lambda cell, m: m.sum(1) * ([1] * 12 + [2] * 88)[m.shape[1]],
    "counts the nodes": lambda cell, m: m.sum(1) / len(m),
    "bool at": lambda cell, m: m.sum(1) if m[0, 0, 0] > 0 else m.mean(1),
    "dropout at .* is random": lambda cell, m: cell.dropout(m).sum(1),
    "randn_like at": lambda cell, m: (m + torch.randn_like(m)).sum(1),
    "not a parameter, a buffer": lambda cell, m: m.sum(1) * cell.plain,
    "inside an autograd Function": lambda cell, m: Reversed.apply(m).sum(1),
    "matrix that is computed": lambda cell, m: m.sum(1) @ cell.word.weight.tanh(),
    "changes one of the cell's weights": lambda cell, m: m.sum(1) + 0 * cell.norm.running_mean.add_(1).clone(),
    "rounds to whole numbers": lambda cell, m: m.sum(1).long().float(),
    "gives torch.float64": lambda cell, m: m.to(torch.float64).sum(1).float(),
    "reduce at .* changes an attribute": lambda cell, m: cell.log.append(m) or m.sum(1),
    "reduce at .* draws random numbers": lambda cell, m: m.sum(1) * (random.random() < 0.99),
    "draws random numbers": lambda cell, m: m.sum(1) * float(np.random.rand() < 0.99),
    "reads is_grad_enabled": lambda cell, m: m.sum(1) * (2 if torch.is_grad_enabled() else 1),
    "reads environ": lambda cell, m: m.sum(1) * float(os.environ.get("FACTOR", "1")),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_cell_outside_the_covered_set_runs_on_torch_with_one_warning(cause):
    cell = Pooling(REFUSED[cause])
    with pytest.warns(UncompiledCellWarning, match=f"Pooling runs on the slower torch back end: .*{cause}") as seen:
        results = [run(cell), run(cell), run(cell.train())]
    assert len(seen) == 1
    assert all(torch.equal(h, run(cell, "torch")) for h in results)


def test_the_warning_names_the_cells_own_line():
    pool = REFUSED["dropout at .* is random"]
    with pytest.warns(UncompiledCellWarning) as seen:
        run(Pooling(pool))
    assert f"dropout at {__file__}:{pool.__code__.co_firstlineno} " in str(seen[0].message)


@pytest.mark.filterwarnings("ignore::treeprobe.models.UncompiledCellWarning")
def test_a_trace_leaves_nothing_in_the_cell():
    traced, plain = (Pooling(REFUSED["reduce at .* changes an attribute"]) for _ in range(2))
    run(traced), run(plain, "torch")
    assert len(traced.log) == len(plain.log)


def test_a_cells_own_generator_is_drawn_from_as_on_torch():
    cells = [Pooling(lambda cell, m: m.sum(1) * float(cell.draw.random() < 0.99)) for _ in range(2)]
    for cell in cells:
        cell.draw = np.random.default_rng(0)
    with pytest.warns(UncompiledCellWarning, match="draws random numbers"):
        run(cells[0]), run(cells[1], "torch")
    assert cells[0].draw.random() == cells[1].draw.random()


def test_a_hook_on_all_modules_is_called_for_as_long_as_it_lasts():
    cell, called = Pooling(lambda cell, m: m.sum(1)), []
    run(cell)
    hook = nn.modules.module.register_module_forward_hook(lambda module, *_: called.append(module))
    with hook, pytest.warns(UncompiledCellWarning, match="hook on all modules"):
        run(cell)
    assert cell.word in called
    assert "Generated" in run(cell).grad_fn.name()


def test_a_hook_inside_the_cell_is_called():
    cell, calls = Pooling(lambda cell, m: m.sum(1)), []
    run(cell)
    cell.word.register_forward_hook(lambda *_: calls.append(1))
    with pytest.warns(UncompiledCellWarning, match="has a hook"):
        run(cell)
    assert calls == [1]


def test_a_fault_in_the_cell_is_raised_as_torch_raises_it():
    with pytest.warns(UncompiledCellWarning, match="fails on example"), pytest.raises(AttributeError, match="absent"):
        run(Pooling(lambda cell, m: cell.absent))


@pytest.mark.filterwarnings("error")
def test_a_changed_cell_never_gets_stale_kernels(monkeypatch):
    factor = 1.0
    cell = Pooling(lambda cell, m: m.sum(1) * factor * (2.0 if cell.training else 1.0))

    def change_closure():
        nonlocal factor
        factor = 0.5

    changes = [
        cell.eval,
        change_closure,
        lambda: setattr(cell.options, "factor", 2.0),
        lambda: monkeypatch.setitem(globals(), "FACTOR", 0.5),
        lambda: setattr(cell, "word", nn.Linear(3, 3).apply(lambda new: new.weight.detach().neg_())),
        lambda: setattr(cell.word, "weight", nn.Parameter(torch.eye(3))),
        lambda: setattr(cell.word.bias, "data", torch.ones(1)),
        lambda: cell.word.weight.detach().mul_(2),
        lambda: monkeypatch.setattr(Pooling, "message", lambda self, edges: {"m": -edges.src["h"]}),
    ]
    for change in changes:
        before = run(cell)
        change()
        h = run(cell)
        assert "Generated" in h.grad_fn.name()
        assert not torch.allclose(h, before)
        assert_close(h, run(cell, "torch"), "h")


@dataclass(slots=True)
class Slotted:
    factor: float = 1.0


class Defaults:
    factor = 1.0


class Negated(Pooling):
    def message(self, edges):
        return {"m": -edges.src["h"]}


def scaled(m, *, factor=1.0):
    return m * factor


PACKAGE = ModuleType("settings")
PACKAGE.inner = ModuleType("settings.inner")
PACKAGE.inner.factor = 1.0

WATCHED = {
    "slots": (Slotted, lambda cell, patch: setattr(cell.held, "factor", 2.0)),
    "an array": (lambda: np.ones(2), lambda cell, patch: cell.held.fill(2)),
    "a deque": (lambda: deque([1.0], 1), lambda cell, patch: cell.held.append(2.0)),
    "a UserDict": (lambda: UserDict(factor=1.0), lambda cell, patch: cell.held.update(factor=2.0)),
    "a key": (lambda: {"gate": True}, lambda cell, patch: cell.held.update(norm=cell.held.pop("gate"))),
    "neighbours": (lambda: ([1, 2], [3]), lambda cell, patch: cell.held[1].insert(0, cell.held[0].pop())),
    "a dict's method": (lambda: {"factor": 1.0}.get, lambda cell, patch: cell.held.__self__.clear()),
    "a weak reference": (lambda: weakref.ref(Defaults), lambda cell, patch: patch.setattr(Defaults, "factor", 2.0)),
    "a plain class": (Defaults, lambda cell, patch: patch.setattr(Defaults, "factor", 2.0)),
    "a default": (lambda: scaled, lambda cell, patch: patch.setitem(scaled.__kwdefaults__, "factor", 2.0)),
    "a package": (lambda: lambda: PACKAGE.inner.factor, lambda cell, patch: patch.setattr(PACKAGE.inner, "factor", 2)),
    "a function's own": (lambda: lambda: 1, lambda cell, patch: setattr(cell.held, "factor", 2.0)),
    "a weight's own": (list, lambda cell, patch: setattr(cell.word.weight, "factor", 2.0)),
    "a dict's own": (type("Options", (dict,), {}), lambda cell, patch: setattr(cell.held, "factor", 2.0)),
    "a parser": (ConfigParser, lambda cell, patch: cell.held.set("DEFAULT", "factor", "2")),
    "its class": (list, lambda cell, patch: setattr(cell, "__class__", Negated)),
    "a module's class": (nn.Tanh, lambda cell, patch: setattr(cell.held, "__class__", nn.Sigmoid)),
}  # fmt: skip


@pytest.mark.parametrize("place", WATCHED)
def test_a_change_is_noticed_wherever_a_setting_is_kept(place, monkeypatch):
    cell, (make, change) = Pooling(None), WATCHED[place]
    cell.held = make()
    watch = Watch(cell)
    assert watch.holds()
    change(cell, monkeypatch)
    assert not watch.holds()


UNWATCHED = {
    "too much data": lambda: np.zeros(10**6),
    "uses a ContextVar": lambda: ContextVar("factor"),
    "read only once": lambda: weakref.proxy(scaled),
}


@pytest.mark.parametrize("cause", UNWATCHED)
def test_a_cell_that_holds_what_cannot_be_watched_is_left_to_torch(cause):
    cell = Pooling(lambda cell, m: m.sum(1))
    cell.held = UNWATCHED[cause]()
    with pytest.warns(UncompiledCellWarning, match=cause):
        run(cell)


def test_an_unchanged_cell_is_traced_once_for_each_mode_and_can_be_freed():
    cell = Pooling(lambda cell, m: m.sum(1))
    for training in (True, False, True, False):
        run(cell.train(training))
    assert library._histories[cell].count == 2
    reference = weakref.ref(cell)
    del cell
    gc.collect()
    assert reference() is None


def test_a_cell_that_keeps_changing_is_given_up(monkeypatch):
    monkeypatch.setattr(library, "_MOST_TRACES", 2)
    cell = Pooling(lambda cell, m: m.sum(1))
    for cell.step in range(2):
        run(cell)
    cell.options.factor = 3.0
    with pytest.warns(UncompiledCellWarning, match="keep changing"):
        assert torch.equal(run(cell), run(cell, "torch"))
