"""Inputs in memory give what their files give, and results suit a notebook."""

import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from treeprobe import graphs
from treeprobe.graphs import InputError
from treeprobe.graphs.io.files import digest
from treeprobe.tasks import agreement, coreference, language, probing
from treeprobe.tasks.coreference.materials import ITEMS


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, treeprobe as t; t.tasks.agreement, t.models; print(t.__version__, 'numpy' in sys.modules)"
    version, loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (version.count("."), loaded) == (2, "False")


def test_strings_are_read_as_their_files_are(inputs):
    files = inputs / "pair_mwt.conllu", inputs / "pair_mwt.mrg"
    (expected,), found = graphs.read_treebank(*files), graphs.sentence_from(*(file.read_text() for file in files))
    assert vars(found) | {"document": ""} == vars(expected) | {"document": ""}
    with pytest.raises(InputError, match=r"^<trees>:2: .* never closes"):
        graphs.sentence_from(trees="\n(S (N a)")
    with pytest.raises(InputError, match="holds 2 sentences"):
        graphs.sentence_from(trees="(S (N a)) (S (N b))")


def test_sentences_and_trees_draw_their_words_as_text():
    sentence = graphs.sentence_from(
        """
        1\t<b>\t_\t_\t_\t_\t2\tnsubj\t_\t_
        2\tswims\t_\t_\t_\t_\t0\troot\t_\t_
        """,
        "(S (NP (NN <b>)) (VP (VBZ swims)))",
    )
    drawn = [sentence, graphs.Sentence(sentence.words, sentence.dependencies), agreement.Item("a", sentence, 1, False)]
    for each in [*drawn, *(graphs.build_tree(sentence, kind) for kind in graphs.GRAPH_KINDS)]:
        assert {"<b>", "swims"} <= {node.text for node in ElementTree.fromstring(each._repr_svg_())}
    assert graphs.Sentence(("unparsed",))._repr_svg_() is None


@pytest.mark.slow
def test_items_in_memory_make_the_run_that_their_file_makes(generated, tmp_path):
    path, options = generated / "valid.jsonl", {"hidden_size": 4, "epochs": 1}
    items = list(agreement.read_items(path))
    run, expected = (agreement.train(each, tmp_path / n, **options) for n, each in (("a", iter(items)), ("b", path)))
    assert (run.record["recipe"]["digests"]["train"], run.record["inputs"]["train"]) == ([digest(path)], ["<items>"])
    assert run.record["sha256"] == expected.record["sha256"]
    scores, predictions = agreement.evaluate(run, items), agreement.predict(run, items)
    assert scores == agreement.evaluate(run, path) == json.loads(json.dumps(scores))
    assert pickle.loads(pickle.dumps(scores)).to_frame().loc["0", "items"] == scores["by_attractors"]["0"]["items"]
    assert predictions.to_frame().to_dict("records") == predictions.rows()
    assert max(len(repr(each).replace(str(tmp_path), "")) for each in (run, scores, predictions)) < 200
    assert str(scores) == str(dict(scores))
    with pytest.raises(InputError, match=r"^<items>:2: 3 is no item"):
        agreement.predict(run, [items[0], 3])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    sentences = [["He", "saw", "John", "."], graphs.Sentence(("She", "saw", "Mary", ",", "#", "too", "."))] * 40
    sizes = {"embedding_size": 3, "hidden_size": 4, "batch_size": 2, "steps": 8, "epochs": 1}
    run = language.train(sentences, tmp_path_factory.mktemp("lm") / "run", valid=sentences[:20], **sizes)
    assert set(run.lexicon.words) == {"<eos>", "<unk>", *sentences[0], *sentences[1].words}
    return run.folder


@pytest.mark.slow
def test_pairs_and_sentences_are_scored_from_memory(model, tmp_path):
    opened, pairs = language.load_model(model), [("He saw John .", "saw He John ."), ('She saw "Mary", too', "too")]
    (table := pd.DataFrame(pairs, columns=["good", "bad"])).to_csv(tmp_path / "pairs.csv", index=False)
    assert [(pair.good, pair.bad) for pair in probing.read_pairs(table)] == pairs
    scores = probing.score_pairs(opened, pairs)
    assert scores.to_frame().iloc[0]["accuracy"] == probing.score_pairs(opened, tmp_path / "pairs.csv")["accuracy"]
    words = probing.word_surprisals(opened, [graphs.Sentence(("He", "saw"))])
    assert words == probing.word_surprisals(opened, "He saw")
    assert words.to_frame()["surprisal"].tolist() == [word.surprisal for word in words]


@pytest.mark.slow
def test_contrasts_take_a_frame_and_record_its_digest(model, tmp_path):
    rows = [
        {"item": item, "condition": condition, "before": before, "target": target}
        for item, target in enumerate(["John", "Mary", "too"])
        for condition, before in (("a", "He saw"), ("b", None))
    ]
    (table := pd.DataFrame(rows)).to_csv(tmp_path / "items.csv", index=False)
    found = probing.run_contrasts(model, table, "c=a-b", tmp_path / "memory")
    assert (
        found["results"] == probing.run_contrasts(model, tmp_path / "items.csv", "c=a-b", tmp_path / "file")["results"]
    )
    assert (found["items"]["file"], len(found["items"]["sha256"])) == ("<items>.csv", 64)
    again = probing.analyse_scores(pd.read_csv(tmp_path / "memory/tables/scores.csv"), "c=a-b")
    assert again.to_frame()["estimate"][0] == pytest.approx(found.to_frame()["estimate"][0], abs=1e-5)
    with pytest.raises(InputError, match=r"^<items>.csv:8: the row has no target"):
        probing.run_contrasts(model, [*rows, {"item": 9, "condition": "a"}], "c=a-b", tmp_path / "broken")


@pytest.mark.slow
def test_a_suite_may_be_a_dictionary(model):
    conditions = [
        {"condition_name": name, "regions": [{"region_number": 1, "content": text}]}
        for name, text in (("a", "He saw"), ("b", "saw He"))
    ]
    suite = {
        "meta": {"name": "order"},
        "region_meta": {"1": "all"},
        "predictions": [{"type": "formula", "formula": "(1;%a%) < (1;%b%)"}],
        "items": [{"item_number": 1, "conditions": conditions}],
    }
    (scored,) = probing.score_suites(language.load_model(model), probing.read_suites(suite))
    assert scored.to_frame()[["suite", "content"]].values.tolist() == [["order", "He saw"], ["order", "saw He"]]


@pytest.mark.slow
def test_principle_c_takes_its_materials_from_memory(model, tmp_path):
    items, names = coreference.read_items(), {"John": "m", "Mary": "f"}
    assert coreference.read_items(items) == coreference.read_items(pd.read_csv(ITEMS, skiprows=1)) == items
    assert coreference.check_materials(items[:1], names).to_frame()["path"].tolist() == ["<items>.csv"]
    found = coreference.probe(model, tmp_path / "out", items=items[:3], names=names)
    assert found.to_frame()["interaction.estimate"].tolist() == [found["results"][0]["interaction"]["estimate"]]
    assert coreference.rank_names([["John", "saw", "John"]], names) == [("John", "m", 2)]


def test_sentences_are_audited_as_their_file_is(tmp_path):
    (path := tmp_path / "a.mrg").write_text(tree := "(S (NP (PRP He)) (VP (VBD saw) (NP (NNP John))))")
    found = coreference.audit([graphs.sentence_from(trees=tree)], names={"John": "m"})
    assert found["pairs"] == coreference.audit(path)["pairs"]
    assert found.to_frame()[["pronoun", "name", "commands"]].values.tolist() == [["He", "John", True]]
    with pytest.raises(InputError, match=r"^<sentences>:1: is no Sentence with a constituency tree"):
        coreference.audit([graphs.Sentence(("He",))])
