import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from treeprobe.graphs import InputError
from treeprobe.models.words.transformer import Transformer
from treeprobe.tasks import labels
from treeprobe.tasks.classification.study import sweeps
from treeprobe.tasks.labels.study import report, sets
from treeprobe.tasks.reporting.pages import Paragraph

CONFIG = """encoders = ["constituency", { encoder = "bilstm", learning_rate = [1e-9, 0.05] }]
seeds = [0, 1]
settings = { hidden_size = 6, epochs = 2, learning_rate = 0.03, averaging = 0, batch_size = 8, label_column = "mood" }
training.mine = { train = "train.jsonl", valid = "valid.jsonl" }
tests.mine.items = "test.jsonl"
"""


def write(path, count, moods=("<bad>", "fair", "good")):
    """The last word usually gives the label away."""
    draw = random.Random(path.name)
    with path.open("w") as stream:
        for _ in range(count):
            mood = draw.choice(moods)
            words = f"w{draw.randrange(30)}", f"w{draw.randrange(30)}", draw.choice([mood] * 5 + [*moods])
            tree = "(S (NP (X {}) (X {})) (X {}))".format(*words)
            print(json.dumps({"tree": tree, "heads": [2, 3, 0], "mood": mood}), file=stream)


def configure(folder, text=CONFIG):
    for name, count in {"train": 120, "valid": 40, "test": 60}.items():
        write(folder / f"{name}.jsonl", count)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


@pytest.fixture
def unreported(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(report.Composer, "_blocks", lambda _: [])


@pytest.mark.slow
def test_the_command_reports_what_evaluate_gives_and_resumes(command, tmp_path, request):
    study = "classify", "study", configure(tmp_path), "--out", "out", "--jobs", 1
    assert "learning_rate 0.05" in command(*study).out
    assert "<bad>" not in Path("out/report.html").read_text("utf-8")
    assert re.findall("augment|plural|attractor|verb", Path("out/report.md").read_text("utf-8")) == []
    assert Path("out/figures/confusion-1.png").exists()

    request.getfixturevalue("unreported")
    result = command(*study, "--json").json
    assert (result["cells"]["ran"], result["classes"]) == (0, ["<bad>", "fair", "good"])
    rows = {row["model"]: row for row in result["accuracy"]}
    assert rows["bag of words"]["accuracy"] > 0.6
    for model in ("constituency", "bilstm"):
        scores = [labels.evaluate(Path("out", r["run"]), "test.jsonl") for r in result["runs"] if r["model"] == model]
        for key in ("accuracy", "macro_f1", "majority_baseline"):
            assert rows[model][key] == pytest.approx(np.mean([each[key] for each in scores]), abs=1e-6)
        assert rows[model]["macro_f1_low"] < rows[model]["macro_f1"] < rows[model]["macro_f1_high"]
        mean = np.mean([each["confusion"] for each in scores], 0)
        assert [row["items"] for row in result["confusion"] if row["model"] == model] == mean[mean > 0].tolist()
    lead = next(row["lead"] for row in result["comparisons"] if row["measure"] == "macro_f1")
    assert lead == pytest.approx(rows["bilstm"]["macro_f1"] - rows["constituency"]["macro_f1"], abs=2e-6)


@pytest.mark.slow
def test_training_sets_may_differ_in_their_classes_and_an_unseen_label_is_named(tmp_path, unreported):
    text = CONFIG.replace(CONFIG.partition("\n")[0], 'encoders = "head"').replace("[0, 1]", "[0]")
    config = configure(tmp_path, text + 'training.two.train = "two.jsonl"\ntests.two.items = "two-test.jsonl"')
    for name in ("two", "two-test"):
        write(tmp_path / f"{name}.jsonl", 60, ("fair", "good"))
    result = labels.run_study(config, tmp_path / "out", jobs=1)
    line = next(n for n, row in enumerate((tmp_path / "test.jsonl").open(), 1) if '"mood": "<bad>"' in row)
    assert f"test.jsonl:{line}: the label '<bad>' never occurred in training" in result["failures"][0]
    for run in result["runs"]:
        found = labels.evaluate(tmp_path / "out" / run["run"], tmp_path / "two-test.jsonl")
        assert run["accuracy on two"] == pytest.approx(found["accuracy"], abs=1e-6)
        assert found["accuracy"] > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("reported", [True, False])
def test_the_transformer_reads_each_sentence_once_for_all_layers(tmp_path, bert, monkeypatch, reported):
    read, figures, call = [], [], Transformer.__call__

    def listening(self, sentences, layers):
        read.extend((tuple(words), tuple(layers)) for words in sentences)
        return call(self, sentences, layers)

    def only_sweeps(composer):
        for plots in (sweeps.reported_plots, sweeps.layer_search_plots):
            yield from plots(composer.results, "mine", "")

    monkeypatch.setattr(Transformer, "__call__", listening)
    monkeypatch.setattr(report.Composer, "_blocks", only_sweeps)
    monkeypatch.setattr(sweeps.Picture, "of", lambda figure, name, _: figures.append(figure) or Paragraph(name))
    text = f'encoders = {{ encoder = "linear", contextual = "{Path(bert).as_posix()}", layer = "all" }}'
    text += '\nreport_each = "layer"' * reported
    config = configure(tmp_path, CONFIG.replace(CONFIG.partition("\n")[0], text))
    result = labels.run_study(config, tmp_path / "out", jobs=1)
    assert result["failures"] == []
    assert (len(set(read)), {layers for _, layers in read}) == (len(read), {(0, 1, 2, 3)})

    rows = result["accuracy"][1:] if reported else result["candidates"]
    means = [100 * row["accuracy" if reported else "valid_accuracy"] for row in rows]
    ((axes,),) = (figure.axes for figure in figures)
    assert list(next(line for line in axes.lines if line.get_marker() == "o").get_ydata()) == pytest.approx(means, 1e-5)
    (seeds,) = (line.get_ydata() for line in axes.lines if line.get_gid() == "seeds")
    assert list(seeds.reshape(4, 2).mean(1)) == pytest.approx(means, 1e-5)
    assert len(result["runs"]) == (8 if reported else 2)


def test_a_kept_set_gives_back_its_entries_and_is_parsed_only_once(tmp_path, monkeypatch, unreported):
    parsed = []
    monkeypatch.setattr(sets, "with_parses", lambda entries, graphs, *_: parsed.append(graphs) or entries)
    (tmp_path / "a.ptb").write_text("(3 (2 A\xa0b) (very-good (4 fine) (2 film)))\n(0 (1 Not) (0 good))\n")
    (tmp_path / "study.toml").write_text(
        'encoders = ["bilstm", "constituency", { encoder = "dependency", control = "left" }]\nseeds = [0]\n'
        'settings = { epochs = 1, hidden_size = 2 }\ntraining.a.train = "a.ptb"\ntests.a.items = "a.ptb"'
    )
    assert labels.run_study(tmp_path / "study.toml", tmp_path / "out", jobs=1)["failures"] == []
    assert parsed == [["constituency"]]
    kept, read = sets.read_sets(tmp_path.glob("out/cells/sentences-*/items.jsonl")), sets.read_entries
    assert kept == [sets.replace(each, path="a.ptb") for each in read(tmp_path / "a.ptb", labels.Settings())]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mood"', '["mood", "tone"]', ":3: settings.label_column: says how the files are read"),
        ("learning_rate = [1e-9, 0.05]", "tokenised = true", r":1: encoders\[2\].tokenised: says how"),
        ("epochs = 2", "flips = 2", ":3: settings.flips: unknown key"),
        ("epochs = 2", "layers = [1, 2]", ":3: settings.layers: is an option of the encoder; .*encoder_options.layers"),
        (', valid = "valid.jsonl"', "", ":4: training.mine: has no valid items"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        labels.run_study(configure(tmp_path, CONFIG.replace(old, new)), tmp_path / "out")


def test_a_table_gives_heads_and_documents(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('text,label,Heads,document\na b,x,2 0,one\nc d,y,"[0, 1]",one\ne f,y,,two\n')
    found = [each.sentence for each in sets.read_entries(path, labels.Settings())]
    assert [each.dependencies and each.dependencies.heads for each in found] == [(1, -1), (-1, 0), None]
    assert [each.document for each in found] == ["one", "one", "two"]
    for heads, message in {"2 x": "the heads are '2 x'", "0": "1 heads for the 2 words", "2 1": "cycle"}.items():
        path.write_text(f"text,label,heads\na b,x,{heads}\n")
        with pytest.raises(InputError, match=f"a.csv:2: .*{message}"):
            sets.read_entries(path, labels.Settings())
