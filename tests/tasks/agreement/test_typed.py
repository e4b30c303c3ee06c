from pathlib import Path

import pytest

from treeprobe.graphs import InputError, Parser
from treeprobe.tasks import agreement

STORED = Path(__file__).parents[2] / "stored/1"
TEXT = "The keys near the goat [MASK] the table."


@pytest.mark.parametrize("encoder", ["bilstm", "dependency", "constituency", "head"])
def test_a_typed_sentence_scores_as_its_item_does(command, models, parser, encoder):
    item = agreement.Item("a", parser.parse([TEXT.replace("[MASK]", "see").replace(".", " .").split()])[0], 5, True)
    agreement.write_items([item], "items")
    (expected,) = command("agreement", "predict", STORED / encoder, "items", "--json").json
    folder = "absent" if encoder == "bilstm" else models
    typed = ["--text", TEXT, "--text", "***mask***", "--verb", "see", "--models", folder]
    found, _ = command("agreement", "predict", STORED / encoder, *typed, "--json").json
    assert (found["id"], found["label"]) == (TEXT, None)
    assert found["plural_probability"] == pytest.approx(expected["plural_probability"], abs=1e-6)


def test_the_stand_in_has_no_number(models, monkeypatch):
    seen, real = [], Parser.attach
    monkeypatch.setattr(Parser, "attach", lambda self, batch: seen.extend(batch) or real(self, batch))
    for verb in ("sees", "see", "be"):
        predictions = agreement.predict_text(STORED / "head", TEXT, verb=verb, models=models)
    assert seen[0] == seen[1]
    assert (seen[2].words[5], seen[2].xpos[5], "Number" in seen[2].features[5]) == ("be", "VBD", False)
    with pytest.raises(InputError, match="no labels"):
        predictions.summary()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either ITEMS or --text"),
        (["items", "--text", TEXT], "either ITEMS or --text"),
        (["items"], "need --text"),
        (["--text", "The keys are here"], "has 0 masks"),
        (["--text", "[MASK] [mask]"], "has 2 masks"),
        (["--text", TEXT, "--verb", "sit on"], "one word"),
        (["--text", "a " * 600 + "[MASK]"], "over 500 words"),
    ],
)
def test_what_cannot_be_scored_is_refused(command, models, arguments, message):
    outcome = command("agreement", "predict", STORED / "head", "--models", models, *arguments)
    assert outcome.code != 0
    assert message in outcome.err


def test_an_abbreviation_is_one_word_and_the_mask_a_whole_one():
    corpus = agreement.predict_text(STORED / "bilstm", "Mr. Li's U.S. keys [MASK]n't here.").dataset.corpus
    assert corpus.types[:5] == ["Mr.", "Li", "'s", "U.S.", "keys"]
    with pytest.raises(InputError, match="letters joined to its mask"):
        agreement.predict_text(STORED / "bilstm", "The key [MASK]s here")
