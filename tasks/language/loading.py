"""Opening whichever kind of language model a user names."""

import os
import re
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.models.devices import find_device
from treeprobe.models.language.gulordava import load_gulordava
from treeprobe.models.language.huggingface import load_huggingface
from treeprobe.models.language.scoring import LanguageModel, WordModel
from treeprobe.tasks.language.runs import load_run

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.pt)(?<!\.pth)", re.ASCII)


def check_model(name: StrPath) -> None:
    """Refuse, before any work is done, what is neither on this machine nor could be a name on the Hub."""
    text = os.fspath(name)
    on_the_hub = isinstance(name, str) and _HUB_NAME.fullmatch(text) and not os.path.isdir(os.path.dirname(text))
    if not os.path.exists(text) and not on_the_hub:
        raise InputError("no such run, model folder or checkpoint; check the path", name)


def load_model(name: StrPath, device: str = "cpu", vocabulary: StrPath | None = None) -> LanguageModel:
    """A folder of ``lm train``, a Hugging Face name or folder, or a Gulordava checkpoint with its ``vocabulary``."""
    check_model(name)
    path, target = Path(name), find_device(device)
    if path.is_dir() and not (path / "config.json").exists():
        run = load_run(path, device)
        return WordModel(run.model, run.lexicon)
    if path.exists() and not path.is_dir():
        return load_gulordava(path, vocabulary, target)
    return load_huggingface(os.fspath(name), target)
