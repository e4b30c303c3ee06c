import copy
import json
import re
import warnings
import weakref
from itertools import islice
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
import torch
from gpu import DEVICE, MARKS, needs_gpu
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from treeprobe.models import Embedding, TreeLayer, find_encoder
from treeprobe.models.encoders import ENCODERS, LayoutEncoder
from treeprobe.models.encoders.other_cells import GRUCell
from treeprobe.models.layers import custom_layers, using_backend
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.task import AGREEMENT
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.scoring import choose_scorer
from treeprobe.tasks.classification.step import choose_step

pytestmark = [*MARKS, pytest.mark.filterwarnings("error:.*cannot be replayed")]

SERVED = [name for name, encoder in ENCODERS.items() if issubclass(encoder, LayoutEncoder)]
RESIDENT = {"backend": "triton", "device": DEVICE}
NOISY = {"word_dropout": 0.2, "noun_swaps": 0.3}
BEST = {"encoder": "combined", "encoder_options": {"sequence": True, "dropout": 0.3}, **NOISY}


def served(*usual):
    """The interpreter is slow, so the other encoders are left to `make exhaustive` and `make gpu`."""
    return [pytest.param(name, marks=() if name in usual else pytest.mark.exhaustive) for name in SERVED]


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    path = tmp_path_factory.mktemp("items") / "items.jsonl"
    agreement.generate("clauses", 10, path)
    return path


def make_step(items, encoder="constituency", unfocused=slice(0), **choices):
    settings, kind = agreement.Settings(hidden_size=8, **choices), find_encoder(encoder)
    examples = AGREEMENT.examples([items], kind, settings)
    corpus = examples.corpus
    corpus.focus[unfocused] = -1
    embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 12)
    model = Classifier(settings, embedding, corpus.labels, "triton", encoder=kind).to(DEVICE)
    batcher, swaps = model.batcher(corpus), AGREEMENT.swaps(examples, embedding.vocabulary, settings)
    return choose_step(model, batcher, examples.targets, Noise(settings, batcher, swaps), settings)


def weights(run):
    return {name: tensor.cpu() for name, tensor in run.model.state_dict().items()}


def assert_trains_as_fused(items, folder, **choices):
    options = {"hidden_size": 8, "batch_size": 6, "epochs": 1, **choices}
    expected = agreement.train(items, folder / "fused", **options)
    found = agreement.train(items, folder / "resident", **options, **RESIDENT)
    assert [run.record["environment"]["step"] for run in (expected, found)] == ["eager", "resident"]
    torch.testing.assert_close(weights(found), weights(expected), atol=1e-4, rtol=0)
    for ours, theirs in zip(*(run.record["training"]["history"] for run in (found, expected)), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)


def test_the_papers_encoders_and_the_best_presets_are_served():
    assert {"bilstm", "dependency", "constituency", "head", "combined", "tree-gru", "attentive"} <= set(SERVED)


@pytest.mark.parametrize("encoder", served("constituency", "bilstm", "tree-gru", "top-down"))
def test_training_ends_with_the_fused_paths_weights(encoder, items, tmp_path):
    assert_trains_as_fused(items, tmp_path, encoder=encoder)


@pytest.mark.parametrize("encoder", [pytest.param("bilstm", marks=pytest.mark.exhaustive), "constituency"])
def test_two_layers_and_a_missing_focus_pass_the_guard_and_dropout_acts_after_it(encoder, items):
    options = {"layers": 2, "dropout": 0.5}
    step = make_step(items, encoder, unfocused=slice(None, None, 2), encoder_options=options, word_dropout=0.2)
    outputs, encode = [], step.model.encoder.encode
    step.model.encoder.encode = lambda *arguments: outputs.append(encode(*arguments)) or outputs[-1]
    assert (list(step.updates(np.arange(2), 2, 0)), step.path) == ([2], "resident")
    assert (bool(outputs[0].all()), bool(outputs[-1].all())) == (True, False)
    assert (step._noise.columns[0] == 0).sum() == 5


def test_so_it_does_for_the_manuals_example(items, tmp_path):
    page = (Path(__file__).parents[4] / "docs/gpu.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert_trains_as_fused(items, tmp_path, encoder=f"{tmp_path}/mine.py:Sided", batch_size=10)
    assert all(f"`{name}`" in re.search(r"\n\| Resident \|.*", page)[0] for name in SERVED)


@pytest.mark.exhaustive
def test_so_it_does_on_real_sentences_with_validation(data, tmp_path):
    extracted = tmp_path / "all.jsonl"
    agreement.extract(extracted, conllu=data / "gum/dev.conllu.xz", trees=data / "gum/dev.ptb.xz")
    agreement.write_items(islice(agreement.read_items(extracted), 12), tmp_path / "train.jsonl")
    agreement.write_items(islice(agreement.read_items(extracted), 12, 16), tmp_path / "valid.jsonl")
    assert_trains_as_fused(tmp_path / "train.jsonl", tmp_path, valid=tmp_path / "valid.jsonl", batch_size=8, epochs=1)


def test_so_it_does_with_frozen_vectors_and_no_average(items, inputs, tmp_path):
    assert_trains_as_fused(items, tmp_path, encoder="dependency", vectors=inputs / "vec_glove.txt", averaging=0.0)


def test_so_it_does_when_the_corpus_comes_in_pieces(items, tmp_path, monkeypatch):
    from treeprobe.models.resident.storing import Store

    installed, install = [], Store._install
    monkeypatch.setattr("treeprobe.models.resident.storing.room_for_corpus", lambda device: 1500)
    monkeypatch.setattr(Store, "_install", lambda *arguments: installed.append(install(*arguments)))
    assert_trains_as_fused(items, tmp_path, encoder="dependency", batch_size=2)
    assert 1 < len(installed) < 5


def test_interrupting_and_resuming_changes_nothing(items, tmp_path, monkeypatch):
    def stop(progress, total):
        if progress.steps == 1:
            raise KeyboardInterrupt

    options = {"encoder": "dependency", "hidden_size": 8, "batch_size": 6, "epochs": 2, **NOISY, **RESIDENT}
    whole = agreement.train(items, tmp_path / "whole", **options)
    monkeypatch.setattr("treeprobe.tasks.classification.training.CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        agreement.train(items, tmp_path / "parts", report=stop, **options)
    steps = []
    resumed = agreement.train(items, tmp_path / "parts", report=lambda p, _: steps.append(p.steps), **options)
    assert steps == [2, 3, 4]
    torch.testing.assert_close(weights(resumed), weights(whole), atol=0, rtol=0)


def test_the_best_presets_noise_and_dropout_pass_the_guard(items):
    step = make_step(items, **BEST)
    assert list(step.updates(np.arange(4), 4, 0)) == [4]
    assert step.path == "resident"


class Recorder(TorchDispatchMode):
    """Each operation of torch and launch of Triton, with its tensors' shapes and its other arguments."""

    def __init__(self):
        super().__init__()
        self.calls, self.in_kernel = [], False

    def note(self, name, arguments):
        def describe(value):
            return f"{value.dtype}{list(value.shape)}@{value.device.type}" if torch.is_tensor(value) else value

        if not self.in_kernel:
            self.calls.append((str(name), torch.utils._pytree.tree_map(describe, arguments)))

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.note(operation, (arguments, options))
        return operation(*arguments, **options or {})


class Exits(TorchFunctionMode):
    """The ways out of a tensor that are no operations."""

    def __init__(self, recorder):
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function.__name__ in ("numpy", "tolist", "cpu", "__array__"):
            self.recorder.note("read back", ())
        return function(*arguments, **options or {})


def record(step, chosen, capacity, monkeypatch):
    from treeprobe.models.backends.triton.kernels import sweep_up

    recorder, run = Recorder(), type(sweep_up).run

    def launch(kernel, *arguments, **options):
        recorder.note(f"kernel {kernel.fn.__name__}", (arguments, options))
        recorder.in_kernel = True
        run(kernel, *arguments, **options)
        recorder.in_kernel = False

    with monkeypatch.context() as patch, recorder, Exits(recorder):
        patch.setattr(type(sweep_up), "run", launch)
        step.update(chosen, capacity)
    return recorder.calls


def host_work(calls):
    waits = (
        "read back",
        "_local_scalar_dense",
        "nonzero",
        "unique",
        "masked_select",
        "lift_fresh",
        "repeat_interleave",
    )
    found = [name for name, _ in calls if any(part in name for part in waits)]
    found += [name for name, arguments in calls if "aten.index" in name and "torch.bool" in str(arguments)]
    return found + [name for name, arguments in calls if DEVICE == "cuda" and "]@cpu" in str(arguments)]


@pytest.mark.parametrize(
    "name", [*served("constituency", "tree-gru"), pytest.param("best", marks=pytest.mark.exhaustive)]
)
def test_every_batch_takes_the_same_operations_and_none_involves_the_host(name, items, monkeypatch):
    choices = BEST if name == "best" else {"encoder": name}
    step, order = make_step(items, **choices), np.array([0, 1, 5, 5, 9, 2])
    batches = list(step.corpus.batches(order, 2))
    (capacity,) = {capacity for _, capacity in batches}
    is_generated = bool(custom_layers(step.model))
    if DEVICE == "cuda" or is_generated:
        step.update(*batches[0])  # chooses the tile shapes, and checks a compiled cell
    first, *others = (record(step, chosen, capacity, monkeypatch) for chosen, _ in batches)
    assert others == [first, first]
    sweeps = ("forward_sweep", "backward_sweep") if is_generated else ("sweep_up", "sweep_down")
    assert {f"kernel {name}" for name in (*sweeps, "_update")} <= {name for name, _ in first}
    assert host_work(first) == []


class Reading(ENCODERS["dependency"]):
    def encode(self, vectors, layouts):
        return super().encode(vectors * float(vectors.detach().any()), layouts)


class Copying(ENCODERS["dependency"]):
    def encode(self, vectors, layouts):
        return super().encode(vectors * torch.tensor([1.0]).to(vectors.device), layouts)


@pytest.mark.parametrize("encoder", [Reading, Copying])
def test_the_record_shows_a_read_or_a_copy(encoder, items, monkeypatch):
    step = make_step(items, encoder)
    step.update(*(batch := next(step.corpus.batches(np.arange(2), 2))))
    assert host_work(record(step, *batch, monkeypatch))


def assert_falls_back(items, folder, cause, **choices):
    options = {"encoder": "dependency", "hidden_size": 8, "batch_size": 6, "epochs": 2, **choices}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = agreement.train(items, folder / "resident", **options, **RESIDENT)
    (message,) = [str(each.message) for each in caught if "training step" in str(each.message)]
    assert cause in message
    assert json.loads((folder / "resident/run.json").read_text())["environment"]["step"] == "eager"
    expected = agreement.train(items, folder / "fused", **options)
    torch.testing.assert_close(weights(found), weights(expected), atol=1e-4, rtol=0)
    return [str(each.message) for each in caught]


def test_a_step_that_differs_is_given_up_with_one_warning(items, tmp_path, monkeypatch):
    from treeprobe.tasks.classification.resident import step

    update = step.adam_update
    monkeypatch.setattr(step, "adam_update", lambda value, gradient, *a, **k: update(value, 1.1 * gradient, *a, **k))
    assert_falls_back(items, tmp_path, "gradients differ from the torch back end's by 1.0e-01")


def test_kernels_that_are_wrong_are_given_up_too(items, tmp_path, monkeypatch):
    from treeprobe.models.backends.choice import TRITON
    from treeprobe.models.backends.triton import checking, function

    split = function._split
    monkeypatch.setattr(function, "_split", lambda u: split(1.1 * u))
    monkeypatch.setattr(TRITON, "checked_on", (DEVICE,))
    monkeypatch.setattr(TRITON, "fault", None)
    monkeypatch.setattr(checking, "_fault", checking._fault.__wrapped__)
    messages = assert_falls_back(items, tmp_path, "differ from the torch back end's")
    assert sum("the torch back end takes over" in message for message in messages) == 1
    assert agreement.load_run(tmp_path / "resident").record["environment"]["backend"] == "torch"


def test_so_is_a_step_that_fails_later_on(items, tmp_path, monkeypatch):
    from treeprobe.models.resident.replay import Replays

    def replay(self, work, chosen, capacity, real=Replays.__call__):
        if len(chosen) == 4:
            raise RuntimeError("no memory for a graph\nand more")
        return real(self, work, chosen, capacity)

    monkeypatch.setattr(Replays, "__call__", replay)
    assert_falls_back(items, tmp_path, "(no memory for a graph)")


@needs_gpu
@pytest.mark.filterwarnings("ignore:scoring cannot be replayed")
@pytest.mark.parametrize("encoder", [Reading, Copying])
def test_so_is_a_step_that_cannot_be_recorded(encoder, items, tmp_path):
    assert_falls_back(items, tmp_path, "synchronizing CUDA operation", encoder=encoder)
    assert torch.rand(2, device="cuda").isfinite().all()


@needs_gpu
def test_a_recording_that_breaks_leaves_random_numbers_and_streams_usable(items):
    class Breaking(ENCODERS["dependency"]):
        def encode(self, vectors, layouts):
            if torch.cuda.is_current_stream_capturing():
                torch.cuda.synchronize()
            return torch.nn.functional.dropout(super().encode(vectors, layouts))

    step = make_step(items, Breaking)
    with pytest.warns(UserWarning, match="cannot be replayed"):
        assert list(step.updates(np.arange(8), 4, 0)) == [4, 4]
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert list((other := make_step(items, **BEST)).updates(np.arange(4), 4, 0)) == [4]
    assert (step.path, other.path) == ("eager", "resident")


class Scaled(GRUCell):
    scale, squash = 1.0, torch.tanh

    def apply_node(self, nodes):
        return {"h": self.scale * self.squash(super().apply_node(nodes)["h"])}


def step_with_own_cell(items):
    class Own(ENCODERS["dependency"]):
        def __init__(self, config):
            super().__init__(config)
            self.layer = TreeLayer(Scaled(config.input_size, config.hidden_size), config.backend)

    step = make_step(items, Own)
    return step, step.model.encoder.layer


class Sided(GRUCell):
    """Reads each edge's slot, and a number that is annealed."""

    def __init__(self, config, input_size):
        super().__init__(input_size, config.hidden_size)
        self.config, self.sides = config, torch.nn.Embedding(2, config.hidden_size)
        self.register_buffer("scale", torch.ones(()))

    def message(self, edges):
        side = self.sides(edges.data["slot"].clamp(max=1)) * self.scale
        return {name: value * side for name, value in super().message(edges).items()}


class DownAndUp(ENCODERS["dependency"]):
    def __init__(self, config):
        super().__init__(config)
        self.down = TreeLayer(Sided(config, config.input_size), config.backend)
        self.layer = TreeLayer(Sided(config, config.hidden_size), config.backend)

    def encode(self, vectors, layouts):
        ((forest, rows, *_),) = layouts.values()
        return self.layer(forest, self.down(forest, vectors, rows=rows, downward=True), at=forest.roots)


@pytest.mark.filterwarnings("error::treeprobe.models.UncompiledCellWarning")
def test_own_cells_in_both_directions_pass_the_guard_and_stay_resident_when_a_buffer_changes(items, monkeypatch):
    step = make_step(items, DownAndUp)
    updates = step.updates(np.array([0, 1]), 1, 0)
    next(updates)
    step.model.encoder.down.cell.scale.fill_(0)  # no message then arrives, and no gradient reaches the sides
    mean = step.optimiser.moments["encoder.down.cell.sides.weight"][0]
    before = mean.clone()
    assert (list(updates), step.path, bool(before.any())) == ([1], "resident", True)
    torch.testing.assert_close(mean, 0.9 * before, atol=0, rtol=1e-5)
    first, second = (record(step, *batch, monkeypatch) for batch in step.corpus.batches(np.array([5, 9]), 1))
    assert (first, host_work(first)) == (second, [])


def test_top_down_without_a_focus_trains_and_scores_eagerly_as_on_torch(items):
    steps = []
    for backend in ("triton", "torch"):
        torch.manual_seed(0)
        steps.append(step := make_step(items, "top-down", unfocused=slice(1, None, 2)))
        with using_backend(step.model, backend), pytest.warns(UserWarning, match="cannot be replayed .*no focus word"):
            assert (list(step.updates(np.arange(2), 2, 0)), step.path) == ([2], "eager")
    torch.testing.assert_close(*(step.state_dict() for step in steps), atol=1e-4, rtol=0)
    scorer = choose_scorer(steps[0].model, steps[0].batcher)
    with pytest.warns(UserWarning, match="scoring cannot be replayed"):
        found = scorer.outputs(np.arange(2))
    torch.testing.assert_close(found, step.model(step.batcher([0, 1])), atol=1e-4, rtol=0)


@pytest.mark.parametrize("change", ["attribute", "cell"])
def test_a_cell_that_changes_after_recording_goes_on_eagerly(change, items):
    step, layer = step_with_own_cell(items)
    updates = step.updates(np.array([0, 0]), 1, 0)
    assert (next(updates), step.path) == (1, "resident")
    if change == "cell":
        layer.cell = copy.copy(layer.cell)
    else:
        layer.cell.scale = 0.5
    with pytest.warns(UserWarning, match="cannot be replayed .*Scaled has changed since it was recorded"):
        assert (list(updates), step.path) == ([1], "eager")


def test_a_cell_that_is_not_covered_runs_eagerly_with_one_warning(items):
    step, layer = step_with_own_cell(items)
    layer.cell.squash = torch.digamma
    with pytest.warns(UserWarning, match="digamma at .* is not a covered operation") as caught:
        assert (list(step.updates(np.arange(4), 2, 0)), step.path) == ([2, 2], "eager")
    assert len(caught) == 1


def test_a_steps_graphs_go_when_it_does(items):
    step = make_step(items, "dependency")
    list(step.updates(np.arange(2), 2, 0))
    replays = weakref.ref(step._replays)
    del step
    assert replays() is None


@pytest.mark.parametrize("hooked", ["encoder.layer", "readout", "readout.weight"])
def test_a_model_with_a_hook_runs_eagerly(hooked, items):
    step = make_step(items)
    part = attrgetter(hooked)(step.model)
    (part.register_hook if torch.is_tensor(part) else part.register_forward_hook)(lambda *_: None)
    assert choose_step(step.model, step.batcher, step.targets, step.noise, step.noise.settings).path == "eager"


def test_an_encoder_with_its_own_inputs_has_them_used_eagerly(items):
    class Doubled(ENCODERS["dependency"]):
        def inputs(self, batch, forest):
            x, rows = super().inputs(batch, forest)
            return 2 * x, rows

    step = make_step(items, Doubled)
    encoder, batch = step.model.encoder, step.batcher([0, 1])
    assert step.path == "eager"
    torch.testing.assert_close(encoder(batch), encoder.encode(2 * batch.vectors, encoder.layouts(batch)))


def test_an_encoder_with_its_own_forward_runs_eagerly(items):
    class Doubled(ENCODERS["dependency"]):
        def forward(self, batch):
            return 2 * super().forward(batch)

    assert make_step(items, Doubled).path == "eager"


def test_noise_spares_the_focus_and_swaps_within_a_pool_at_the_stated_rates(items):
    step = make_step(items, **NOISY)
    corpus, swaps, repeats = step.batcher.corpus, step.noise.swaps, 400
    words = step.corpus.batch(*next(step.corpus.batches(np.arange(10), 10))).words
    rows = step._noise(words.repeat(1, repeats)).view(repeats, -1).cpu().numpy()
    rows, padding = np.split(rows, [len(corpus.tokens)], axis=1)
    focus, dropped = corpus.offsets[:-1] + corpus.focus, rows == step.noise.unknown[0]
    assert (padding == -1).all()
    assert (rows[:, focus] == -1).all()
    assert np.delete(dropped, focus, axis=1).mean() == pytest.approx(0.2, abs=0.01)
    assert (rows[~dropped & (swaps.pool_of_word < 0)] == -1).all()
    for number, pool in enumerate(swaps.pools):
        drawn = rows[~dropped & (swaps.pool_of_word == number)]
        assert (drawn >= 0).mean() == pytest.approx(0.3, abs=0.03)
        assert set(drawn) == {-1, *pool}


@needs_gpu
@pytest.mark.parametrize("choices", [*({"encoder": name} for name in [*SERVED, "bilstm-tree", "joint"]), BEST], ids=str)
def test_a_seed_gives_the_same_weights_on_a_gpu(choices, generated, tmp_path):
    first, second = (
        weights(agreement.train(generated / "train.jsonl", tmp_path / name, epochs=2, **choices, **RESIDENT))
        for name in "ab"
    )
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@needs_gpu
@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_lower_precisions_pass_the_guard(precision, generated, tmp_path):
    run = agreement.train(generated / "train.jsonl", tmp_path / "run", epochs=1, precision=precision, **RESIDENT)
    assert run.record["environment"]["step"] == "resident"
