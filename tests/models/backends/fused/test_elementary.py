import pytest
import torch

from treeprobe.graphs import Forest
from treeprobe.models import TreeCell, TreeLayer

FUNCTIONS = [torch.exp, torch.log, torch.log1p, torch.tanh, torch.sigmoid, torch.erf, torch.sqrt]


class Functions(TreeCell):
    def prepare(self, x):
        return {"h": torch.cat([function(x) for function in FUNCTIONS], 1)}

    def message(self, edges):
        return {}

    reduce = apply_node = message


@pytest.mark.filterwarnings("error")
def test_each_function_is_accurate_over_its_whole_range():
    sizes = torch.cat([torch.logspace(-40, 38, 990), torch.linspace(0, 100, 1000), torch.tensor([88.7, 88.8])])
    x = torch.cat([sizes, -sizes, torch.tensor([torch.inf, -torch.inf, torch.nan] * 4)]).view(-1, 18)
    found = TreeLayer(Functions(), "fused")(Forest.from_chains([1] * len(x)), x)
    for function, values in zip(FUNCTIONS, found.chunk(len(FUNCTIONS), 1)):
        torch.testing.assert_close(values, function(x.double()).float(), rtol=1e-6, atol=1e-37, equal_nan=True)
