"""Files that released versions wrote. They are never written again: each must keep opening, with the same results."""

import json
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
