import pytest
import torch
from gpu import DEVICE, MARKS

from treeprobe.models.encoders.tree import ConstituencyEncoder
from treeprobe.tasks import labels

pytestmark = [*MARKS, pytest.mark.filterwarnings("error:.*cannot be replayed")]

TREES = """(2 (1 a) (2 fine) (1 film))
(0 dull)
(0 (_ (1 a) (1 film)) (0 (2 so) (0 dull)))
(1 (2 so) (1 film))
"""


class Doubled(ConstituencyEncoder):
    def encode(self, vectors, layouts):
        return super().encode(2 * vectors, layouts)

    def node_states(self, batch):
        forest = batch.forest("constituency")
        return self.layer(forest, 2 * batch.vectors, rows=batch.rows(forest))


@pytest.mark.parametrize(
    ("options", "step"),
    [
        ({"batch_size": 4}, "resident"),
        ({"node_labels": True}, "resident"),
        ({"node_labels": True, "encoder": Doubled, "batch_size": 4}, "eager"),
    ],
)
def test_training_on_labels_ends_with_the_fused_paths_weights(options, step, tmp_path):
    (path := tmp_path / "a.ptb").write_text(TREES)
    options = {"hidden_size": 8, "batch_size": 3, "epochs": 1, **options}
    expected = labels.train(path, tmp_path / "fused", **options)
    found = labels.train(path, tmp_path / "triton", backend="triton", device=DEVICE, **options)
    assert found.record["environment"]["step"] == step
    torch.testing.assert_close(
        found.model.state_dict(), expected.model.state_dict(), atol=1e-4, rtol=0, check_device=False
    )
    assert found.record["training"]["history"][0] == pytest.approx(expected.record["training"]["history"][0], abs=1e-5)
    assert labels.predict(found, path).log_odds == pytest.approx(labels.predict(expected, path).log_odds, abs=1e-3)
