import pytest
import torch
from gpu import DEVICE, MARKS

pytestmark = MARKS


@pytest.mark.parametrize(("rows", "distinct"), [([3, -1, 0], True), ([2, 2, -1, 0] * 20, False), ([], False)])
def test_picked_rows_and_their_gradients_equal_plain_indexing(rows, distinct):
    from treeprobe.models.backends.triton.rows import pick

    table, rows = torch.randn(4, 130, device=DEVICE, requires_grad=True), torch.tensor(rows, device=DEVICE).int()
    found, expected = pick(table, rows, distinct), table[rows] * (rows >= 0)[:, None]
    weights = torch.randn_like(found)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, table, weights) for each in (found, expected)))


def test_a_row_beyond_the_table_is_nan_and_nothing_is_written_there():
    from treeprobe.models.backends.triton.rows import pick

    table = torch.ones(2, 3, device=DEVICE, requires_grad=True)
    found = pick(table, torch.tensor([1, 2**30], device=DEVICE).int())
    assert found.isnan().tolist() == [[False] * 3, [True] * 3]
    assert torch.autograd.grad(found.sum(), table)[0].tolist() == [[0] * 3, [1] * 3]
