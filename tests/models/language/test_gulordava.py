import gzip
import io
import pickle
import random
import sys
import types
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pytest
import torch
from torch import nn

from treeprobe.graphs import InputError
from treeprobe.models.language.torch_files import read_torch_file
from treeprobe.tasks.language import load_model

WORDS = ["She", "left", "<eos>", "while", "<unk>", "John", "Mary"]


class RNNModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop, self.encoder = nn.Dropout(0.2), nn.Embedding(len(WORDS), 3)
        self.rnn, self.decoder = nn.LSTM(3, 4, 2), nn.Linear(4, len(WORDS))


@dataclass
class Written:
    """Pickle opcodes around some values, which lets a file name what no torch of today has."""

    parts: tuple[Any, ...]


def name(path):
    module, _, last = path.rpartition(".")
    return Written((f"c{module}\n{last}\n".encode(),))


def call(path, *arguments, state=None):
    return Written((name(path), arguments, pickle.REDUCE, *(() if state is None else (state, pickle.BUILD))))


def persistent(*parts):
    return Written((parts, pickle.BINPERSID))


class OldPickler(pickle._Pickler):
    def save(self, value, save_persistent_id=True):
        if not isinstance(value, Written):
            return super().save(value)
        for part in value.parts:
            self.write(part) if isinstance(part, bytes) else self.save(part)
        return None


def old_file(model, views=False):
    """A whole model as torch 0.3 saved it from a GPU: one storage for the LSTM's weights, and each class's source."""
    flat = torch.cat([torch.ones(5), *(weight.detach().flatten() for weight in model.rnn.parameters())])
    storages, offset = {"rnn": flat}, 5

    def parameter(weight, owner):
        nonlocal offset
        key, start = ("rnn", offset) if owner is model.rnn else (str(len(storages)), 0)
        storages.setdefault(key, weight.detach().flatten())
        offset += weight.numel() * (key == "rnn")
        view = (f"view{start}", start - 2, weight.numel() + 2) if views and start else None
        storage = persistent("storage", name("torch.FloatStorage"), key, "cuda:0", len(storages[key]), view)
        layout = storage, 2 if view else start, tuple(weight.shape), weight.stride()
        tensor = (
            call("torch.cuda.FloatTensor", state=layout) if views else call("torch._utils._rebuild_tensor", *layout)
        )
        return call("torch.nn.parameter.Parameter", tensor, state=(True, False, None))

    def module(each, path):
        state = {
            "_backend": call("torch.nn.backends.thnn._get_thnn_function_backend"),
            "_parameters": OrderedDict((key, parameter(value, each)) for key, value in each._parameters.items()),
            "_modules": OrderedDict(
                (key, module(inner, f"{type(inner).__module__}.{type(inner).__name__}"))
                for key, inner in each._modules.items()
            ),
            "dropout_state": {"desc": call("torch.backends.cudnn.rnn.Unserializable", state="<unserializable>")},
        }
        kind = persistent("module", name(path), "model.py", "raise SystemExit('the source was run')")
        return Written((kind, (), pickle.NEWOBJ, state, pickle.BUILD))

    stream, whole = io.BytesIO(), module(model, "model.RNNModel")
    for value in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}, whole, sorted(storages)):
        OldPickler(stream, 2).dump(value)
    for key in sorted(storages):
        stream.write(len(storages[key]).to_bytes(8, "little") + storages[key].numpy().tobytes())
    return stream.getvalue()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS))
    return RNNModel().eval()


def assert_same_weights(path, model):
    torch.testing.assert_close(read_torch_file(path), dict(model.state_dict()), rtol=0, atol=0)


@pytest.mark.parametrize("views", [False, True])
def test_an_old_checkpoint_scores_as_its_model_did(model, views, tmp_path, command):
    (tmp_path / "hidden650.pt").write_bytes(old_file(model, views))
    assert_same_weights("hidden650.pt", model)
    outputs, _ = model.rnn(model.encoder(torch.tensor([2, 0, 4, 3])))
    expected = model.decoder(outputs[-1]).log_softmax(0)[6].item()
    outcome = command(
        "lm", "score", "--model", "hidden650.pt", "--context", "She sang while ", "--word", "Mary", "--json"
    )
    assert outcome.json["log_probability"] == pytest.approx(expected, abs=1e-6)
    assert outcome.json["unknown_words"] == ["sang"]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_what_today_s_torch_saves_is_read_too(model, zipped, whole, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "model", types.SimpleNamespace(RNNModel=RNNModel, __file__=__file__))
    monkeypatch.setattr(RNNModel, "__module__", "model")
    torch.save(model if whole else model.state_dict(), tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    assert_same_weights(tmp_path / "a.pt", model)


def test_a_compressed_checkpoint_is_read(model, tmp_path):
    (tmp_path / "a.pt.gz").write_bytes(gzip.compress(old_file(model)))
    assert_same_weights(tmp_path / "a.pt.gz", model)


@pytest.mark.parametrize(("function", "refusal"), [("os.mkdir", "only plain data"), ("torch.os.mkdir", "not a whole")])
def test_nothing_that_a_checkpoint_names_is_called(function, refusal, tmp_path):
    with open(tmp_path / "a.pt", "wb") as stream:
        for value in (0x1950A86A20F9469CFC6C, 1001, {}, call(function, str(tmp_path / "ran")), []):
            OldPickler(stream, 2).dump(value)
    with pytest.raises(InputError, match=refusal):
        load_model(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_a_damaged_checkpoint_gives_weights_or_an_error(model, tmp_path):
    whole, path, generator = old_file(model), tmp_path / "a.pt", random.Random(0)
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.pt"):
            load_model(path)
    for _ in range(200):
        changed = bytearray(whole)
        changed[generator.randrange(len(whole))] = generator.randrange(256)
        path.write_bytes(changed)
        with suppress(InputError):
            load_model(path)


def test_the_vocabulary_must_be_the_checkpoint_s(model, tmp_path):
    (tmp_path / "a.pt").write_bytes(old_file(model))
    for words, cause in [
        ([*WORDS, "more"], "has 8 words, but a.pt has 7"),
        ([*WORDS[:-1], "She"], "other:7: 'She' is also on line 1"),
        (WORDS[:2], "has no line <eos>"),
    ]:
        (tmp_path / "other").write_text("\n".join(words))
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / "a.pt", vocabulary=tmp_path / "other")
    (tmp_path / "vocab.txt").unlink()
    with pytest.raises(InputError, match="pass --vocabulary"):
        load_model(tmp_path / "a.pt")
