import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest
import tiny_models
import torch
from filelock import FileLock
from hypothesis import settings

from treeprobe import cli, graphs
from treeprobe.graphs.text.parser_models import quiet_stanza
from treeprobe.tasks import agreement
from treeprobe.tasks.reporting.pages import Picture

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is first imported

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that trains stanza's models or reads the public corpora is slow without saying so.

    Without DGL, the tests that are marked `dgl` or have the parameter ``backend="dgl"`` are skipped.
    """
    lacks_dgl = find_spec("dgl") is None
    for item in items:
        if {"models", "data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        on_dgl = hasattr(item, "callspec") and item.callspec.params.get("backend") == "dgl"
        if lacks_dgl and (on_dgl or item.get_closest_marker("dgl")):
            item.add_marker(pytest.mark.skip(reason="DGL is not installed"))


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    """Tests run side by side, so each takes one thread unless it asks for more."""
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def _quick_interpreter():
    if not torch.cuda.is_available():
        import interpreter

        interpreter.speed_up()


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TREEPROBE_DATA"):
        pytest.skip("TREEPROBE_DATA does not name the folder of public corpora")
    return Path(os.environ["TREEPROBE_DATA"])


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """A folder with small train.jsonl, valid.jsonl and test.jsonl files that share no sentence."""
    folder = tmp_path_factory.mktemp("generated")
    done = []
    for seed, (name, count) in enumerate({"test": 100, "valid": 60, "train": 400}.items()):
        agreement.generate("test", count, folder / f"{name}.jsonl", seed=seed, exclude=done)
        done.append(folder / f"{name}.jsonl")
    return folder


@pytest.fixture(scope="session")
def _tiny_bert(tmp_path_factory):
    from language_models import save_bert

    return save_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def bert(_tiny_bert, tmp_path, monkeypatch):
    """The folder of a tiny random BERT, whose vectors are cached in an empty folder, tmp_path / "cache"."""
    monkeypatch.setenv("TREEPROBE_CACHE", str(tmp_path / "cache"))
    return str(_tiny_bert)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A stanza model folder, trained by whichever of the test processes needs it first."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(shared / "models.lock"):
        if not (shared / "models").exists():
            torch.set_num_threads(1)
            draft = tmp_path_factory.mktemp("draft")
            with quiet_stanza():
                tiny_models.train(draft / "models", draft)
            (draft / "models").rename(shared / "models")
    return shared / "models"


@pytest.fixture(scope="session")
def parser(models):
    return graphs.load_parser(models)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line of a command that failed cleanly."""
        assert (self.code, self.out) == (1, "")
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs treeprobe in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            cli.main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def drawn(monkeypatch):
    """Each figure of a report by its name, instead of its files, whose rendering takes most of a test's time."""
    figures = {}

    def keep(figure, name, caption):
        figures[name] = figure
        return Picture(name, caption, {"svg": b""})

    monkeypatch.setattr(Picture, "of", keep)
    return figures
