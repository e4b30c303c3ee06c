import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.study import running
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.classification.study.plan import best_candidate
from treeprobe.tasks.running.configs import read_config

DATA = """
training.mine = { train = "train.jsonl", valid = "valid.jsonl" }
tests.mine.items = "test.jsonl"
"""
MINE = """from treeprobe.models.encoders import find_encoder
class Mine(find_encoder("bilstm")):
    defaults = {"pool": "max", "widths": [3, 4], "anything": None}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.py").write_text(MINE)
        (tmp_path / "study.toml").write_text(text + DATA)
        return read_config(tmp_path / "study.toml", Study, tmp_path, Path.touch)

    return read


@pytest.mark.parametrize(
    ("written", "tried"),
    [
        ('pool = ["max", "mean"]', ["max", "mean"]),
        ("widths = [2, 5]", [[2, 5]]),
        ("anything = [2, 5]", [[2, 5]]),
        ("widths.grid = [[2], [2, 5]]", [[2], [2, 5]]),
        ("anything.grid = [2, 5]", [2, 5]),
    ],
)
def test_a_list_is_a_grid_unless_the_option_could_take_it_whole(read, written, tried):
    study = read(f'encoders = "mine.py:Mine"\nsettings.encoder_options.{written}')
    found = [candidate.settings.encoder_options for candidate in study.candidates(study.models()["Mine"])]
    assert [value for options in found for value in options.values()] == tried


def test_the_grid_has_every_combination_and_a_reported_setting_splits_it(read):
    text = """encoders = ["bilstm", { encoder = ["gcn", "head"], encoder_options.layers = [1, 2], epochs = 1 }]
    settings.epochs = [2, 3]
    """
    study = read(text)
    assert {name: list(map(str, study.candidates(model))) for name, model in study.models().items()} == {
        "bilstm": ["epochs 2", "epochs 3"],
        "gcn or head": [f"encoder {encoder}, layers {layers}" for encoder in ("gcn", "head") for layers in (1, 2)],
    }
    study = read(text + 'report_each = "layers"')
    assert list(study.models()) == ["bilstm", "gcn or head, layers 1", "gcn or head, layers 2"]
    recipes = [each.settings for each in study.candidates(study.models()["gcn or head, layers 2"])]
    assert [(each.encoder, each.encoder_options) for each in recipes] == [(e, {"layers": 2}) for e in ("gcn", "head")]


def test_the_choice_is_by_the_mean_over_seeds_and_then_by_loss():
    def scores(*candidates):
        return [[{"accuracy": accuracy, "loss": loss} for accuracy in seeds] for seeds, loss in candidates]

    found = scores(([0.9, 0.1], 0.1), ([0.4, 0.8], 0.7), ([0.6, 0.6], 0.5), ([0.6, 0.6], 0.5))
    assert (best_candidate("accuracy", found), best_candidate("loss", found)) == (2, 0)
    with pytest.raises(InputError, match="give no accuracy"):
        best_candidate("accuracy", scores(([None], 1.0)))


@pytest.mark.slow
def test_test_labels_cannot_change_the_choice_and_no_loser_meets_a_test(tmp_path, generated, monkeypatch):
    def run(out, rates="[1e-9, 0.03]"):
        text = f"""encoders = "constituency"
        seeds = [0, 1]
        search_seeds = [0]
        augmentation.sizes = 4
        settings = {{ hidden_size = 8, epochs = 3, averaging = 0, learning_rate = {rates} }}"""
        (tmp_path / "study.toml").write_text(text + DATA)
        return agreement.run_study(tmp_path / "study.toml", tmp_path / out, jobs=1)

    items = list(agreement.read_items(generated / "test.jsonl"))
    (tmp_path / "train.jsonl").write_bytes((generated / "train.jsonl").read_bytes())
    agreement.write_items(items[::2], tmp_path / "valid.jsonl")
    agreement.write_items(items[1::2], tmp_path / "test.jsonl")
    first = run("first")
    assert [(row["candidate"], row["chosen"]) for row in first["candidates"]] == [
        ("learning_rate 1e-09", False),
        ("learning_rate 0.03", True),
    ]
    valid = agreement.evaluate(tmp_path / "first" / first["runs"][0]["run"], tmp_path / "valid.jsonl")
    assert first["candidates"][1]["valid_accuracy"] == pytest.approx(valid["accuracy"], abs=1e-6)
    assert "chosen" in (tmp_path / "first/report.md").read_text("utf-8")
    cells = tmp_path / "first/cells"
    counts = {kind: len(list(cells.glob(f"{kind}-*"))) for kind in ("train", "validate", "tune", "score")}
    assert counts == {"train": 3, "validate": 2, "tune": 2, "score": 4}
    recipes = [json.loads((tmp_path / "first" / row["run"] / "run.json").read_text()) for row in first["runs"][:2]]
    assert [each["recipe"]["settings"]["learning_rate"] for each in recipes] == [0.03, 0.03]

    compose = running.compose
    monkeypatch.setattr(running, "compose", lambda *given: replace(compose(*given), blocks=[]))
    assert run("first", "0.03")["cells"]["ran"] == 0

    # With every test label turned over, the loser would be the better on the test.
    records = [json.loads(line) for line in (tmp_path / "test.jsonl").read_text().splitlines()]
    other = {"singular": "plural", "plural": "singular"}
    (tmp_path / "test.jsonl").write_text("".join(json.dumps(r | {"label": other[r["label"]]}) + "\n" for r in records))
    second = run("second")
    assert second["candidates"] == first["candidates"]
    before, after = (np.array([row["accuracy on mine"] for row in each["runs"]]) for each in (first, second))
    assert before.min() > 0.6
    assert after == pytest.approx(1 - before, abs=1e-5)
