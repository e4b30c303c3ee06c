import json

import numpy as np
import pytest
import torch
from language_models import distilgpt2, save_huggingface

from treeprobe.graphs import InputError
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.vocabulary import Lexicon, read_lexicon
from treeprobe.models.language.word_model import WordModel
from treeprobe.tasks.language import load_model

CONTEXTS = ["It seemed odd to him that ", "It seemed odd to her that", "Since all morning she was cleaning", "It", ""]
NAMES = ["John", "Ann", "Anna", "Annie", "Henrietta", "Henry", "Mary Ann"]
LLAMA = {"intermediate_size": 16, "num_key_value_heads": 2}


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return save_huggingface(tmp_path_factory.mktemp("gpt2"))


def read_whole(model, context, name):
    """The raw and the corrected score, from one pass over the whole text and no kept state."""
    before, tokens = (
        [0, *model.tokenizer.encode(text)] for text in (context.strip(), f"{context.strip()} {name}".strip())
    )
    with torch.no_grad():
        following = model.model(torch.tensor([tokens])).logits[0].log_softmax(1)
    raw = sum(following[place - 1, tokens[place]] for place in range(len(before), len(tokens)))
    starts = [token for piece, token in model.tokenizer.get_vocab().items() if piece[0] in "\u0120\u2581"]
    opening = [0, *starts] if tokens[len(before)] in starts else sorted(set(range(500)) - set(starts))
    return raw, raw + following[-1, [0, *starts]].logsumexp(0) - following[len(before) - 1, opening].logsumexp(0)


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "sizes"), [("GPT2", {}), ("Llama", LLAMA)])
def test_branching_from_a_context_equals_reading_each_text_whole(architecture, sizes, tmp_path):
    model = load_model(save_huggingface(tmp_path, architecture, **sizes))
    assert model.widest_pack == 64
    assert {1, 2, 3} <= set(map(model.pieces, NAMES))
    expected = np.array([[read_whole(model, context, name) for name in NAMES] for context in CONTEXTS])
    for model.pack_size, model.widest_pack in [(256, 64), (3, 64), (256, 0)]:
        assert model.score_words(CONTEXTS, NAMES).raw == pytest.approx(expected[..., 0], abs=1e-4)
        scores = model.score_words(CONTEXTS, NAMES, corrected=True)
        assert np.stack([scores.raw, scores.corrected], -1) == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_a_state_that_cannot_be_shared_is_not_used(gpt2, monkeypatch):
    import transformers

    def without_positions(self, *arguments, position_ids=None, **options):
        return forward(self, *arguments, **options)

    forward = transformers.GPT2Model.forward
    monkeypatch.setattr(transformers.GPT2Model, "forward", without_positions)
    assert load_model(gpt2).widest_pack == 0


@pytest.mark.slow
def test_a_sentence_is_the_sum_of_its_words(gpt2):
    model = load_model(gpt2)
    short, long, same = model.score_sentences(["It seemed", "It seemed odd", "It seemed odd "])
    assert long - short == pytest.approx(model.score_words(["It seemed"], ["odd"]).raw[0, 0], abs=1e-4)
    assert long == same


@pytest.mark.slow
def test_distilgpt2_gives_the_reference_log_probabilities():
    reference = [
        ("Since all winter she was mending nets while", "Kathryn", -13.3603, -13.4029),
        ("Since all winter while she was mending nets", "Kathryn", -16.9173, -16.7714),
        ("It sounded unfair to him that ", "John", -7.1934, -7.2095),
        ("It sounded unfair to him that", "Imogen", -15.2318, -15.2963),
    ]
    contexts, names, raw, corrected = zip(*reference)
    scores = distilgpt2().score_words(contexts, names, corrected=True)
    assert scores.raw.diagonal() == pytest.approx(raw, abs=0.001)
    assert scores.corrected.diagonal() == pytest.approx(corrected, abs=0.001)
    assert distilgpt2().pieces("Imogen") == 2


@pytest.mark.slow
def test_a_model_that_reads_both_ways_is_refused(tmp_path):
    with pytest.raises(InputError, match="reads in both directions"):
        load_model(save_huggingface(tmp_path, "Bert", intermediate_size=16))


@pytest.mark.slow
def test_neither_a_model_s_own_code_nor_its_pickle_is_run(tmp_path):
    folder = save_huggingface(tmp_path)
    weights = load_model(folder).model.state_dict()
    config = json.loads((folder / "config.json").read_text())
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(InputError, match="cannot be opened"):
        load_model(folder)
    assert not (folder / "ran").exists()

    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").unlink()
    torch.save(weights, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        load_model(folder)


@pytest.mark.slow
def test_a_model_with_missing_weights_is_refused(tmp_path):
    config = save_huggingface(tmp_path) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"n_layer": 3}))
    with pytest.raises(InputError, match="has no weights for"):
        load_model(tmp_path)


@pytest.mark.slow
def test_a_text_that_the_model_cannot_hold_is_refused(gpt2):
    with pytest.raises(InputError, match="the model reads 64"):
        load_model(gpt2).score_words(["It seemed " * 40], ["John"])


@pytest.mark.parametrize("adaptive", [False, True])
def test_an_lstm_s_batched_scores_equal_reading_word_by_word(adaptive):
    known = dict.fromkeys(" ".join(CONTEXTS + NAMES).replace("odd", "").split())
    lexicon = Lexicon(["<eos>", "<unk>", *(f"w{number}" for number in range(1600)), *known])
    lstm = WordLSTM(len(lexicon), 6, 8, 2, dropout=0.5, adaptive=adaptive)
    assert isinstance(lstm.decoder, torch.nn.Linear) != adaptive
    model = WordModel(lstm, lexicon)

    @torch.no_grad()
    def slowly(context, name):
        tokens, state, steps = [0, *(lexicon.ids.get(word, 1) for word in f"{context} {name}".split())], None, []
        for token, target in zip(tokens, tokens[1:]):  # noqa: RUF007
            output, state = lstm.read(torch.tensor([[token]]), state)
            (following,) = lstm.distribution(output[0])
            assert following.exp().sum() == pytest.approx(1, abs=1e-5)
            steps.append(float(following[target]))
        return sum(steps[-len(name.split()) :])

    expected = [[slowly(context, name) for name in NAMES] for context in CONTEXTS]
    scores = model.score_words(CONTEXTS, NAMES, corrected=True)
    assert scores.raw == pytest.approx(np.array(expected), abs=1e-5)
    assert scores.corrected is None
    assert model.score_sentences(["It seemed odd"])[0] == pytest.approx(slowly("", "It seemed odd"), abs=1e-5)
    assert model.unknown_words(CONTEXTS[0]) == ["odd"]
    for word in ("Imogen", "<unk>", "Mary Imogen"):
        with pytest.raises(InputError, match="does not know"):
            model.score_words(CONTEXTS, [word])


@pytest.mark.parametrize("start_token", [None, "none"])
def test_an_lstm_scores_a_word_as_it_scores_that_region(start_token):
    lexicon = Lexicon(["<eos>", "<unk>", "It", "was", "Mr.", "etc.", "etc", ".", ",", "'s", "Ann", "Mary"])
    model = WordModel(WordLSTM(len(lexicon), 5, 6, 2), lexicon, start_token)
    contexts = ["was Mr.", "It was", "It", "It was etc.", "It odd", "It was ", "Ann, Mary was", "It strange"]
    words = ["Mary Ann", "Ann", ",", "'s", "etc.", "Mr.", "Ann"]
    texts = [(context, word) for context in contexts for word in words]
    expected = np.array(model.score_regions(texts, attach=True))[:, 1].reshape(len(contexts), -1)
    for model.pack_size in (4096, 2):
        assert model.score_words(contexts, words).raw == pytest.approx(expected, abs=1e-5)
    assert model.score_words([], words).raw.shape == (0, 7)
    assert model.score_words(contexts, []).raw.shape == (8, 0)


def test_a_score_that_is_not_finite_names_its_text():
    model = WordModel(WordLSTM(4, 3, 3, 1), Lexicon(["<eos>", "<unk>", "good", "bad"]))
    model.model.encoder.weight.data[3] = torch.nan
    with pytest.raises(InputError, match="gives nan, not a finite number, for 'good' after 'good bad' and 1 more"):
        model.score_words(["good", "good bad"], ["good", "bad"])
    with pytest.raises(InputError, match="gives nan, not a finite number, for 'bad good';"):
        model.score_sentences(["good good", "bad good"])


@pytest.mark.slow
def test_a_weight_that_is_nan_is_named(gpt2, tmp_path):
    opened = load_model(gpt2)
    opened.model.transformer.ln_f.weight.data[0] = torch.nan
    for part in (opened.model, opened.tokenizer):
        part.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"not a finite number, in transformer\.ln_f\.weight"):
        load_model(tmp_path)


def test_text_is_split_as_the_vocabulary_s_corpus_was():
    text = "Mr. Li's full-time, part-paid job isn't in the U.S."
    assert (
        " ".join(Lexicon(["<eos>", "<unk>"]).split(text))
        == "Mr . Li 's full - time , part - paid job is n't in the U . S ."
    )
    hyphenated = Lexicon(["<eos>", "<unk>", "well-known", "Mr.", "No."])
    assert " ".join(hyphenated.split(text)).startswith("Mr. Li 's full-time , part-paid job is n't in")
    assert hyphenated.split("Say Mr.") == ["Say", "Mr."]
    assert hyphenated.split("Say No.") == ["Say", "No", "."]


def test_gulordava_s_words_keep_their_numbers(data):
    lexicon = read_lexicon(data / "gulordava/vocab.txt")
    assert (len(lexicon), lexicon.end, lexicon.unknown) == (50_001, 19, 62)


@pytest.fixture(params=["words", "decomposed words", pytest.param("pieces", marks=pytest.mark.slow)])
def any_model(request):
    if request.param == "pieces":
        return load_model(request.getfixturevalue("gpt2"))
    name = "Zo\xeb" if request.param == "words" else "Zoe\u0308"
    return WordModel(WordLSTM(7, 4, 4, 1), Lexicon(["<eos>", "<unk>", "It", "was", name, "Ann", '"']))


def test_one_string_is_one_text(any_model):
    assert any_model.score_sentences("It was Ann").tolist() == any_model.score_sentences(["It was Ann"]).tolist()
    assert (
        any_model.score_words("It was", "Ann").raw.tolist() == any_model.score_words(["It was"], ["Ann"]).raw.tolist()
    )


def test_an_accent_scores_the_same_however_it_was_typed(any_model):
    first, second = any_model.score_sentences(["It was Zo\xeb", "It was Zoe\u0308"])
    assert first == second
    if isinstance(any_model, WordModel):  # the small tokenizer lacks the letter
        scores = any_model.score_words("It was", ["Zo\xeb", "Zoe\u0308", "Ann"]).raw[0]
        assert scores[0] == scores[1] != scores[2]


def test_a_curly_quote_that_changes_a_score_is_flagged(any_model):
    with pytest.warns(UserWarning, match="'It was “' has a curly quote"):
        any_model.score_words(["It", "It was “"], "Ann")
    with pytest.warns(UserWarning, match="curly quote"):
        any_model.score_sentences("“It was Ann”")


@pytest.mark.slow
def test_a_hub_model_without_safetensors_is_refused_before_transformers_can_ask_for_them(gpt2, monkeypatch):
    import transformers

    files, asked = ["pytorch_model.bin"], []
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)
    opened = transformers.AutoModelForCausalLM.from_pretrained(gpt2, output_loading_info=True)
    monkeypatch.setattr("huggingface_hub.file_exists", lambda _, file, **__: file in files)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lambda *_, **__: tokenizer)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", lambda n, **_: asked.append(n) or opened)
    with pytest.raises(InputError, match=r"^nobody/model: has no safetensors weights"):
        load_model("nobody/model")
    assert asked == []
    files.append("model.safetensors.index.json")
    load_model("nobody/model")
    assert asked == ["nobody/model"]
