import copy

import pytest
import torch

from treeprobe.graphs import Forest
from treeprobe.models import ChildSumTreeLSTM
from treeprobe.models.optimiser import Adam, MovingAverage, descend_logistic


@pytest.fixture(params=["compiled", "torch", "torch's public names"])
def either_path(request, monkeypatch):
    if request.param != "compiled":
        monkeypatch.setattr("treeprobe.models.optimiser._compiled_for", lambda tensor: False)
    if request.param == "torch's public names":
        monkeypatch.setattr("treeprobe.models.internals._find", lambda name: None)


def test_a_logistic_step_equals_autograds(either_path):
    ours = torch.nn.Sequential(torch.nn.Linear(6, 11), torch.nn.Linear(11, 1))
    theirs = copy.deepcopy(ours)
    optimiser, reference = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    for x, targets in zip(torch.randn(10, 5, 6) * torch.logspace(0, 3, 10)[:, None, None], torch.rand(10, 5).round()):
        reference.zero_grad()
        expected = torch.nn.functional.binary_cross_entropy_with_logits(theirs(x).squeeze(1), targets)
        expected.backward()
        reference.step()
        assert float(descend_logistic(ours[0](x), ours[1], targets, optimiser)) == pytest.approx(expected.item(), 1e-4)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_gradient_hooks_fire_in_a_training_step(either_path):
    model = torch.nn.ModuleList([ChildSumTreeLSTM(3, 5), torch.nn.Linear(5, 1)])
    before, fired = copy.deepcopy(model.state_dict()), []
    for name, parameter in model.named_parameters():
        parameter.register_hook(torch.zeros_like)
        parameter.register_post_accumulate_grad_hook(lambda _, name=name: fired.append(name))
    encoded = model[0](Forest.from_chains([4]), torch.randn(4, 3), at=[3])
    descend_logistic(encoded, model[1], torch.ones(1), Adam(model, 0.1))
    assert sorted(fired) == sorted(before)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_hooks_fire_on_the_compiled_path_without_torchs_private_names(monkeypatch):
    monkeypatch.setattr("treeprobe.models.internals._find", lambda name: None)
    test_gradient_hooks_fire_in_a_training_step(None)


def test_the_moving_average_starts_short_and_ends_at_its_decay(either_path):
    value = torch.zeros(2, 9)
    average = MovingAverage({"w": value}, 0.9)
    value += 1
    average.update(1)
    average.update(1000)
    torch.testing.assert_close(average.tensors["w"], torch.full((2, 9), 0.91))


def test_steps_equal_torchs_adam(either_path):
    ours = torch.nn.Linear(37, 5)
    theirs = copy.deepcopy(ours)
    optimiser, reference = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01, foreach=False)
    for x in torch.randn(20, 3, 37):
        reference.zero_grad()
        for module, step in ((ours, optimiser.step), (theirs, reference.step)):
            module(x).square().sum().backward()
            step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_sparse_steps_equal_torchs_sparse_adam(either_path):
    ours = torch.nn.Embedding(9, 4, sparse=True)
    theirs = copy.deepcopy(ours)
    optimiser, reference = Adam(ours, 0.01), torch.optim.SparseAdam(theirs.parameters(), 0.01)
    for rows in torch.randint(9, (20, 4)):
        reference.zero_grad()
        for module, step in ((ours, optimiser.step), (theirs, reference.step)):
            module(rows).square().sum().backward()
            step()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=1e-4, rtol=0)
