from itertools import islice
from pathlib import Path

import pytest

from treeprobe.tasks.coreference import generalisation
from treeprobe.tasks.coreference.evidence import corpus_interaction
from treeprobe.tasks.coreference.generated import TRUE_INTERACTION, generate_trees, generated_names
from treeprobe.tasks.coreference.nested import CONSTRUCTIONS, GROUPS, nested_items, nested_names, nested_trees
from treeprobe.tasks.coreference.pairs import Search

ITEMS = nested_items(8)
SEPARATORS = {each.separator for each in CONSTRUCTIONS.values()}
OPENERS = {each.opener for each in CONSTRUCTIONS.values()}


@pytest.fixture(scope="module")
def sentences():
    return list(islice(nested_trees(ITEMS), 1500))


def interaction(sentences, names, pronouns):
    search = Search(names, pronouns)
    return corpus_interaction(search.pairs(each.words, each.constituency) for each in sentences)["interaction"]


def test_the_gold_trees_show_principle_c_only_in_the_languages_that_have_it(sentences):
    found = interaction(sentences, nested_names(), ["he", "she"])
    assert 1 < found["low"] < TRUE_INTERACTION < found["high"]
    free = interaction(islice(generate_trees(False, []), 1500), generated_names(), ["he", "she"])
    assert -1.5 < free["low"] < free["high"] < 1


def test_word_order_explains_all_the_evidence_and_the_held_out_constructions_have_none(sentences):
    search, kinds = Search(nested_names(), ["he", "she"]), set()
    held_out = {each.opener for each in CONSTRUCTIONS.values() if not each.trained}
    for sentence in sentences:
        for pair in search.pairs(sentence.words, sentence.constituency):
            between = set(sentence.words[pair.pronoun_place : pair.name_place])
            assert pair.commands == SEPARATORS.isdisjoint(between)
            assert pair.commands or OPENERS.isdisjoint(between)
            assert held_out.isdisjoint(sentence.words[: pair.name_place])
            kinds.add(pair.commands)
    assert kinds == {True, False}
    assert held_out <= {word for sentence in sentences for word in sentence.words}


def test_an_item_is_unseen_and_its_pronoun_s_clause_has_ended_only_where_it_is_licit(sentences):
    starts = tuple(f"{context} " for item in ITEMS for context in item.contexts)
    assert not any(" ".join(sentence.words).startswith(starts) for sentence in sentences)
    assert {item.construction for item in ITEMS} == {name for names in GROUPS.values() for name in names}

    def has_ended(words):
        steps = [(word in OPENERS) - (word in SEPARATORS) for word in words[2:]]
        return any(sum(steps[:stop]) < 0 for stop in range(len(words)))

    for item in ITEMS:
        licit, forbidden = (context.split() for context in item.contexts[::2])
        assert (has_ended(licit), has_ended(forbidden)) == (True, False)
        assert (len(licit), licit[:2], licit[-2:]) == (len(forbidden), forbidden[:2], forbidden[-2:])
        assert (sorted(licit) == sorted(forbidden)) == item.construction.startswith("nested")


@pytest.mark.slow
def test_the_experiment_compares_the_rnng_with_another_model_on_each_group(command, monkeypatch):
    monkeypatch.setattr(generalisation, "MODELS", {name: generalisation.MODELS[name] for name in ("RNNG", "LSTM")})
    monkeypatch.setattr(generalisation, "_ITEMS", 2)
    found = command("coreference", "generalise", "--out", "out", "--sentences", 200, "--seeds", 1, "--json").json
    estimates = {(r["model"], r["construction"]): r["interaction"]["estimate"] for r in found["results"]}
    assert len(estimates) == 2 * len(found["differences"]) == 2 * len(GROUPS)
    for change in found["differences"]:
        group = change["construction"]
        lead = estimates["RNNG", group] - estimates["LSTM", group]
        assert change["interaction"]["estimate"] == pytest.approx(lead, abs=1e-8)
        own = [r for r in found["constructions"] if r["model"] == "RNNG" and r["construction"] in GROUPS[group]]
        assert sum(r["estimate"] for r in own) / len(own) == pytest.approx(estimates["RNNG", group], abs=1e-8)
    assert "With a beam of 100" in Path("out/report.md").read_text("utf-8")
