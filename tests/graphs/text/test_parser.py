import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch

from treeprobe.graphs import InputError, bracket_text, load_parser
from treeprobe.graphs.text.parser_models import find_models

KEYS = ["The", "keys", "near", "the", "goat", "like", "the", "table", "."]
GOAT = ["The", "goat", "sees", "the", "keys", "."]


@pytest.fixture
def copy(models, tmp_path):
    return Path(shutil.copytree(models, tmp_path / "copy"))


@pytest.fixture
def downloads(copy, tmp_path, monkeypatch):
    """The files that stanza asks for. It gets them from ``copy``, and keeps them in an empty cache."""
    asked = []

    def download_file(url, path, *_):
        name = url.removeprefix("stand-in:/") if url.startswith("stand-in:") else "resources.json"
        asked.append(name)
        shutil.copy(copy / name, path)

    monkeypatch.setattr("stanza.resources.common.download_file", download_file)
    monkeypatch.setattr("stanza.resources.common.DEFAULT_MODEL_URL", "default")
    monkeypatch.setattr("stanza.resources.common.DEFAULT_MODEL_DIR", str(tmp_path / "cache"))
    return asked


def test_tokenised_sentences_get_tags_and_both_parses_in_their_own_order(parser):
    goat, keys = parser.parse([GOAT, KEYS])
    assert bracket_text(goat) == "(ROOT (S (NP (DT The) (NN goat)) (VP (VBZ sees) (NP (DT the) (NNS keys))) (. .)))\n"
    assert goat.lemmas == ("the", "goat", "see", "the", "key", ".")
    assert keys.dependencies.heads == (1, 5, 4, 4, 1, -1, 7, 5, 5)
    assert keys.dependencies.relations[1] == "nsubj"
    assert parser.parse([]) == []


def test_words_keep_their_places_through_odd_spaces_and_contractions(parser):
    texts = ["  The\tgoat won't see the keys. The keys like the\xa0table.", "\x85 \x9f", "The key sees the goats."]
    (first, second), nothing, (third,) = parser.split(texts)
    assert first.words == ("The", "goat", "will", "not", "see", "the", "keys", ".")
    assert [texts[0][start:end] for start, end in first.spans[1:5]] == ["goat", "won't", "won't", "see"]
    assert tuple(texts[0][start:end] for start, end in second.spans) == second.words
    assert (nothing, third.spans[:2]) == ([], ((0, 3), (4, 7)))


def test_a_very_long_word_stays_whole(parser):
    word = "https://www.example.org/" + "a" * 3000
    (found,) = parser.split([f"The goat sees {word}"])
    assert word in [each for tokens in found for each in tokens.words]
    assert parser.parse([["The", word]])[0].lemmas[1] == word


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        (GOAT, "list of words"),
        ([["a", ""]], "none of them empty"),
        ([GOAT, []], "2 has 0"),
        ([["a"] * 501], "501 words"),
    ],
)
def test_what_is_no_list_of_sentences_is_refused(parser, sentences, message):
    with pytest.raises(InputError, match=message):
        parser.parse(sentences)


def test_released_models_are_downloaded_once(downloads, models):
    assert load_parser(language="English").parse([GOAT])[0].xpos[2] == "VBZ"
    assert len(downloads) == len(set(downloads)) == 8
    load_parser()
    load_parser(models)
    assert len(downloads) == 8


def test_a_corrupt_download_is_not_kept(downloads, copy, models):
    (copy / "en/pos/tiny.pt").write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"could not be downloaded.*--models"):
        find_models()
    shutil.copy(models / "en/pos/tiny.pt", copy / "en/pos")
    assert find_models().digests() == find_models(models).digests()


def test_an_outdated_index_is_replaced_before_a_download(downloads, models, tmp_path):
    (tmp_path / "cache").mkdir()
    outdated = re.sub(r"[0-9a-f]{32}", "0" * 32, (models / "resources.json").read_text())
    (tmp_path / "cache/resources.json").write_text(outdated)
    assert find_models().digests() == find_models(models).digests()
    assert downloads[0] == "resources.json"


def test_a_failed_download_points_to_a_folder_of_models(downloads, copy):
    (copy / "resources.json").unlink()
    with pytest.raises(InputError, match=r"could not be downloaded.*--models"):
        find_models()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("resources.json", None, "has no resources.json"),
        ("resources.json", b"[1]", "not stanza's index"),
        ("resources.json", b"{", "not stanza's index"),
        ("resources.json", json.dumps({"fr": {"packages": {}}}).encode(), "unknown language 'en'.*choose from fr"),
        ("resources.json", json.dumps({"en": {"packages": {"default": {}}}}).encode(), "lists no tokenize model"),
        ("en/pretrain/tiny.pt", None, "pretrain/tiny.pt: is listed in resources.json but missing"),
        ("en/depparse/tiny.pt", b"", "depparse/tiny.pt: is damaged"),
    ],
)
def test_a_broken_folder_is_named_and_nothing_is_downloaded(downloads, copy, name, content, message):
    (copy / name).unlink()
    if content is not None:
        (copy / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_parser(copy)
    assert downloads == []


@pytest.mark.parametrize("name", ["tokenize", "mwt", "pretrain", "pos", "lemma", "depparse", "constituency"])
def test_no_model_file_can_run_code(copy, tmp_path, name):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Maker(), copy / "en" / name / "tiny.pt")
    with pytest.raises(InputError, match=f"{name}/tiny.pt: .* holds Python objects"):
        load_parser(copy)
    assert not (tmp_path / "ran").exists()
