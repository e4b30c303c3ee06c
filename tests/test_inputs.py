"""Every row of inputs/EXPECTED.tsv, through the command line; and damaged copies of the good files."""

import csv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import mutations

from treeprobe.graphs import InputError, read_treebank
from treeprobe.models import read_vectors

INPUTS = Path(__file__).parent / "inputs"
ROWS = list(csv.DictReader((INPUTS / "EXPECTED.tsv").read_text("utf-8").splitlines(), delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_each_awkward_file_has_its_expected_outcome(row, command):
    names = row["file"].split("+")
    if "vec_" in row["file"]:
        outcome = command("vectors", "inspect", INPUTS / names[0], "--json")
    else:
        flags = [part for name in names for part in ("--trees" if name.endswith("mrg") else "--conllu", INPUTS / name)]
        outcome = command("inspect", *flags, "--json")
    if row["status"] == "ok":
        found = outcome.json
        counts = ",".join(map(str, found["lengths"])) if "lengths" in found else f"{found['words']}x{found['width']}"
        assert counts == row["counts"]
        return
    assert names[0] in outcome.refusal
    for place in row["line"].split():
        suffix, _, lines = place.rpartition(":")
        name = next(name for name in names if name.endswith(suffix))
        assert any(f"{name}:{line}{end}" in outcome.refusal for line in lines.split("|") for end in ": ")


READERS = {
    "comments.conllu": lambda path: list(read_treebank(conllu=path)),
    "traces.mrg": lambda path: list(read_treebank(trees=path)),
    "vec_w2v_header.txt": lambda path: read_vectors(path).words,
    "vec_glove.txt": lambda path: read_vectors(path).words,
}


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=250)
@given(data=st.data())
def test_a_damaged_file_gives_a_result_or_a_located_error(name, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(data.draw(mutations((INPUTS / name).read_bytes())))
    try:
        outcome = READERS[name](path)
    except InputError as error:
        outcome = str(error).startswith(f"{path}:")
    assert outcome
