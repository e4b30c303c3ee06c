import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import CCommand, Constituency, InputError, read_treebank

ATE = "(S (NP John) (VP ate))"
THAT = f"(SBAR that {ATE})"

# Each tree, and whether its pronoun commands John under the strict and the extended relation.
CASES = {
    "subject": (f"(S (NP he) (VP waited (SBAR while {ATE})) .)", True, True),
    "subject, of an object": ("(S (NP he) (VP saw (NP John)))", True, True),
    "subject, of a possessor": ("(S (NP he) (VP saw (NP (NP John 's) aunt)))", True, True),
    "object": (f"(S (NP we) (VP told (NP him) {THAT}))", True, True),
    "object, of an adjunct of the sentence": (f"(S (NP we) (VP saw (NP him)) , (SBAR while {ATE}))", False, False),
    "possessive": (f"(S (NP his aunt) (VP said {THAT}))", False, False),
    "possessive, in its own phrase": ("(S (NP his picture (PP of (NP John))) (VP fell))", True, True),
    "fronted clause": ("(S (SBAR while (S (NP he) (VP waited))) , (NP John) (VP ate))", False, False),
    "fronted phrase": ("(S (PP near (NP him)) , (NP John) (VP ate))", False, False),
    "embedded name": (f"(S (NP he) (VP said (SBAR that (S (NP we) (VP knew {THAT})))))", True, True),
    "embedded pronoun": (f"(S (NP (NP the aunt) (SBAR whom (S (NP he) (VP met)))) (VP said {THAT}))", False, False),
    "sentential subject": ("(S (SBAR that (S (NP he) (VP left))) (VP upset (NP John)))", False, False),
    "conjunct, of its fellow": ("(S (NP (NP he) and (NP John)) (VP ate))", True, True),
    "conjunct, of the predicate": (f"(S (NP (NP he) and (NP Mary)) (VP said {THAT}))", False, False),
    "coordinated clauses": (f"(S (S (NP he) (VP left)) and {ATE})", False, False),
    "coordinated predicates": ("(S (NP he) (VP (VP left) and (VP saw (NP John))))", True, True),
    "experiment 1, Principle C": (
        f"(SBAR because (S (NP last year) (NP he) (VP was (VP resting (SBAR while {ATE})))))", True, True,
    ),
    "experiment 1, licit": (
        "(SBAR because (S (NP last year) (SBAR while (S (NP he) (VP was (VP resting)))) (NP John) (VP ate)))",
        False, False,
    ),
    "experiment 2, Principle C": (f"(S (NP it) (VP seemed (ADJP odd (PP to (NP him))) {THAT}))", False, True),
    "experiment 2, licit": (f"(S (NP it) (VP seemed (ADJP odd (PP to (NP his aunt))) {THAT}))", False, False),
    "experiencer of the verb": (f"(S (NP it) (VP seemed (PP to (NP him)) {THAT}))", False, True),
    "experiencer after an adverb": (f"(S (NP it) (VP seemed (PP only to (NP him)) {THAT}))", False, True),
    "experiencer in a small clause": (
        f"(S (NP it) (VP seemed (S (NP-SBJ (-NONE- *)) (ADJP-PRD odd (PP to (NP him)))) {THAT}))", False, True,
    ),
    "experiencer, beyond its VP": (f"(S (NP it) (VP seemed (PP to (NP him))) , (SBAR as {ATE}))", False, False),
    "fronted experiencer": (f"(S (PP to (NP him)) , (NP it) (VP seemed {THAT}))", False, False),
    "fronted experiencer, embedded": (
        "(S (NP we) (VP said (SBAR that (S (PP to (NP him)) (NP John) (VP mattered)))))", False, False,
    ),
    "to in a noun phrase": (f"(S (NP we) (VP sent (NP (NP a gift) (PP to (NP him))) (SBAR as {ATE})))", False, False),
    "coordinated experiencer": (
        f"(S (NP it) (VP seemed (PP to (NP (NP him) and (NP Mary))) {THAT}))", False, False,
    ),
    "another preposition": (f"(S (NP we) (VP agreed (PP with (NP him)) {THAT}))", False, False),
    "unary chain": ("(S (NP (NP (NP he))) (VP saw (NP (NP John))))", True, True),
    "punctuation makes no branch": ("(S (NP `` (NP he) '') (VP saw (NP John)))", True, True),
    "a trace makes no branch": ("(S (NP-SBJ (NP he) (SBAR (-NONE- *ICH*-1))) (VP saw (NP John)))", True, True),
    "a trace hides no branch": (
        "(S (SBAR (-NONE- 0) (S (NP-SBJ-1 he) (VP left (NP (-NONE- *-1))))) (NP John) (VP ate))", False, False,
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_command(case, tmp_path):
    tree, *expected = CASES[case]
    (tmp_path / "a").write_text(re.sub(r"(?<!-NONE-) ([^ ()]+)", r" (X \1)", tree))
    (sentence,) = read_treebank(trees=tmp_path / "a")
    (pronoun,) = (place for place, word in enumerate(sentence.words) if word in ("he", "him", "his"))
    relations = (CCommand(sentence.words, sentence.constituency, kind) for kind in ("strict", "extended"))
    assert [sentence.words.index("John") in relation.commanded(pronoun) for relation in relations] == expected


@given(
    st.lists(st.recursive(st.sampled_from("aa,"), lambda inner: st.lists(inner, min_size=1, max_size=3)), min_size=1)
)
def test_strict_command_is_the_smallest_span_with_another_word(nested):
    words, phrases, spans = [], [], []

    def add(node):
        start = len(words)
        if isinstance(node, str):
            words.append(node)
            return start
        phrases.append(("X", list(map(add, node))))
        spans.append({place for place in range(start, len(words)) if words[place] != ","})
        return ~(len(phrases) - 1)

    add(nested)
    relation = CCommand(words, Constituency.from_phrases(len(words), phrases), "strict")
    for place in range(len(words)):
        assert relation.commanded(place) == min((span for span in spans if {place} < span), key=len, default=set()) - {
            place
        }


def test_an_unknown_relation_is_refused():
    with pytest.raises(InputError, match="did you mean 'strict'"):
        CCommand(["a"], Constituency((-1,), ()), "strikt")
