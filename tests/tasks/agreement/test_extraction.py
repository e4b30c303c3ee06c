import lzma
import re
from collections import Counter
from pathlib import Path

import pytest

from treeprobe.graphs import InputError, read_treebank
from treeprobe.tasks.agreement import extract, extract_items, read_items

FINITE = "Mood=Ind|Tense=Pres|VerbForm=Fin"


def outcome(tmp_path, *, words=None, tree=None, **options):
    """Items and skips from ``form/UPOS/XPOS/FEATS/head/relation`` words (";" ends a sentence), or from a tree."""
    path, skipped = tmp_path / "file", Counter()
    if words:
        lines = []
        for sentence in words.split(";"):
            rows = [word.split("/") for word in sentence.split()]
            lines += ["\t".join([str(n), row[0], "_", *row[1:], "_", "_"]) for n, row in enumerate(rows, 1)] + [""]
        path.write_text("\n".join(lines))
    else:
        path.write_text(tree)
    return list(extract_items(read_treebank(words and path, tree and path), skipped, **options)), dict(skipped)


def clause(noun, verb, form="v"):
    """A noun and its verb, with these features."""
    return f"n/NOUN/_/{noun}/2/nsubj {form}/VERB/_/{verb}/0/root"


def labels(tmp_path, words, **options):
    items, skipped = outcome(tmp_path, words=words, **options)
    return [item.label for item in items], skipped


@pytest.mark.parametrize("source", ["conllu", "trees"])
def test_either_parse_alone_gives_the_items(inputs, source):
    path = inputs / {"conllu": "plain.conllu", "trees": "plain.mrg"}[source]
    found = [
        (item.id, item.subject, item.verb, item.label, item.attractors, item.only_attractors)
        for item in extract_items(read_treebank(**{source: path}))
    ]
    assert found == [("plain/1/3", 1, 2, "singular", 0, True), ("plain/2/6", 1, 5, "plural", 1, True)]


@pytest.mark.parametrize(("name", "verb", "label"), [("mwt.conllu", 2, "singular"), ("conllx.conll", 5, "plural")])
def test_an_auxiliary_agrees_and_penn_tags_are_enough(inputs, name, verb, label):
    assert [(item.verb, item.label) for item in extract_items(read_treebank(inputs / name))] == [(verb, label)]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("runs/_/VBZ/_/0/root", "no subject"),
        ("it/_/PRP/_/2/nsubj runs/_/VBZ/_/0/root", "subject is not a common noun"),
        ("Ann/_/NNP/_/2/nsubj runs/_/VBZ/_/0/root", "subject is not a common noun"),
        ("is/_/VBZ/_/0/root hay/_/NN/_/1/nsubj", "subject follows the verb"),
        ("cats/_/NNS/_/3/nsubj dogs/_/NNS/_/1/conj run/_/VBP/_/0/root", "subject is coordinated"),
        ("staff/_/NN/_/2/nsubj run/_/VBP/_/0/root", "subject and verb differ in number"),
        ("kat/NOUN/_/_/2/nsubj er/VERB/_/Person=3|Tense=Pres|VerbForm=Fin/0/root", "number is not marked"),
        ("cats/_/NNS/_/2/nsubj ran/_/VBD/_/0/root", "tense is not chosen"),
        ("cats/NOUN/NNS/Number=Plur/3/nsubj can/AUX/MD/_/3/aux run/VERB/VB/_/0/root", "number is not marked"),
        (
            "cats/_/NNS/_/2/nsubj running/_/VBG/_/0/root purr/_/VBP/_/2/conj",
            "verb is a conjunct without its own subject",
        ),
        ("running/_/VBG/_/2/csubj helps/_/VBZ/_/0/root", "subject is a clause"),
        ("which/_/WDT/_/2/dep helps/_/VBZ/_/0/root", "subject is not a common noun"),
        ("il/_/_/_/2/expl:subj pleut/_/VBZ/_/0/root", "subject is not a common noun"),
        ("cats/_/NNS/_/2/_ run/_/VBP/_/0/_", "no labelled parse to find the subject in"),
        (
            "n/NOUN/_/Number=Sing/2/nsubj var/ADJ/_/_/0/root mu/AUX/_/Number=Sing|Person=3/2/aux:q",
            "verb is a question particle",
        ),
        (clause("Number=Dual", "Number=Dual|Person=3"), "number is dual"),
        (clause("Number=Dual", "Number=Plur|Person=3"), "number is dual"),
        (clause("Number=Pauc", "Number=Plur|Person=3"), "number is neither singular nor plural"),
        (clause("Number=Plur", "Number=Plur,Sing|Person=3"), "number is not marked"),
        (clause("Number=Plur", "Number=Plur|Person=1"), "verb is not in the third person"),
        (clause("Case=Par|Number=Sing", "Number=Sing|Person=3"), "subject's case does not control the verb"),
        (clause("Case=Erg|Number=Sing", "Number=Sing|Person=3"), "subject's case does not control the verb"),
        (
            clause("Case=Erg|Number=Sing", "Number[abs]=Sing|Number[erg]=Plur|Person[erg]=3"),
            "subject and verb differ in number",
        ),
        (
            clause("Number=Sing", "Mood=Sub|Number=Sing|VerbForm=Fin").replace("VERB/_", "VERB/VB"),
            "number is not marked",
        ),
    ],
)
def test_each_skip_is_counted_under_its_reason(tmp_path, words, reason):
    assert outcome(tmp_path, words=words) == ([], {reason: 1})


@pytest.mark.parametrize(
    ("name", "items", "skipped"),
    [
        ("unmarked_plural", [(0, 1, "plural"), (0, 1, "singular")], {}),
        ("outer_subject", [(1, 2, "plural")], {}),
        ("nsubj_subtype", [(0, 1, "plural")], {}),
        ("oblique_subject", [], {"subject's case does not control the verb": 1}),
        ("no_verbform", [(0, 2, "singular"), (0, 1, "plural")], {}),
    ],
)
def test_the_reported_treebanks_give_their_items(inputs, name, items, skipped):
    reasons = Counter()
    found = extract_items(read_treebank(inputs / f"reported/{name}.conllu"), reasons)
    assert ([(item.subject, item.verb, item.label) for item in found], reasons) == (items, skipped)


@pytest.mark.parametrize(
    ("noun", "verb", "label"),
    [
        ("Case=Nom|Number=Plur", "Aspect=Imp|Mood=Ind|Number=Plur|Person=3", "plural"),  # Arabic, without a tense
        ("Number=Plur", "Number=Plur|Person=1,2,3|VerbForm=Part", "plural"),  # Hebrew
        ("Case=Erg|Number=Plur", "Number[abs]=Sing|Number[erg]=Plur|Person[abs]=1|Person[erg]=3", "plural"),  # Basque
        ("Case=Abs|Number=Sing", "Number[abs]=Sing|Number[erg]=Plur|Person[abs]=3|Person[erg]=1", "singular"),
        ("Case=Erg|Number=Sing", "Number[obj]=Plur|Number[subj]=Sing|Person[subj]=3", "singular"),  # Georgian
        ("Case=Acc,Nom|Number=Plur", f"Number=Plur|Person=3|{FINITE}", "plural"),  # Romanian
        ("Number=Sing", f"Number=Sing|{FINITE}", "singular"),  # Dutch, without a person
        ("Number=Ptan", f"Number=Plur|Person=3|{FINITE}", "plural"),
    ],
)
def test_each_way_of_marking_agreement_gives_an_item(tmp_path, noun, verb, label):
    assert labels(tmp_path, clause(noun, verb)) == ([label], {})


def test_a_participle_with_an_auxiliary_is_not_the_finite_verb(tmp_path):
    words = (
        "laRke/NOUN/NN/Case=Nom|Number=Plur/2/nsubj khelte/VERB/VM/Number=Plur|Person=3|VerbForm=Part/0/root "
        "hain/AUX/VAUX/Number=Plur|Person=3|Tense=Pres/2/aux"
    )
    items, skipped = outcome(tmp_path, words=words)
    assert ([item.verb for item in items], skipped) == ([2], {})


BARE_PLURAL, BARE_SINGULAR = clause("Number=Plur", FINITE), clause("Number=Sing", FINITE, "w")
MARKED_PLURAL, MARKED_SINGULAR = (clause(f"Number={n}", f"Number={n}|{FINITE}") for n in ("Plur", "Sing"))


@pytest.mark.parametrize(
    ("clauses", "found", "unmarked"),
    [
        ([BARE_PLURAL, BARE_SINGULAR], [], 2),  # verbs do not agree
        ([BARE_PLURAL, MARKED_PLURAL, MARKED_SINGULAR], ["plural", "singular"], 1),  # plural verbs are marked
        ([clause("Number=Plur", f"Connegative=Yes|{FINITE}"), MARKED_SINGULAR], ["singular"], 1),
    ],
)
def test_a_bare_verb_is_plural_only_where_the_treebank_marks_just_the_singular(tmp_path, clauses, found, unmarked):
    assert labels(tmp_path, ";".join(clauses)) == (found, {"number is not marked": unmarked})


def test_a_bare_form_that_takes_singular_subjects_is_no_plural(tmp_path):
    modals = [clause(f"Number={number}", FINITE, "can") for number in ("Sing", "Sing", "Plur")]
    words = ";".join([*modals, BARE_PLURAL, *[MARKED_SINGULAR] * 3])
    assert labels(tmp_path, words) == (["plural", *["singular"] * 3], {"number is not marked": 3})


@pytest.mark.parametrize(
    ("words", "pairs"),
    [
        (
            "plan/_/NN/_/7/nsubj:outer has/_/VBZ/_/7/aux been/_/VBN/_/7/cop that/_/IN/_/7/mark dogs/_/NNS/_/7/nsubj "
            "are/_/VBP/_/7/cop calm/_/JJ/_/0/root",
            [(0, 1), (4, 5)],
        ),
        ("fact/_/NN/_/4/nsubj:outer is/_/VBZ/_/4/cop dog/_/NN/_/4/nsubj barks/_/VBZ/_/0/root", [(0, 1), (2, 3)]),
        (
            "point/_/NN/_/3/nsubj:outer is/_/VBZ/_/3/cop what/_/WP/_/0/root roots/_/NNS/_/3/nsubj are/_/VBP/_/3/cop",
            [(0, 1), (3, 4)],
        ),
        (
            "view/_/NN/_/5/nsubj:outer is/_/VBZ/_/5/cop aims/_/NNS/_/5/nsubj:outer are/_/VBP/_/5/cop go/_/VB/_/0/root",
            [(0, 1), (2, 3)],
        ),
        ("dogs/_/NNS/_/3/nsubj:outer barking/_/VBG/_/3/advcl run/_/VBP/_/0/root", []),
    ],
)
def test_an_outer_subject_goes_with_its_own_copula(tmp_path, words, pairs):
    assert [(item.subject, item.verb) for item in outcome(tmp_path, words=words)[0]] == pairs


@pytest.mark.parametrize(
    ("options", "forms"),
    [
        ({}, ["Pres", "bare"]),
        ({"tenses": "present"}, ["Pres"]),
        ({"tenses": "Past, FUT"}, ["Past", "Fut"]),
        ({"tenses": ["unmarked", "past"]}, ["Past", "bare"]),
        ({"tenses": "all"}, ["Pres", "Past", "Fut", "Aor", "bare"]),
    ],
)
def test_the_tenses_can_be_chosen(tmp_path, options, forms):
    verbs = {tense: f"Number=Sing|Tense={tense}|VerbForm=Fin" for tense in ("Pres", "Past", "Fut", "Aor")}
    verbs["bare"] = "Number=Sing|VerbForm=Fin"
    words = ";".join(clause("Number=Sing", features, form) for form, features in verbs.items())
    items, skipped = outcome(tmp_path, words=words, **options)
    assert [item.sentence.words[1] for item in items] == forms
    assert Counter(skipped) == Counter({"tense is not chosen": 5 - len(forms)})


def test_of_english_past_tenses_only_was_and_were_show_a_number(tmp_path):
    words = ";".join(
        f"n/NOUN/{tag}/_/2/nsubj {verb}/VERB/VBD/Number={number}|Person=3|Tense=Past|VerbForm=Fin/0/root"
        for tag, verb, number in [("NN", "was", "Sing"), ("NNS", "were", "Plur"), ("NNS", "barked", "Plur")]
    )
    assert labels(tmp_path, words, tenses="past") == (["singular", "plural"], {"number is not marked": 1})


@pytest.mark.parametrize(("tenses", "message"), [("presnt", "presnt.*present"), ([], "no tense is chosen")])
def test_an_unknown_tense_is_refused_and_nothing_is_written(tmp_path, inputs, tenses, message):
    with pytest.raises(InputError, match=message):
        extract(tmp_path / "items", conllu=inputs / "plain.conllu", tenses=tenses)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_tenses_and_warns_of_items_that_cannot_test_agreement(command, inputs):
    def run(name, *options):
        done = command(
            "agreement", "extract", "--conllu", inputs / name, "--out", "a", "--overwrite", "--json", *options
        )
        return done.json["items"], " ".join(done.err.split())

    assert run("plain.conllu", "--tense", "past", "present") == (2, "")
    assert "no items in the chosen tenses" in run("plain.conllu", "--tense", "past")[1]
    assert "every item is plural" in run("reported/outer_subject.conllu")[1]


def test_without_penn_verbs_features_decide_even_where_a_plural_is_tagged_nn(tmp_path):
    words = (
        "Hunde/NOUN/NN/Number=Plur/4/nsubj Hof/NOUN/NN/Number=Sing/1/nmod Katzen/NOUN/NN/Number=Plur/2/nmod "
        "bellen/VERB/VVFIN/Number=Plur|Person=3|Tense=Pres|VerbForm=Fin/0/root"
    )
    (item,), _ = outcome(tmp_path, words=words)
    assert (item.label, item.attractors, item.only_attractors) == ("plural", 1, False)


@pytest.mark.parametrize(
    ("tree", "subjects"),
    [
        ("(S (NP-SBJ (NN rain)) (NP-TMP (DT this) (NN week)) (VP (VBZ falls)))", [0]),
        ("(S (NP (NP (NN cat) (POS 's)) (NNS paws)) (VP (VP (VBP tap)) (CC and) (VP (VBP slip))))", [2]),
        ("(S (NP (JJ red) (CC and) (JJ grey) (NNS cats)) (VP (VBP sit)))", [3]),
        ("(S (NP (NNS dogs) (CC and) (NNS cats)) (VP (VBP sit)))", []),
        ("(S (S-SBJ (VP (VBG eating) (NP (NN hay)))) (VP (VBZ helps)))", []),
    ],
)
def test_a_tree_gives_the_head_of_the_subject_phrase(tmp_path, tree, subjects):
    assert [item.subject for item in outcome(tmp_path, tree=tree)[0]] == subjects


def test_a_tree_gives_the_true_reason_for_a_verb_without_a_subject_noun(tmp_path):
    tree = "(S (S-SBJ (VP (VBG eating))) (VP (VP (VBZ helps)) (CC and) (VP (VBZ heals))))"
    reasons = {"subject is a clause": 1, "verb is a conjunct without its own subject": 1}
    assert outcome(tmp_path, tree=tree) == ([], reasons)


def test_ids_stay_distinct_when_sentence_ids_repeat(tmp_path, inputs):
    (tmp_path / "twice.conllu").write_text(((inputs / "comments.conllu").read_text() + "\n").replace("newdoc", "x") * 2)
    extract(tmp_path / "items", conllu=tmp_path / "twice.conllu")
    assert len({item.id for item in read_items(tmp_path / "items")}) == 4


@pytest.mark.parametrize(
    ("split", "count"),
    [
        pytest.param("craft/train", 7547, marks=pytest.mark.exhaustive),
        ("craft/dev", 1194),
        pytest.param("craft/test", 3591, marks=pytest.mark.exhaustive),
        ("gum/train", 1917),
        ("gum/dev", 327),
        ("gum/test", 318),
    ],
)
def test_public_treebanks_give_the_independently_found_counts(data, split, count):
    treebank = read_treebank(data / f"{split}.conllu.xz", data / f"{split}.ptb.xz")
    relations = [item.sentence.dependencies.relations[item.subject] for item in extract_items(treebank)]
    assert len(relations) - relations.count("nsubj:outer") == count  # the independent script knew no outer subjects


SINGULAR, PLURAL = "Number=Sing|Person=3", "Number=Plur|Person=3"


@pytest.mark.parametrize(("verb", "repeats", "agrees"), [(PLURAL, 3, True), (PLURAL, 2, False), (SINGULAR, 3, False)])
def test_an_accusative_subject_counts_where_plural_verbs_show_that_it_agrees(tmp_path, verb, repeats, agrees):
    clauses = [clause("Case=Acc|Number=Sing", SINGULAR), clause("Case=Nom|Number=Plur", PLURAL)]
    found = labels(tmp_path, ";".join(clauses + [clause("Case=Acc|Number=Plur", verb)] * repeats))
    refused = (["plural"], {"subject's case does not control the verb": 1 + repeats})
    assert found == ((["singular"] + ["plural"] * 4, {}) if agrees else refused)


def test_a_few_plural_verbs_among_many_singular_ones_do_not_make_accusatives_agree(tmp_path):
    accusatives = [clause("Case=Acc|Number=Plur", verb) for verb in [PLURAL] * 3 + [SINGULAR] * 4]
    found = labels(tmp_path, ";".join([clause("Case=Nom|Number=Plur", PLURAL), *accusatives]))
    assert found == (["plural"], {"subject's case does not control the verb": 7})


@pytest.mark.parametrize(
    ("gender", "agrees"), [("Gender=Masc|", True), ("Gender=Fem,Masc|", True), ("", True), ("Gender=Fem|", False)]
)
def test_a_verb_of_another_gender_than_its_subject_is_skipped(tmp_path, gender, agrees):
    found = labels(tmp_path, clause("Gender=Masc|Number=Sing", gender + SINGULAR))
    assert found == ((["singular"], {}) if agrees else ([], {"subject and verb differ in gender": 1}))


@pytest.mark.parametrize(("case", "clear"), [("Case=Nom|", False), ("Case=Gen|", True), ("", True)])
def test_a_compound_is_skipped_if_a_later_noun_could_be_its_head(tmp_path, case, clear):
    words = f"a/NOUN/_/Case=Nom|Number=Sing/3/nsubj b/NOUN/_/{case}Number=Sing/1/compound v/VERB/_/{SINGULAR}/0/root"
    skip = {"subject is a compound with two possible heads": 1}
    assert labels(tmp_path, words) == ((["singular"], {}) if clear else ([], skip))


def is_finite(upos, xpos, features):
    """Enough for the public treebanks, of which none has a participle for a finite verb."""
    if xpos in ("VBZ", "VBP", "VBD", "MD") or "VerbForm=Fin" in features:
        return True
    return upos in ("VERB", "AUX") and "VerbForm" not in features and bool(re.search("Person=|Tense=", features))


def documented_columns():
    page = (Path(__file__).parents[3] / "docs/agreement.md").read_text("utf-8")
    lines = re.search(r"^\| +\| Turkish.*?\n\n", page, re.DOTALL | re.MULTILINE)[0].strip().splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return {
        name.lower(): Counter({row[0]: int(row[column].replace(",", "")) for row in rows})
        for column, name in enumerate(header[1:], 1)
    }


@pytest.mark.parametrize(
    "name",
    [
        "turkish",
        "russian",
        "finnish",
        "arabic",
        "french",
        "ewt",
        "gum",
        pytest.param("craft", marks=pytest.mark.exhaustive),
    ],
)
def test_every_finite_verb_is_an_item_or_a_skip_as_the_manual_says(data, name):
    found, finite = Counter(), 0
    for path in (data / name).glob("*.conllu.xz"):
        rows = (line.split("\t") for line in lzma.decompress(path.read_bytes()).decode().split("\n"))
        finite += sum(is_finite(*row[3:6]) for row in rows if row[0].isdigit())
        sentences = list(read_treebank(path))
        found.update([f"{item.label.capitalize()} items" for item in extract_items(sentences, found)])
        found["Items in all tenses"] += sum(1 for _ in extract_items(sentences, tenses="all"))
    assert found.total() - found["Items in all tenses"] == finite
    assert found + Counter({"Finite verbs": finite}) == documented_columns()[name]


def test_gold_trees_alone_find_nearly_the_same_subjects_as_dependencies(data):
    def found(**source):
        sentences = enumerate(read_treebank(**source))
        return {(n, item.verb, item.subject) for n, sentence in sentences for item in extract_items([sentence])}

    from_trees, from_arcs = found(trees=data / "craft/dev.ptb.xz"), found(conllu=data / "craft/dev.conllu.xz")
    assert len(from_trees & from_arcs) > 0.98 * len(from_trees | from_arcs)
