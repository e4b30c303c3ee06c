from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from language_models import SMALL

from treeprobe.tasks import agreement, language
from treeprobe.tasks.agreement.study.jobs import answer_by_language_model
from treeprobe.tasks.agreement.yardstick import plural_log_odds
from treeprobe.tasks.classification.study.plan import ANSWERS
from treeprobe.tasks.language import load_model

pytestmark = pytest.mark.slow

PAIRS = [("is", "are"), ("takes", "take")]


@pytest.fixture(scope="module")
def model(tmp_path_factory, generated):
    """A random BERT that knows two verbs in both numbers, and reads sixteen pieces."""
    folder = tmp_path_factory.mktemp("bert")
    words = {word for item in agreement.read_items(generated / "test.jsonl") for word in item.masked_words("has")}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words), *(verb for pair in PAIRS for verb in pair)]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=len(pieces), max_position_embeddings=16, initializer_range=1.0, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return str(folder)


def test_batched_answers_equal_filling_each_sentences_mask(model, generated, command):
    items = list(agreement.read_items(generated / "test.jsonl"))
    tokenizer, network = (
        transformers.AutoTokenizer.from_pretrained(model),
        transformers.BertForMaskedLM.from_pretrained(model),
    )
    found = plural_log_odds(load_model(model), model, items)
    short = [n for n, item in enumerate(items) if len(item.sentence.words) <= 12]
    assert 50 < len(short) < len(items)
    for number in short:
        with torch.no_grad():
            logits = network(**tokenizer(" ".join(items[number].masked_words()), return_tensors="pt")).logits
        chances = logits[0, items[number].verb + 1].softmax(0)
        singular, plural = (chances[tokenizer.convert_tokens_to_ids(list(verbs))].sum() for verbs in zip(*PAIRS))
        assert found[number] == pytest.approx(float((plural / singular).log()), abs=1e-3)
    right = sum((odds > 0) == item.plural for odds, item in zip(found, items))
    assert command("agreement", "yardstick", model, generated / "test.jsonl", "--json").json["accuracy"] == right / 100


def test_an_answer_that_is_nan_names_its_item(model, generated, command, monkeypatch):
    monkeypatch.setattr(torch.nn.LayerNorm, "forward", lambda _, x: x * torch.nan)
    first = next(agreement.read_items(generated / "test.jsonl")).id
    assert f"for item '{first}' and 99 more" in command("agreement", "yardstick", model, generated / "test.jsonl").err


def test_a_causal_model_answers_from_the_words_before_the_verb(generated, command):
    items = list(agreement.read_items(generated / "test.jsonl"))
    words = {word for item in items for word in item.masked_words("has")} | {verb for pair in PAIRS for verb in pair}
    Path("text").write_text(" ".join(sorted(words)))
    language.train("text", "lstm", hold_out=0, **SMALL)
    lstm = load_model("lstm")
    found = plural_log_odds(lstm, "lstm", items)
    for odds, item in zip(found[:20], items):
        before = " ".join(item.sentence.words[: item.verb])
        singular, plural = (np.exp(lstm.score_sentences([f"{before} {v}" for v in own])).sum() for own in zip(*PAIRS))
        assert odds == pytest.approx(np.log(plural / singular), abs=1e-4)
    right = sum((odds > 0) == item.plural for odds, item in zip(found, items))
    result = command("agreement", "yardstick", "lstm", generated / "test.jsonl", "--json").json
    assert (result["accuracy"], result["conventions"]["kind"]) == (right / 100, "lstm")

    job = SimpleNamespace(folder=Path(), threads=1, device="cpu")
    answer_by_language_model(job, Path("lstm"), [generated / "test.jsonl"])
    assert np.load(ANSWERS) == pytest.approx(found)
