import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import mutations, sentences

from treeprobe.graphs import InputError
from treeprobe.tasks.agreement import Item, read_items, write_items


@given(sentences(), st.booleans(), st.sampled_from(["dependencies", "constituency", "lemmas"]))
def test_items_read_back_as_written(tmp_path_factory, sentence, plural, absent):
    sentence = replace(replace(sentence, document="d\n\u2028", lemmas=sentence.words), **{absent: None})
    item = Item("a/1", sentence, len(sentence.words) - 1, plural, 0, 1, False, (0,), ())
    path = tmp_path_factory.getbasetemp() / "items.jsonl.gz"
    write_items([item, item], path, overwrite=True)
    assert list(read_items(path)) == [item, item]


GOOD = {"version": 1, "id": "a", "words": ["dogs", "run"], "verb": 1, "label": "plural"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade"),
        ({"verb": 2}, "outside the sentence"),
        ({"verb": -1}, "outside the sentence"),
        ({"verb": True}, "whole number"),
        ({"label": 1}, "must be text"),
        ({"words": "dogs run"}, "must be a list"),
        ({"words": None}, "missing"),
        ({"words": ["\ud800", "x"]}, "JSON"),
        ({"dependencies": {"heads": [1, 0]}}, "cycle"),
        ({"dependencies": {"heads": [-1]}}, "2 words but 1"),
        ({"constituency": {"parents": [1, 2, -1], "labels": ["S"]}}, "must be a phrase"),
    ],
)
def test_a_bad_item_is_located(tmp_path, change, cause):
    (tmp_path / "items").write_text(f"{json.dumps(GOOD)}\n\n{json.dumps({**GOOD, **change})}\n")
    with pytest.raises(InputError, match=f"items:3: .*{cause}"):
        list(read_items(tmp_path / "items"))


@settings(max_examples=250)
@given(st.data())
def test_a_damaged_item_file_gives_items_or_a_located_error(generated, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.jsonl"
    path.write_bytes(data.draw(mutations((generated / "test.jsonl").read_bytes().partition(b"\n")[0])))
    try:
        outcome = list(read_items(path))
    except InputError as error:
        outcome = str(error).startswith(f"{path}:")
    assert outcome
