import pytest
from hypothesis import given, settings
from strategies import mutations

from treeprobe.graphs import InputError
from treeprobe.tasks.agreement import generate_items, generation, load_grammar

OWN = """# Relative clauses.
S -> NP_s:nsubj Verb_s* '.':punct | NP_p:nsubj Verb_p* '.':punct
NP_s -> the:det Noun_s* [3] | the:det Noun_s* RC:acl [1]
NP_p -> the:det Noun_p* [3]
      | the:det Noun_p* RC:acl [1]
RC -> that:obj NP_s:nsubj Verb_s* | that:obj NP_p:nsubj Verb_p*
Noun_s -> otter | "Martian"
Noun_p -> otters | "Martians"   # quoted, being capitalised
Verb_s -> sees
Verb_p -> see
"""


def grammar(tmp_path, text):
    (tmp_path / "own.txt").write_text(text)
    return load_grammar(tmp_path / "own.txt")


@pytest.mark.parametrize("name", ["test", "augmentation"])
def test_items_are_balanced_distinct_and_right(name):
    items = generate_items(load_grammar(name), 301, seed=4)
    assert (sum(item.plural for item in items), len({item.masked_words() for item in items})) == (150, 301)
    nouns = {rule.symbols[0].name: n == "p" for n in "sp" for rule in load_grammar(name).rules[f"Noun_{n}"]}
    objects = set()
    for item in items:
        words, heads = item.sentence.words, item.sentence.dependencies.heads
        first, *between = [place for place in range(item.verb) if words[place] in nouns]
        assert (item.subject, heads[first], heads[item.verb]) == (first, item.verb, -1)
        assert item.plural == nouns[words[first]] != words[item.verb].endswith("s")
        assert item.attractors == sum(nouns[words[place]] != item.plural for place in between)
        assert set(item.sentence.constituency.labels) <= {"S", "DetP", "NP", "VP", "PP"}
        objects.add((item.plural, nouns[next(word for word in words[item.verb :] if word in nouns)]))
    assert len(objects) == 4


def test_the_settings_differ_in_adjectives_and_the_verbs_are_spelled_right():
    lengths = [
        sum(len(i.sentence.words) for i in generate_items(load_grammar(n), 100)) for n in ("test", "augmentation")
    ]
    assert lengths[1] > 1.3 * lengths[0]
    assert {"carries", "pleases", "buys"} <= {rule.symbols[0].name for rule in load_grammar("test").rules["Verb_s"]}


def test_a_seed_fixes_the_items_and_excluded_ones_never_return():
    first = generate_items(load_grammar("test"), 300, seed=1)
    assert (
        first == generate_items(load_grammar("test"), 300, seed=1) != generate_items(load_grammar("test"), 300, seed=2)
    )
    second = generate_items(load_grammar("test"), 300, seed=1, exclude=first)
    assert not {item.masked_words() for item in first} & {item.masked_words() for item in second}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_grammar_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "S -> Noun_s:nsubj Verb_s*\nNoun_s -> otter | émeu\nVerb_s -> swims\n"
    (tmp_path / "clean").write_text(text, "utf-8")
    (tmp_path / "typed").write_bytes(f"# Mine\n\n{text}".replace(" ", "\t").replace("\n", " \r\n").encode(encoding))
    assert load_grammar(tmp_path / "typed").rules == load_grammar(tmp_path / "clean").rules


def test_a_users_grammar_asks_about_the_main_verb(tmp_path):
    items = generate_items(grammar(tmp_path, OWN), 40)
    assert all((item.subject, item.verb) == (1, len(item.sentence.words) - 2) for item in items)
    assert max(item.attractors for item in items) >= 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> a\nnonsense", ":2: is not a rule"),
        ("S -> Nuon_s\nNoun_s -> cat", r":1: 'Nuon_s' has no rule \(did you mean Noun_s"),
        ("S -> a b", ":1: 'a b' has 0 heads"),
        ("S -> a [0,5] | b [1]", ":1: the weight '0,5'"),
        ("S -> a [1] | b", ":1: only some"),
        ("S -> a X*\nX -> X* b", ":2: X never ends"),
        ("", "has no rules"),
        ("S -> a b*", "needs a Verb_s"),
        ("S -> S* S S [9] | a [0.0001]", "too long"),
        (
            "S -> N_s:nsubj V_s* | N_p:nsubj V_p*\nN_s -> a\nN_p -> b\nV_s -> c\nV_p -> d",
            "only 1 singular and 1 plural",
        ),
    ],
)
def test_a_grammar_that_cannot_serve_says_why(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(generation, "_PATIENCE", 3000)
    with pytest.raises(InputError, match=message):
        generate_items(grammar(tmp_path, text), 4)


@settings(max_examples=150)
@given(mutations(OWN.encode()))
def test_a_damaged_grammar_gives_items_or_a_located_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    path.write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(generation, "_PATIENCE", 1000)
        try:
            outcome = len(generate_items(load_grammar(path), 2)) == 2
        except InputError as error:
            outcome = str(error).startswith(f"{path}:")
    assert outcome


def test_curly_quotes_in_a_grammar_act_as_straight_ones(inputs, tmp_path):
    text = (inputs / "reported/curly.grammar").read_text("utf-8")
    (tmp_path / "a").write_text(text.replace("\u201c", '"').replace("\u201d", '"'))
    assert load_grammar(inputs / "reported/curly.grammar").rules == load_grammar(tmp_path / "a").rules
    (tmp_path / "a").write_text("S -> \u2018O\u2019Neill\u2019 | \u201cZoe\u0308 Li\u201d | \u201c | \u201d", "utf-8")
    words = [each.symbols[0].name for each in load_grammar(tmp_path / "a").rules["S"]]
    assert words == ["O\u2019Neill", "Zo\xeb Li", "\u201c", "\u201d"]
    (tmp_path / "a").write_text("S -> \u201cMars", "utf-8")
    with pytest.raises(InputError, match=r"a:1: .* without its partner"):
        load_grammar(tmp_path / "a")
