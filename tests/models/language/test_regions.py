import json
import random
from itertools import accumulate

import numpy as np
import pytest
import torch
from language_models import distilgpt2, save_huggingface

from treeprobe.graphs import InputError
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.prefixes import PrefixTree
from treeprobe.models.language.regions import Tokenised, passages, written
from treeprobe.models.language.scoring import TextTooLong
from treeprobe.models.language.vocabulary import Lexicon
from treeprobe.models.language.word_model import WordModel
from treeprobe.tasks.language import load_model

REGIONS = ["It seemed", "odd to", "him", "", " that ", "Henrietta", "Ann"]
ARCHITECTURES = {
    "GPT2": {},
    "Mistral": {"intermediate_size": 16, "num_key_value_heads": 2, "sliding_window": 14},
    "Bloom": {},
}


def random_texts(count=30):
    chance = random.Random(0)
    return [chance.choices(REGIONS, k=chance.randint(1, 6)) for _ in range(count)]


def lstm(start_token=None):
    lexicon = Lexicon(["<eos>", "<unk>", *" ".join(REGIONS).split(), "U.S.", "."])
    return WordModel(WordLSTM(len(lexicon), 5, 6, 2), lexicon, start_token)


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return save_huggingface(tmp_path_factory.mktemp("gpt2"))


@torch.no_grad()
def plainly(model, regions):
    """Each region's score, as the difference of two beginnings of the text that are read by themselves."""
    totals = []
    for beginning in accumulate(regions, "{} {}".format):
        tokens = model.encode(" ".join(beginning.split()))
        totals.append(float(model.token_scores(torch.tensor([tokens])).sum()) if len(tokens) > 1 else 0)
    return np.diff(totals, prepend=0)


def check_against_plain(model):
    texts = random_texts()
    expected = np.concatenate([plainly(model, regions) for regions in texts])
    for model.pack_size in (1, 7, 400):
        assert np.concatenate(model.score_regions(texts)) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("start_token", [None, "none", "."])
def test_an_lstm_s_regions_equal_reading_each_text_alone(start_token):
    check_against_plain(lstm(start_token))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start_token"), [("GPT2", "none"), ("Mistral", None), ("Bloom", "It")])
def test_a_transformer_s_regions_equal_reading_each_text_alone(name, start_token, tmp_path):
    model = load_model(save_huggingface(tmp_path, name, **ARCHITECTURES[name]), start_token=start_token)
    assert model.widest_pack == {"GPT2": 64, "Mistral": 14, "Bloom": 0}[name]
    assert model.conventions()["start_token"] == {"GPT2": None, "Mistral": "<s>", "Bloom": "It"}[name]
    check_against_plain(model)


@pytest.mark.parametrize("seed", range(20))
def test_packs_ask_each_node_once_and_hold_its_prefix(seed):
    chance = random.Random(seed)
    tree = PrefixTree([tuple(chance.choices(range(3), k=chance.randint(1, 7))) for _ in range(40)])
    prefixes = {node: tree.tokens[path[: at + 1]].tolist() for path in tree.paths for at, node in enumerate(path)}
    assert len(set(map(tuple, prefixes.values()))) == len(tree.tokens)
    asked, most, seen = np.array([chance.random() < 0.6 for _ in tree.tokens]), chance.randint(0, 30), []
    for nodes, pack in tree.packs(asked, chance.randint(1, 30), most):
        assert not pack.branches or len(pack.tokens) <= most
        assert [pack.tokens[row].tolist() for row in pack.ancestry()[pack.asked]] == [prefixes[n] for n in nodes]
        seen += nodes.tolist()
    assert seen == np.flatnonzero(asked).tolist()


def test_a_shared_prefix_is_read_once_and_scores_exactly_the_same():
    model, read = lstm(), []
    model.model.encoder.register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    found = model.score_regions([["It seemed odd", last, "him"] for last in ("to", "that", "Ann")])
    assert sum(read) == 4 + 3
    assert found[0][0] == found[1][0] == found[2][0]


@pytest.mark.parametrize("start_token", [None, "none"])
def test_no_text_and_an_empty_one_need_no_reading(start_token):
    model = lstm(start_token)
    assert model.score_regions([]) == []
    assert [scores.tolist() for scores in model.score_regions([[], ["", " "]])] == [[], [0, 0]]
    assert model.score_words([], ["him", "Ann"]).raw.shape == (0, 2)
    assert (model.score_sentences("It")[0] == 0) == (start_token == "none")


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_an_lstm_scores_alike_in_each_number_format(dtype):
    lexicon = Lexicon(["<eos>", "<unk>", *(f"w{number}" for number in range(800))])
    network = WordLSTM(len(lexicon), 5, 6, 1, adaptive=True)
    expected = WordModel(network, lexicon).score_words("w1", lexicon.words[-5:]).raw
    model = WordModel(network.to(dtype), lexicon)
    assert model.score_words("w1", lexicon.words[-5:]).raw == pytest.approx(expected, abs=0.1)
    assert model.score_words("w1", "w799").raw[0, 0] == pytest.approx(expected[0, -1], abs=0.1)


def test_one_region_can_be_scored_alone():
    model, text = lstm(), ["It seemed", "odd to", "him"]
    (alone,), (whole,) = model.score_regions([text], only=1), model.score_regions([text])
    assert alone == pytest.approx([np.nan, whole[1], np.nan], nan_ok=True)


def test_an_abbreviation_that_ends_a_region_is_still_a_word():
    assert lstm().tokenise([["U.S.", " Ann", ""]])[0].ends == (1, 2, 2)


@pytest.mark.parametrize(
    ("regions", "text"),
    [
        (["", " The ", "end", "."], "The end."),
        (["It", "'s", "John", "\u2019s", ", too"], "It's John\u2019s, too"),
        (["did", "n't", "'sing'", ".5", "(", "a", ")"], "didn't 'sing' .5 ( a)"),
        (["He said", '"no', '"', "and", '"'], 'He said "no" and "'),
    ],
)
def test_closing_punctuation_and_clitics_join_the_text_before(regions, text):
    assert "".join(written(regions, attach=True)) == text
    assert "".join(written(regions)) == " ".join(" ".join(regions).split())


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("room", [1, 2, 8, 9, 30, 31])
def test_windows_score_each_token_once_with_context(room, both_ways):
    windows = list(passages(Tokenised(tuple(range(30)), (30,)), 0, 30, room, both_ways))
    assert [token for each in windows for token in each.tokens[each.first : each.last]] == list(range(30))
    assert all(len(each.tokens) == min(room, 30) for each in windows)
    assert all(each.first >= room // (4 if both_ways else 2) for each in windows[1:])


@pytest.mark.slow
def test_a_long_text_is_refused_or_read_in_windows(gpt2):
    model, text = load_model(gpt2), ["It", *["seemed"] * 99]
    with pytest.raises(TextTooLong, match="the model reads 64") as refusal:
        model.score_regions([["It"], text])
    assert refusal.value.index == 1
    (found,), tokens = model.score_regions([text], window=True), model.encode(" ".join(text[:3]))
    assert len(tokens) == 4
    assert found[:63] == pytest.approx(plainly(model, text[:63]), abs=2e-4)
    last_window = torch.tensor([[0, *tokens[-1:] * 63]])
    assert found[-1] == pytest.approx(model.token_scores(last_window)[0, -1].item(), abs=2e-4)


@pytest.mark.slow
def test_a_tokenizer_without_offsets_gives_the_same_regions(gpt2):
    model, texts = load_model(gpt2), [written(regions) for regions in random_texts()]
    assert [model._tokenise_without_offsets(parts) for parts in texts] == model.tokenise(texts)


@pytest.mark.slow
def test_the_corrections_of_a_text_s_regions_add_up_to_that_of_the_whole(gpt2):
    model = load_model(gpt2)
    parts, whole = model.score_regions([["It", "seemed odd", ",", "Ann"], ["It seemed odd, Ann"]], True, attach=True)
    assert parts.sum() == pytest.approx(whole[0], abs=1e-6)
    assert whole[0] != pytest.approx(model.score_sentences("It seemed odd, Ann")[0], abs=0.01)


@pytest.mark.slow
def test_a_masked_model_hides_each_token_and_its_word_s_later_pieces(tmp_path):
    model = load_model(save_huggingface(tmp_path, "Bert", masked=True, intermediate_size=16))
    words = ["It", "seemed", "Henrietta", "that"]
    pieces = [model.tokenizer.encode(word) for word in words]
    assert model.kind == "masked"
    assert len(pieces[2]) > 1
    expected = np.zeros(len(words))
    for number, word in enumerate(pieces):
        before, after = ([token for each in side for token in each] for side in (pieces[:number], pieces[number + 1 :]))
        for place, token in enumerate(word):
            hidden = [*before, *word[:place], *[model.tokenizer.mask_token_id] * (len(word) - place), *after]
            logits = model.model(torch.tensor([hidden])).logits[0, len(before) + place]
            expected[number] += logits.log_softmax(0)[token].item()
    assert model.score_regions([words])[0] == pytest.approx(expected, abs=1e-4)
    assert len(model.score_regions([words * 30], window=True)[0]) == 120


@pytest.mark.slow
def test_the_start_token_is_the_tokenizer_s_document_separator(tmp_path):
    model = load_model(save_huggingface(tmp_path))
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"bos_token_id": 50256}))
    assert load_model(tmp_path).start == (0,)
    model.tokenizer.add_special_tokens({"pad_token": "<|endoftext|>"})
    model.model.resize_token_embeddings(501, mean_resizing=False)
    for part in (model.model, model.tokenizer):
        part.save_pretrained(tmp_path)
    assert load_model(tmp_path).start_token == "<|endoftext|>"


@pytest.mark.slow
def test_options_are_recorded_or_refused(gpt2):
    half = load_model(gpt2, dtype="bfloat16")
    assert half.conventions(True) == {
        "kind": "causal", "start_token": "<s>", "corrected": True, "dtype": "bfloat16", "revision": None
    }  # fmt: skip
    assert half.score_sentences("It seemed") == pytest.approx(load_model(gpt2).score_sentences("It seemed"), abs=0.3)
    with pytest.raises(InputError, match="no single token '<ss>'"):
        load_model(gpt2, start_token="<ss>")
    with pytest.raises(InputError, match="unknown dtype 'half'"):
        load_model(gpt2, dtype="half")
    with pytest.raises(InputError, match="only a model on the Hub has revisions"):
        load_model(f"{gpt2}@main")


@pytest.mark.slow
def test_distilgpt2_scores_a_text_as_it_would_be_written():
    found = distilgpt2().score_words(["", "When the tide turned", "The kiln near the sheds"], ["The", ",", "is"])
    assert found.raw.diagonal() == pytest.approx([-4.545, -1.662, -2.136], abs=0.002)
    assert len(distilgpt2().revision) == 40
    bare = load_model("distilbert/distilgpt2@main", start_token="none")
    assert bare.score_words("The kiln near the sheds", "is").raw[0, 0] == pytest.approx(-2.560, abs=0.002)
    assert bare.revision == distilgpt2().revision
