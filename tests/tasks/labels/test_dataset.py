import json
import random
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from treeprobe.graphs import Dependencies, InputError
from treeprobe.graphs.progress import listening
from treeprobe.models.encoders import ENCODERS, find_encoder
from treeprobe.tasks import labels
from treeprobe.tasks.labels.task import LABELS

pytestmark = pytest.mark.filterwarnings("ignore:the trees' labels are classes")


def examples(path, encoder="constituency", **settings):
    return LABELS.examples([path], find_encoder(encoder), labels.Settings(**settings), training=True)


@pytest.mark.parametrize(("branching", "added"), [("right", (1, 3)), ("left", (0, 2))])
def test_each_node_has_the_class_of_the_top_phrase_over_its_words(branching, added, write):
    path = write("a.ptb", "(7 (_ (6 (5 (0 a) (1 (2 b)) (_ c)))) (_ (3 d)))")
    dataset = examples(path, node_labels=True, branching=branching)
    forest = dataset.corpus.forest("constituency", np.arange(1))
    spans = [(word, word + 1) if word >= 0 else (9, 0) for word in forest.word]
    for node, parent in enumerate(forest.parent[:-1]):
        spans[parent] = min(spans[parent][0], spans[node][0]), max(spans[parent][1], spans[node][1])
    found = {span: dataset.classes[each] if each >= 0 else None for span, each in zip(spans, dataset.nodes.classes)}
    assert found == {(0, 1): "0", (1, 2): "1", (2, 3): None, (3, 4): "3", added: None, (0, 3): "6", (0, 4): "7"}


def test_classes_are_sorted_as_numbers_if_all_are(write):
    assert examples(write("a.ptb", "(10 a)", "(-1 a)", "(2 a)")).classes == ("-1", "2", "10")
    assert examples(write("b.ptb", "(pos a)", "(neg a)")).classes == ("neg", "pos")


@pytest.mark.parametrize(
    ("names", "doubt"),
    [
        (["pos", "neg", "Pos."], "is nearly 'pos'"),
        (["pos", "neg", "NA"], "looks like a missing value"),
        (["1", "2", "#DIV/0!"], "looks like a missing value"),
        (["1", "-1", "+1"], "is nearly '1'"),
        (["-1", "1", "\u22121"], "is nearly '-1'"),
        (["0.5", "1", "0.50"], "is nearly '0.5'"),
        (["so so", "bad", "so  so"], "is nearly 'so so'"),
        (["1", "2", "about 2"], "is the only one that is no number"),
    ],
)
def test_a_label_that_looks_like_a_slip_gets_a_warning(names, doubt, write):
    path = write("a.csv", "text,label", *(f"a,{name}" for name in names))
    with pytest.warns(UserWarning, match=re.escape(f"a.csv:4: the label '{names[2]}' {doubt}")):
        assert len(examples(path, "bilstm").classes) == 3


def test_scores_or_ids_in_place_of_classes_get_a_warning(write):
    path = write("a.csv", "text,label", *(f"a,{number / 7}" for number in range(30)))
    with pytest.warns(UserWarning, match="30 sentences have 30 distinct labels"):
        examples(path, "bilstm")


def relabelled(trees, seed):
    chance = random.Random(seed)
    return [re.sub(r"\d", lambda _: chance.choice("012"), tree) for tree in trees]


def as_conllu(tree):
    words = re.findall("[a-z]+", tree)
    rows = [f"{n}\t{word}\t_\t{tree[1]}\t{tree[1]}\t_\t{n - 1}\tdep\t_\t_" for n, word in enumerate(words, 1)]
    return "\n".join([f"# label = {tree[1]}", *rows, ""])


def named(tree):
    return re.sub(r"\d", lambda digit: ("bad", "so-so", "good")[int(digit[0])], tree)


FORMS = {
    "a.ptb": lambda trees: trees,
    "named.ptb": lambda trees: map(named, trees),
    "a.csv": lambda trees: ["tree,label", *(f"{tree},{tree[1]}" for tree in trees)],
    "coarse.csv": lambda trees: ["tree,label", *(f"{tree},{tree[1] == '2'}" for tree in trees)],
    "named.jsonl": lambda trees: [json.dumps({"tree": named(tree), "label": named(tree[1])}) for tree in trees],
    "text.tsv": lambda trees: ["text\tlabel", *(f"{' '.join(re.findall('[a-z]+', t))}\t{t[1]}" for t in trees)],
    "a.conllu": lambda trees: map(as_conllu, trees),
}
WITHOUT_PARSER = [
    *((name, "labelled", {}) for name in ("a.ptb", "named.ptb", "a.csv", "coarse.csv", "named.jsonl")),
    ("a.ptb", "labelled", {"node_labels": True}),
    ("a.ptb", "labelled", {"corruption": 0.5}),
    ("a.ptb", "constituency", {"node_labels": True}),
    ("a.ptb", "head", {"control": "random"}),
    ("text.tsv", "bilstm", {}),
    ("a.conllu", "typed", {}),
    ("a.conllu", "rgcn", {}),
]


def assert_blind(name, trees, write, fit, **options):
    run = fit(write(f"train-{name}", *FORMS[name](trees)), **options)
    first, second = (labels.predict(run, write(name, *FORMS[name](relabelled(trees, seed)))) for seed in (1, 2))
    assert first.dataset.labels != second.dataset.labels
    assert len(np.unique(first.log_odds, axis=0)) > 1
    assert (first.log_odds == second.log_odds).all()


@pytest.mark.parametrize(("name", "encoder", "options"), WITHOUT_PARSER)
def test_changing_any_label_in_the_test_file_changes_no_prediction(name, encoder, options, trees, write, fit):
    assert_blind(name, trees, write, fit, encoder=encoder, **options)


@pytest.mark.parametrize(("name", "encoder"), [("a.ptb", "head"), ("text.tsv", "labelled"), ("a.conllu", "combined")])
def test_nor_does_it_when_the_parser_adds_what_is_lacking(name, encoder, trees, write, fit, models):
    assert_blind(name, trees[:12], write, fit, encoder=encoder, models=models)


@pytest.mark.slow
def test_nor_does_it_with_contextual_vectors(trees, write, fit, bert):
    assert_blind("a.ptb", trees[:12], write, fit, encoder="labelled", node_labels=True, contextual=bert)


def test_what_any_encoder_is_given_is_the_same_whatever_the_labels(trees, write, monkeypatch):
    def chained(entries, *_):
        arcs = [
            Dependencies((-1, *range(len(e.sentence.words) - 1)), ("dep",) * len(e.sentence.words)) for e in entries
        ]
        return [replace(e, sentence=replace(e.sentence, dependencies=each)) for e, each in zip(entries, arcs)]

    monkeypatch.setattr("treeprobe.tasks.labels.dataset.with_parses", chained)
    paths = [write(f"{seed}.ptb", *relabelled(trees[:10], seed)) for seed in (1, 2)]
    for encoder in ENCODERS:
        first, second = (examples(path, encoder).corpus for path in paths)
        assert (first.types, first.labels) == (second.types, second.labels)
        assert set(first.labels) <= {"", "X", "@X", "dep"}
        assert all((first.trees[kind].nodes == second.trees[kind].nodes).all() for kind in first.trees)


def test_a_tables_syntactic_labels_are_inputs(write):
    path = write("a.csv", "tree,label", "(S (NP-SBJ (D a) (N b)) (V c)),x", "(NP (D a) (N b)),y")
    assert set(examples(path, "labelled").corpus.labels) == {"", "S", "NP"}


def test_one_tree_with_a_class_among_its_labels_hides_those_of_all(write, fit):
    rows = [("awful", "bad"), ("superb", "good"), ("neutral", "neutral")]
    path = write("a.csv", "tree,label", *(f"({node} (_ a) (_ b)),{label}" for node, label in rows))
    run = fit(path, encoder="labelled")
    assert set(run.model.labels) == {"", "X"}
    assert labels.predict(run.folder, [("(S (D a) (N b))", "")]).dataset.corpus.labels == run.model.labels


def test_phrase_labels_that_give_the_class_away_get_a_warning(write):
    path = write("a.csv", "tree,label", *["(POS (_ a) (_ b)),good", "(NEG (_ a) (_ b)),bad"] * 2)
    with pytest.warns(UserWarning, match="the label of each tree's root gives its class away"):
        examples(path, "labelled")


def test_a_run_that_reads_syntax_answers_alike_for_a_table_and_a_file_of_trees(write, fit):
    trees = ["(S (NP (D a) (N b)) (V c))", "(NP (D a) (N b))"]
    run = fit(list(zip(trees, "xy")), encoder="labelled")
    table, file = (labels.predict(run, each) for each in ([{"tree": tree} for tree in trees], write("a.ptb", *trees)))
    assert (table.log_odds == file.log_odds).all()


@pytest.mark.slow
def test_parsing_shows_progress_and_a_run_knows_its_parser(fit, models, tmp_path, recwarn):
    pairs, told = [("The dog sees a cat.", "x"), ("The cats sleep.", "y")], []
    with listening(lambda *news: told.append(news)):
        run = fit(pairs, encoder="dependency", models=models)
    assert told == [("parsing sentences", 0, 2), ("parsing sentences", 1, 2)]
    moved = shutil.copytree(models, tmp_path / "moved")
    labels.evaluate(run.folder, pairs, models=moved)
    assert not [each for each in recwarn if "parser" in str(each.message)]
    (moved / "en/constituency/tiny.pt").write_text("Dependencies need no constituency model, so this is not opened.")
    with pytest.warns(UserWarning, match="moved is not the one that parsed the training sentences"):
        labels.evaluate(run.folder, pairs, models=moved)
    with pytest.raises(InputError, match="pass the --models that the run was trained with"):
        labels.evaluate(run.folder, pairs, models=tmp_path / "absent")


def test_a_fault_of_the_validation_file_is_found_before_any_parsing(write, fit, monkeypatch):
    monkeypatch.setattr("treeprobe.tasks.labels.dataset.with_parses", lambda *_: pytest.fail("parsed"))
    with pytest.raises(InputError, match=r"dev.csv:2: the label 'z' never occurred"):
        fit([("a", "x"), ("b", "y")], valid=write("dev.csv", "text,label", "c,z"))


def test_the_parser_runs_only_for_a_parse_that_is_needed_and_lacking(write, monkeypatch):
    def find_models(*_):
        raise InputError("no models")

    monkeypatch.setattr("treeprobe.tasks.labels.parses.find_models", find_models)
    text, trees = write("a.csv", "text,label", "a b,x", "c,y"), write("a.ptb", "(x a)", "(y b)")
    assert [len(each) for each in (examples(text, "bilstm"), examples(text, control="left"), examples(trees))] == [
        2
    ] * 3
    for path, encoder, line in (text, "constituency", 2), (trees, "head", 1):
        with pytest.raises(InputError, match=f"{path.name}:{line}: the sentence lacks a parse .*no models"):
            examples(path, encoder)


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["text,label", "a,x", "b,x"], {}, "a.csv:2: all 2 sentences have the label 'x', and training needs two"),
        (["tree,label", "(x (x a) (y b)),x"], {"node_labels": True}, "all 1 items are x, and training needs two"),
        (["text,label", "a,x", "b,y"], {"node_labels": True}, "a.csv:2: the sentence has no tree"),
        (["tree,label", "(x a),x", "(S b),y"], {"node_labels": True}, "a.csv:3: the tree's root has the label 'S'"),
        (["text,label", "a,x", "b,y"], {"layers": 2}, "layers is an option of the encoder"),
        (["text,label,focus", "a,x,1", "b,y,"], {}, "a.csv:3: the sentence has no focus, unlike the first"),
    ],
)
def test_unusable_training_files_are_refused(lines, options, message, write, fit):
    with pytest.raises(InputError, match=message):
        fit(write("a.csv", *lines), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "bilstm"}, "are words and not phrases"),
        ({"encoder": "dependency"}, "are words and not phrases"),
        ({"encoder": "bidirectional"}, "does not read a sentence at its root"),
        ({"control": "right"}, "replace the phrases"),
        ({"corruption": 0.1}, "replace the phrases"),
    ],
)
def test_node_labels_are_refused_where_nodes_are_not_the_labelled_phrases(options, message, trees, write, fit):
    with pytest.raises(InputError, match=message):
        fit(write("a.ptb", *trees), node_labels=True, **options)
