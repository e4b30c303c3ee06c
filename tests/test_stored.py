"""Files that released versions wrote. They are never written again: each must keep opening, with the same results."""

import json
import shutil
from pathlib import Path

import pytest

from treeprobe.tasks import agreement

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    "expected", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_run_scores_stored_items_as_it_did(expected):
    run = agreement.load_run(expected.with_suffix(""))
    rows = agreement.predict(run, [expected.parent / "items.jsonl"]).rows()
    for row, stored in zip(rows, json.loads(expected.read_text()), strict=True):
        assert {key: row[key] for key in stored} == pytest.approx(stored, abs=1e-5)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/language-model")), ids=lambda path: path.parent.name)
def test_a_stored_language_model_scores_as_it_did(folder, command):
    expected = float((folder.parent / "language-model.txt").read_text())
    found = command("lm", "score", "--model", folder, "--context", "the otter", "--word", "swims", "--json").json
    assert found["log_probability"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/study")), ids=lambda path: path.parent.name)
def test_a_stored_studys_cells_are_all_used_again(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "study")
    result = agreement.run_study(tmp_path / "study/study.toml", tmp_path / "study", jobs=1)
    assert (result["cells"], result["failures"]) == ({"ran": 0, "finished": 9}, [])
