from dataclasses import replace

import pytest

from treeprobe.graphs import Passage, read_treebank
from treeprobe.tasks.agreement import extract_items
from treeprobe.tasks.parsing import AGREEMENT, Options, Parsed, Selection, parse_passages
from treeprobe.tasks.parsing.selection import could_agree


def given(text):
    return Passage.from_words(tuple(text.split()))


def reasons(outcomes):
    return [None if isinstance(outcome, Parsed) else outcome.reason for outcome in outcomes]


def spy(monkeypatch, parser, method):
    seen, real = [], getattr(parser, method)
    monkeypatch.setattr(parser, method, lambda batch: seen.extend(batch) or real(batch))
    return seen


def test_a_line_is_split_unless_it_is_one_sentence(parser):
    passage = Passage("The goat sees the key. The keys like the table.", line=4, start=100)
    first, second = parse_passages(parser, [passage])
    assert (second.line, second.spans[0], second.sentence.id) == (4, (123, 126), "4:123")
    assert second.text == "The keys like the table."
    (whole,) = parse_passages(parser, [replace(passage, one_sentence=True)])
    assert (whole.sentence.words, whole.spans) == (
        first.sentence.words + second.sentence.words,
        first.spans + second.spans,
    )


def test_each_sentence_gives_a_result_or_a_skip(parser):
    passages = [
        given("The goat sees the key ."),
        given("a " * 5000),
        given("the goats near " * 40),
        Passage("goat " * 5000, one_sentence=True),
        Passage("\x80"),
        given("The -RRB) sees"),
        given("( -LRB- ) # _"),
        given("goat"),
    ]
    assert reasons(parse_passages(parser, passages)) == [
        None,
        "over 500 words",
        None,
        "over 20,000 characters",
        "no words",
        "a word cannot be written in brackets",
        None,
        None,
    ]


def test_a_sentence_on_which_stanza_is_stuck_costs_only_itself(parser, monkeypatch):
    model = parser._pipeline.processors["constituency"]._model
    predict = model.predict

    def stuck_on_four_words(states):
        scores, moves, chosen = predict(states)
        return scores, [None if state.sentence_length == 4 else move for state, move in zip(states, moves)], chosen

    monkeypatch.setattr(model, "predict", stuck_on_four_words)
    texts = ["The goat sees the key .", "The goat sees .", "The keys near the goat like the key ."]
    outcomes = list(parse_passages(parser, map(given, texts)))
    assert reasons(outcomes) == [None, "the parser could not finish", None]
    assert [outcome.text for outcome in outcomes] == texts


def test_each_test_of_a_selection_spares_the_later_steps(parser, monkeypatch):
    split, tagged, attached = (spy(monkeypatch, parser, method) for method in ("split", "tag", "attach"))
    select = Selection(
        "goats",
        text=lambda text: "goat" in text,
        words=lambda words: "goat" in words,
        tags=lambda sentence: "VBZ" in sentence.xpos,
    )
    texts = ["The key sees the table.", "The goats like the key. The goat liked the key. The goat sees the key."]
    outcomes = parse_passages(parser, map(Passage, texts), Options(select))
    assert reasons(outcomes) == ["passage not selected", "not selected", "not selected", None]
    assert (len(split), len(tagged), len(attached)) == (1, 2, 1)


def test_agreement_needs_a_present_verb_after_a_noun_of_its_number(parser):
    texts = ["The goat sees the keys .", "The goat liked the keys .", "The goat will not see the key ."]
    assert reasons(parse_passages(parser, map(given, texts), Options(AGREEMENT))) == [None, *["not selected"] * 2]
    tagged = parser.parse([texts[0].split()])[0]
    assert not could_agree(replace(tagged, xpos=("DT", "NN", "VBP", "DT", "NNS", ".")))


@pytest.mark.parametrize("name", ["gum/dev", "french/test"])
def test_the_agreement_selection_loses_no_item(data, name):
    sentences = list(read_treebank(data / f"{name}.conllu.xz"))
    chosen = list(filter(could_agree, sentences))
    assert len(chosen) < 0.75 * len(sentences)
    assert list(extract_items(chosen)) == list(extract_items(sentences)) != []


def test_the_parsers_see_the_same_whatever_the_verbs_number(parser, monkeypatch):
    attached = spy(monkeypatch, parser, "attach")
    texts = [f"The key near the goats {verb} the table ." for verb in ("sees", "see", "liked")]
    singular, plural, past = (
        each.sentence for each in parse_passages(parser, map(given, texts), Options(neutral=True))
    )
    assert attached[0] == attached[1]
    assert (attached[0].words[5], attached[0].xpos[5], "Number" in attached[0].features[5]) == ("see", "VBD", False)
    assert attached[2].words == past.words
    assert (singular.words[5], singular.xpos[5], plural.xpos[5]) == ("sees", "VBZ", "VBP")
    (item,) = extract_items([singular])
    assert (item.label, item.subject, item.attractors) == ("singular", 1, 1)


def test_a_tag_that_follows_the_verbs_number_does_not_reach_the_parsers(parser, monkeypatch):
    tag = parser.tag

    def telltale(sentences):
        return [replace(s, xpos=("PDT", *s.xpos[1:])) if "sees" in s.words else s for s in tag(sentences)]

    monkeypatch.setattr(parser, "tag", telltale)
    attached = spy(monkeypatch, parser, "attach")
    (outcome,) = parse_passages(parser, [given("The key sees the table .")], Options(neutral=True))
    assert (outcome.sentence.xpos[0], attached[0].xpos[0]) == ("PDT", "DT")
