"""Every row of inputs/EXPECTED.tsv, through the command line; and damaged copies of the good files."""

import csv
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mirror import authors_entry
from strategies import mutations

from treeprobe.graphs import InputError, read_treebank, read_words, to_ud
from treeprobe.graphs.io.spreadsheets import read_rows, read_table
from treeprobe.models import read_vectors
from treeprobe.tasks.agreement import generate_items, load_grammar
from treeprobe.tasks.agreement.lepori import read_lepori
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.running.configs import read_config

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


IDS = {"***mask***": 0, "***unk***": 1, "the": 2}
ENTRY = authors_entry(generate_items(load_grammar("test"), 1)[0], IDS)
SAMPLES = {
    "table.csv": b'Names\r\nname;gender\r\n"Ann; B";f\r\n"Bo\r\nC";m\r\n',
    "rows.tsv": b'1\t" a b\tis\n2\tc , d\tare\n',
    "text.txt": b'<doc id="1">\nIt isn\'t 3.5 km.\n</doc>\n',
    "final.pkl": pickle.dumps([ENTRY, ENTRY], 3),
    "embed_matrix.pkl": pickle.dumps(np.ones((3, 2)), 3),
    "study.toml": (Path(__file__).parents[1] / "artifacts/agreement/craft-gum.toml").read_bytes(),
}


def read_study(path):
    with mock.patch.object(Path, "exists", return_value=True):
        return read_config(path, Study, path.parent)


READERS = {
    "comments.conllu": lambda path: list(map(to_ud, read_treebank(conllu=path))),
    "traces.mrg": lambda path: list(read_treebank(trees=path)),
    "vec_w2v_header.txt": lambda path: read_vectors(path).words,
    "vec_glove.txt": lambda path: read_vectors(path).words,
    "table.csv": lambda path: list(read_table(path, ["name", "gender"])),
    "rows.tsv": lambda path: list(read_rows(path, 3)),
    "text.txt": lambda path: [list(read_words(path))],
    "final.pkl": lambda path: list(read_lepori(path, path.with_name("word2idx.pkl"))),
    "embed_matrix.pkl": lambda path: read_vectors(path).words,
    "study.toml": read_study,
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("name", READERS)
@settings(max_examples=250)
@given(data=st.data())
def test_a_damaged_file_gives_a_result_or_a_located_error(name, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / name
    path.with_name("word2idx.pkl").write_bytes(pickle.dumps(IDS))
    path.write_bytes(data.draw(mutations(SAMPLES.get(name) or (INPUTS / name).read_bytes())))
    try:
        outcome = READERS[name](path)
    except InputError as error:
        outcome = str(error).startswith(f"{path}:")
    assert outcome
