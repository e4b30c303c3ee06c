from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from language_models import save_bert, save_huggingface

from treeprobe.graphs import InputError, Sentence
from treeprobe.graphs.corpus import pack
from treeprobe.models import Batcher, ContextualCache, ContextualEmbedding
from treeprobe.models.words import contextual_cache
from treeprobe.models.words.embedding import MASK, UNKNOWN
from treeprobe.models.words.pieces import Splitter, as_written
from treeprobe.models.words.shards import sentence_key
from treeprobe.models.words.transformer import Transformer, windows

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

CPU = torch.device("cpu")
SENTENCES = [
    ["the", "dogs", "bark", "."],
    ["is"],
    ["cats", "the", "purr", "."],
    ["a", "bird", "is", "on", "the", "roof"],
]


def plain_vectors(folder, words, layer):
    """One whole pass over the sentence as text, and each word's mean."""
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    states = model(**encoded, output_hidden_states=True).hidden_states[layer][0].detach()
    return torch.stack([states[[each == word for each in encoded.word_ids()]].mean(0) for word in range(len(words))])


def cached(cache, words, layer):
    return cache.shards(layer)[sentence_key(words)]


@pytest.mark.parametrize("layers", [[0], [1], [2, 3], [0, 1, 2, 3]])
def test_cached_vectors_are_those_of_a_plain_pass(bert, layers):
    assert ContextualCache(bert).fill(SENTENCES * 2, layers) == 4
    cache = ContextualCache(bert)
    assert cache.fill(SENTENCES, layers) == 0
    for words in SENTENCES[::3]:
        for layer in layers:
            torch.testing.assert_close(cached(cache, words, layer), plain_vectors(bert, words, layer))


@pytest.mark.parametrize("architecture", ["GPT2", "Roberta", "Albert"])
def test_a_layer_is_the_same_whether_or_not_the_pass_stops_there(tmp_path, architecture):
    """ALBERT repeats one block, so its pass cannot stop."""
    sizes = {} if architecture == "GPT2" else {"intermediate_size": 16}
    folder = save_huggingface(tmp_path, architecture, masked=architecture != "GPT2", **sizes)
    model = Transformer(str(folder), CPU, torch.float32)
    whole = model(SENTENCES, [0, 1, 2])
    assert whole.shape == (3, 15, 16)
    for layer in range(3):
        assert torch.equal(model(SENTENCES, [layer])[0], whole[layer])


def test_the_blocks_above_the_layer_do_not_run(bert):
    model, ran = Transformer(bert, CPU, torch.float32), []
    for number, block in enumerate(model._model.encoder.layer):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    model(SENTENCES[:1], [0, 2])
    assert ran == [0, 1]


def test_words_are_read_as_running_text():
    words = ["``", "He", "did", "n't", "-LRB-", "a\\/b", "-RRB-", ",", "''", MASK, "cafe\u0301", "'s", "."]
    assert "".join(as_written(words)) == f"\"He didn't (a/b),\"{MASK} caf\u00e9's."


def test_every_word_has_a_piece_and_only_a_hidden_word_is_a_mask(bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    pieces = Splitter(tokenizer)([MASK, UNKNOWN, "\u200b", "[MASK]", "-LRB-"])
    spelled = [" ".join(tokenizer.convert_ids_to_tokens(word)) for word in pieces]
    assert spelled == ["[MASK]", "[MASK]", "[UNK]", "[ m ##a ##s ##k ]", "("]


@given(st.integers(1, 200), st.integers(1, 40))
def test_windows_answer_for_each_piece_once_and_give_it_context(count, room):
    found = windows(count, room)
    assert [piece for _, first, last in found for piece in range(first, last)] == list(range(count))
    for start, first, last in found:
        assert start == 0 or first - start >= room // 4
        assert start + room >= count or start + room - last >= room // 4


def test_a_long_sentence_is_read_in_overlapping_windows(bert):
    words = list(np.random.default_rng(0).choice(list("abcdefgh"), 100))
    (vectors,) = Transformer(bert, CPU, torch.float32)([words], [3])
    torch.testing.assert_close(vectors[:45], plain_vectors(bert, words[:60], 3)[:45])
    torch.testing.assert_close(vectors[45:65], plain_vectors(bert, words[30:90], 3)[15:35])
    torch.testing.assert_close(vectors[65:], plain_vectors(bert, words[40:], 3)[25:])


def test_an_interrupted_fill_keeps_its_finished_shards(bert, monkeypatch):
    def interrupt(_, done, total):
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr(contextual_cache, "_SHARD_WORDS", 5)
    with pytest.raises(KeyboardInterrupt):
        ContextualCache(bert).fill(SENTENCES, [1], interrupt)
    assert ContextualCache(bert).fill(SENTENCES, [1]) == 2


def test_two_fills_at_once_read_each_sentence_once(bert):
    caches = [ContextualCache(bert), ContextualCache(bert)]
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda cache: cache.fill(SENTENCES, [2]), caches)) == [0, 4]
    assert torch.equal(*(cached(cache, SENTENCES[0], 2) for cache in caches))


def test_a_damaged_shard_is_made_again(bert, tmp_path):
    ContextualCache(bert).fill(SENTENCES, [1])
    (shard,) = (tmp_path / "cache").rglob("*.safetensors")
    shard.write_bytes(whole := shard.read_bytes()[:-8])
    with pytest.warns(UserWarning, match="is damaged"):
        assert ContextualCache(bert).fill(SENTENCES, [1]) == 4
    assert shard.read_bytes()[:-8] == whole


def test_other_weights_and_another_number_format_have_vectors_of_their_own(bert, tmp_path):
    folder, found = tmp_path / "model", []
    for seed, dtype in ((0, "float32"), (0, "bfloat16"), (1, "float32")):
        cache = ContextualCache(save_bert(folder, seed), dtype)
        assert cache.fill(SENTENCES, [3]) == 4
        found.append(cached(cache, SENTENCES[0], 3).float())
    assert 0 < (found[0] - found[1]).abs().mean() < 0.05 < (found[0] - found[2]).abs().mean()
    assert ContextualCache(bert).fill(SENTENCES, [3]) == 0  # the first model, in another folder


@pytest.mark.parametrize("instructions", [False, True])
def test_a_cpu_without_bfloat16_instructions_only_rounds_the_vectors(bert, monkeypatch, instructions):
    monkeypatch.setattr("treeprobe.models.words.transformer.cpu_has_bfloat16", lambda: instructions)
    exact, rounded = (Transformer(str(bert), CPU, dtype)(SENTENCES, [3]) for dtype in (torch.float32, torch.bfloat16))
    assert rounded.dtype == torch.bfloat16
    assert torch.equal(rounded, exact.bfloat16()) != instructions


def test_a_batch_holds_its_sentences_standardised_vectors(bert):
    corpus = pack([Sentence(tuple(words)) for words in SENTENCES], ())
    embedding = ContextualEmbedding(ContextualCache(bert), 2)
    embedding.standardise(corpus)
    plain = [plain_vectors(bert, words, 2) for words in SENTENCES]
    deviation, mean = torch.std_mean(torch.cat(plain), 0, correction=0)
    batch = Batcher(corpus, embedding)([3, 0, 3])
    expected = (torch.cat([plain[3], plain[0], plain[3]]) - mean) / deviation * 5 / 4
    torch.testing.assert_close(batch.vectors[batch.tokens], expected, atol=1e-4, rtol=1e-4)


def test_what_a_model_cannot_give_is_refused(bert, tmp_path):
    with pytest.raises(InputError, match="has no layer 4; choose one from 0, its embeddings, to 3"):
        ContextualEmbedding(ContextualCache(bert), 4)
    with pytest.raises(InputError, match="has no mask token"):
        ContextualCache(save_huggingface(tmp_path / "causal")).fill([["the", MASK]], [1])
    with pytest.raises(InputError, match="cannot be opened as a language model"):
        ContextualCache(tmp_path / "no" / "such" / "folder")
