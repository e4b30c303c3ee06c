import copy

import torch

from treeprobe.models.optimiser import Adam


def test_steps_equal_torchs_adam():
    ours = torch.nn.Linear(37, 5)
    theirs = copy.deepcopy(ours)
    optimiser, reference = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01, foreach=False)
    for x in torch.randn(20, 3, 37):
        reference.zero_grad()
        for module, step in ((ours, optimiser.step), (theirs, reference.step)):
            module(x).square().sum().backward()
            step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_sparse_steps_equal_torchs_sparse_adam():
    ours = torch.nn.Embedding(9, 4, sparse=True)
    theirs = copy.deepcopy(ours)
    optimiser, reference = Adam(ours, 0.01), torch.optim.SparseAdam(theirs.parameters(), 0.01)
    for rows in torch.randint(9, (20, 4)):
        reference.zero_grad()
        for module, step in ((ours, optimiser.step), (theirs, reference.step)):
            module(rows).square().sum().backward()
            step()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=1e-4, rtol=0)
