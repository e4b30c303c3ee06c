import inspect
import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from treeprobe.graphs import InputError, with_control_trees
from treeprobe.models import Encoder, TreeLayer, find_encoder
from treeprobe.models.cells import ChildSumCell
from treeprobe.models.encoders import ENCODERS
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.dataset import Dataset

OWN = '''
from pathlib import Path
import torch
from treeprobe.models import Encoder

Path(__file__).with_name("ran").touch()


class Before(Encoder):
    """The word before the mask."""

    defaults = {"scale": 1.0, "bias": True}

    def __init__(self, config):
        super().__init__(config)
        self.linear = torch.nn.Linear(config.input_size, config.hidden_size, self.option("bias"))

    def forward(self, batch):
        rows = batch.tokens[batch.focus_words - (batch.focus > 0)]
        return self.option("scale") * self.linear(batch.vectors[rows])
'''


@pytest.mark.parametrize("check", agreement.CONTRACT)
@pytest.mark.parametrize("name", ENCODERS)
def test_every_encoder_keeps_the_contract(name, check):
    assert agreement.CONTRACT[check](name) is None


class Sound(Encoder):
    def __init__(self, config):
        super().__init__(config)
        self.linear = torch.nn.Linear(config.input_size, config.hidden_size)

    def forward(self, batch):
        return self.linear(batch.vectors[batch.tokens[batch.offsets[:-1]]])


class Narrow(Sound):
    def forward(self, batch):
        return super().forward(batch)[:, 1:]


class Centred(Sound):
    def forward(self, batch):
        return super().forward(batch) - super().forward(batch).mean(0)


class Padded(Sound):
    def forward(self, batch):
        words = batch.vectors[batch.tokens].split(batch.lengths.tolist())
        return self.linear(torch.nn.utils.rnn.pad_sequence(words).mean(0))


class Detached(Sound):
    def forward(self, batch):
        return super().forward(batch) + super().forward(batch).detach()


class Forgetful(Sound):
    def __init__(self, config):
        super().__init__(config)
        self.shift = torch.randn(config.hidden_size)

    def forward(self, batch):
        return super().forward(batch) + self.shift


class Peeking(Sound):
    """Looks past its batch, at the dataset of whoever calls it."""

    def forward(self, batch):
        held = [value for caller in inspect.stack(0) for value in caller.frame.f_locals.values()]
        answers = [value.plural[0] for value in held if isinstance(value, Dataset)]
        return super().forward(batch) + float(any(answers))


@pytest.mark.parametrize(
    ("encoder", "check"),
    [(Narrow, "shapes"), (Centred, "batching"), (Padded, "padding"), (Detached, "gradients"), (Forgetful, "saving"),
     (Peeking, "blindness")],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:.*no longer answers")
def test_each_check_catches_its_fault(encoder, check):
    assert agreement.check_encoder(encoder)[check]


@pytest.mark.parametrize("field", ["h", "c"])
def test_a_field_that_prepare_omits_is_a_fault(field):
    class Cell(ChildSumCell):
        def prepare(self, x):
            return {name: value for name, value in super().prepare(x).items() if name != field}

        def apply_node(self, nodes):
            return dict.fromkeys("hc", nodes.data["f"].tanh())

    class Omitting(Encoder):
        graphs = ("dependency",)

        def __init__(self, config):
            super().__init__(config)
            self.layer = TreeLayer(Cell(config.input_size, config.hidden_size), config.backend)

        def forward(self, batch):
            forest = batch.forest("dependency")
            return self.layer(forest, batch.vectors[batch.tokens], at=forest.roots)

    with pytest.raises(AssertionError, match=f'Cell.prepare omits "{field}"'):
        agreement.CONTRACT["shapes"](Omitting)


class Overflowing(Sound):
    """Gives ``value`` for a sentence of over nine words, once training is over."""

    value = float("nan")

    def forward(self, batch):
        long = torch.tensor((batch.lengths > 9) & (not self.training))
        return super().forward(batch) + torch.where(long, self.value, 0)[:, None]

    def node_states(self, batch):
        return batch.vectors[batch.tokens]


class OverflowingAlways(Sound):
    def forward(self, batch):
        return super().forward(batch) * torch.where(torch.tensor(batch.lengths > 9), torch.nan, 1)[:, None]


class InfinitelySteep(Sound):
    def forward(self, batch):
        encoded = super().forward(batch)
        return encoded + (encoded * 0).sqrt()


def test_a_nan_in_training_is_traced_to_its_item_if_it_has_one(generated, tmp_path):
    items = generated / "test.jsonl"
    long = [item.id for item in agreement.read_items(items) if len(item.sentence.words) > 9]
    with pytest.raises(InputError, match=f"for training item '{long[0]}' and {len(long) - 1} more"):
        agreement.train(items, tmp_path / "a", encoder=OverflowingAlways, epochs=1)
    with pytest.raises(InputError, match=r"training diverged after 100 sentences; .* an infinite gradient"):
        agreement.train(items, tmp_path / "b", encoder=InfinitelySteep, epochs=1)


@pytest.mark.parametrize("value", ["nan", "inf"])
def test_an_answer_that_is_not_finite_is_an_error_that_names_its_item(command, generated, value):
    source = "".join(map(inspect.getsource, (Sound, Overflowing))).replace('"nan"', f'"{value}"')
    Path("own.py").write_text(f"import torch\nfrom treeprobe.models import Encoder\n{source}")
    items, own = generated / "test.jsonl", ("--encoder", "own.py:Overflowing")
    long = [item.id for item in agreement.read_items(items) if len(item.sentence.words) > 9]
    named = f"item '{long[0]}' and {len(long) - 1} more"
    train = "agreement", "train", "--train", generated / "valid.jsonl", "--epochs", 1, *own
    assert f"for validation {named}" in command(*train, "--valid", items, "--out", "validated").err
    assert command(*train, "--out", "run").code == 0
    for name in ("evaluate", "predict"):
        assert f"not a finite number, for {named}" in command("agreement", name, "run", items, *own).refusal
    assert "not a finite number" in command("agreement", "explain", "run", items, "--out", "a.svg", *own).refusal
    Path("study.toml").write_text(f"""
        encoders = ["own.py:Overflowing"]
        seeds = [0]
        settings.epochs = 1
        training.a.train = "{generated}/valid.jsonl"
        tests.b.items = "{items}"
    """)
    result = agreement.run_study("study.toml", "study", jobs=1)
    assert named in result["failures"][0]
    assert [row for row in result["accuracy"] if "Overflowing" in row["model"]] == []


def test_a_node_state_that_is_not_finite_names_its_item(generated, tmp_path):
    class Last(Sound):
        def node_states(self, batch):
            return 1 / torch.arange(len(batch.tokens)).flip(0)[:, None]

    run = agreement.train(generated / "valid.jsonl", tmp_path, encoder=Last, epochs=1)
    predictions = agreement.predict(run, generated / "valid.jsonl")
    with pytest.raises(InputError, match=f"gives inf, not a finite number, for item '{predictions.dataset.ids[-1]}';"):
        predictions.states(nodes=True)


def test_a_bare_assert_is_a_fault_with_its_line(command):
    Path("own.py").write_text(OWN + "\n    def node_states(self, batch):\n        assert False\n")
    outcome = command("encoders", "--check", "own.py:Before")
    assert (outcome.code, f"own.py:{OWN.count(chr(10)) + 3}: AssertionError" in outcome.out) == (1, True)


def test_a_run_that_would_answer_differently_says_so(tmp_path, generated):
    agreement.train(generated / "valid.jsonl", tmp_path / "run", encoder=Forgetful, epochs=1)
    with pytest.warns(UserWarning, match="no longer answers as it did"):
        agreement.load_run(tmp_path / "run", encoder=Forgetful)
    with pytest.raises(InputError, match=r"set self\.output_size"):
        agreement.train(generated / "valid.jsonl", tmp_path / "narrow", encoder=Narrow, epochs=1)


def test_a_labelled_encoder_refuses_bare_trees_and_mentions_new_labels(tmp_path, generated):
    run = agreement.train(generated / "valid.jsonl", tmp_path / "run", encoder="labelled", epochs=1)
    agreement.generate("clauses", 10, tmp_path / "other")
    with pytest.warns(UserWarning, match="never occurred in training"):
        agreement.evaluate(run, tmp_path / "other")
    item = next(agreement.read_items(tmp_path / "other"))
    agreement.write_items([replace(item, sentence=with_control_trees(item.sentence, "left"))], tmp_path / "bare")
    with pytest.raises(InputError, match=r"bare:1: item .* has no labels on its constituency tree"):
        agreement.evaluate(run, [generated / "valid.jsonl", tmp_path / "bare"])


def test_the_blindness_check_catches_a_verb_that_is_not_masked(monkeypatch):
    assert not any(agreement.check_encoder(Sound).values())
    monkeypatch.setattr(agreement.Item, "masked_sentence", lambda item, _: item.sentence)
    assert "give the answer away" in agreement.check_encoder(Sound)["blindness"]  # which does not read the verb


@pytest.fixture
def own(command, generated):
    Path("mine").mkdir()
    Path("mine/own.py").write_text(OWN)
    return "agreement", "train", "--train", generated / "test.jsonl", "--epochs", 1, "--encoder", "mine/own.py:Before"


def test_a_file_is_run_only_when_it_is_named(command, own, generated):
    assert command(*own, "--option", "scale=2", "--out", "run").code == 0
    settings = json.loads(Path("run/run.json").read_text())["recipe"]["settings"]
    assert (settings["encoder"], settings["encoder_options"]) == ("own.py:Before", {"scale": 2.0, "bias": True})
    for place in ("own.py", "run/own.py"):
        Path(place).write_text(OWN + "\n")
    items = generated / "valid.jsonl"
    for arguments in (("evaluate", "run", items), ("train", "--train", items, "--init", "run", "--out", "tuned")):
        assert "pass --encoder FILE.py:Before" in command("agreement", *arguments).refusal
        assert "own.py:Before" in command("agreement", *arguments, "--encoder", "head").refusal
    assert [path.parent.name for path in Path().rglob("ran")] == ["mine"]
    assert command("agreement", "evaluate", "run", items, "--encoder", own[-1], "--json").json["items"] == 60
    assert "is not the file" in command("agreement", "evaluate", "run", items, "--encoder", "own.py:Before").err
    assert command(*own, "--init", "run", "--out", "tuned").code == 0


@pytest.mark.parametrize(
    ("option", "message"),
    [("scael=2", "did you mean 'scale'"), ("bias=2", "must be true or false"), ("scale", "write it as name=value")],
)
def test_a_bad_option_is_refused(command, own, option, message):
    assert message in command(*own, "--option", option, "--out", "run").refusal


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("\nx = (", "A", r"own.py:2: SyntaxError"),
        ("\n\nimport nothing_at_all", "A", r"own.py:3: ModuleNotFoundError"),
        (OWN, "Befor", "did you mean 'Before'"),
        ("A = 3", "A", "is not an encoder"),
        ("from treeprobe.models import TreeCell as A", "A", "is a cell, not an encoder"),
        (OWN + "    graphs = 'dependency'", "Before", "make it a tuple"),
    ],
)
def test_a_fault_in_the_file_is_located(tmp_path, source, name, message):
    (tmp_path / "own.py").write_text(source)
    with pytest.raises(InputError, match=message):
        find_encoder(f"{tmp_path}/own.py:{name}")


@pytest.mark.slow
def test_a_users_encoder_is_listed_checked_and_timed(command, own):
    listed = command("encoders", own[-1], "--json").json[-1]
    assert (listed["parameters"], listed["description"]) == (10_100, "The word before the mask.")
    assert command("encoders", "--check", own[-1], "--option", "bias=false").out.count("passes") == 6
    quick = "--batch-size", 4, "--rounds", 1, "--seconds", 0, "--no-compile-time", "--mode", "train", "--json"
    rows = command("bench", "--encoder", own[-1], "--encoder", "ordered", *quick).json["results"]
    raced = [(row["encoder"], row["contender"]) for row in rows]
    assert raced == [("own.py:Before", "torch"), ("ordered", "fused"), ("ordered", "torch")]


@pytest.mark.slow
def test_editing_a_users_encoder_reruns_its_cells_of_a_study_alone(command, own, generated):
    Path("mine/study.toml").write_text(f"""
        encoders = ["dependency", {{ encoder = "own.py:Before", encoder_options.scale = 3 }}]
        seeds = [0]
        settings = {{ epochs = 1, hidden_size = 4 }}
        augmentation.sizes = 4
        errors_from = []
        training.a.train = "{generated}/valid.jsonl"
        tests.b.items = "{generated}/test.jsonl"
    """)
    study = "agreement", "study", "mine/study.toml", "--out", "out", "--jobs", 1, "--json"
    assert [row["model"] for row in command(*study).json["runs"]] == ["dependency", "Before"] * 2
    Path("mine/own.py").write_text(OWN + "\n")
    assert command(*study).json["cells"]["ran"] == 4


def test_a_package_registers_an_encoder_by_entry_point(command, generated, monkeypatch, tmp_path):
    Path("site/plugin-1.0.dist-info").mkdir(parents=True)
    Path("site/treeprobe_plugin.py").write_text(OWN)
    Path("site/plugin-1.0.dist-info/METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    points = "[treeprobe.encoders]\nbefore = treeprobe_plugin:Before\nbroken = no_such_module:X\n"
    Path("site/plugin-1.0.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path / "site")
    listed = {entry["name"]: entry["description"] for entry in command("encoders", "--json").json}
    assert (listed["before"], "cannot be loaded" in listed["broken"]) == ("The word before the mask.", True)
    agreement.train(generated / "valid.jsonl", "run", encoder="before", epochs=1)
    assert agreement.evaluate("run", generated / "test.jsonl")["encoder"] == "before"
