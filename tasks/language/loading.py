"""Opening whichever kind of language model a user names."""

import os
import re
import warnings
from pathlib import Path

import torch

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.text.paragraphs import END
from treeprobe.models.devices import find_device
from treeprobe.models.language.gulordava import load_gulordava
from treeprobe.models.language.huggingface import SubwordModel
from treeprobe.models.language.masked import MaskedModel
from treeprobe.models.language.pretrained import open_pretrained, split_revision
from treeprobe.models.language.rnng import RNNG
from treeprobe.models.language.rnng_model import RNNGModel
from treeprobe.models.language.scoring import DEFAULT_BEAM, LanguageModel
from treeprobe.models.language.word_model import WordModel
from treeprobe.tasks.language.runs import load_run

DTYPES = {"float32": torch.float32, "float64": torch.float64, "bfloat16": torch.bfloat16, "float16": torch.float16}

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(?<!\.pt)(?<!\.pth)", re.ASCII)


def check_model(name: StrPath) -> None:
    """Refuse, before any work is done, what is neither on this machine nor could be a name on the Hub."""
    text, _ = split_revision(os.fspath(name))
    on_the_hub = isinstance(name, str) and _HUB_NAME.fullmatch(text) and not os.path.isdir(os.path.dirname(text))
    if not os.path.exists(text) and not on_the_hub:
        raise InputError("no such run, model folder or checkpoint; check the path", name)


def load_model(
    name: StrPath,
    device: str = "cpu",
    vocabulary: StrPath | None = None,
    start_token: str | None = None,
    dtype: str = "float32",
    beam: int = DEFAULT_BEAM,
) -> LanguageModel:
    """A folder of ``lm train``, a Hugging Face NAME[@REVISION] or folder, or a Gulordava checkpoint.

    ``vocabulary`` is such a checkpoint's. ``start_token`` is read before each text: by default the token that
    separates documents, and nothing if it is "none". ``dtype`` is the number format of the weights. ``beam`` is the
    size of an RNNG's search for parses, and means nothing to other models.
    """
    check_model(name)
    require_known("dtype", dtype, DTYPES)
    path, target = Path(name), find_device(device)
    if path.is_dir() and not (path / "config.json").exists():
        run = load_run(path, device)
        network = run.model.to(DTYPES[dtype])
        if not isinstance(network, RNNG):
            return WordModel(network, run.lexicon, start_token)
        if start_token not in (None, END):
            warnings.warn(f"{name} is an RNNG, which keeps its own start token", stacklevel=2)
        model = RNNGModel(network, run.lexicon, beam)
        if run.settings.control == "left":
            cause = f"a beam of {beam:,} follows at most {model.search.word_beam:,} sentence lengths"
            warnings.warn(
                f"{name} has left-branching trees, for which {cause}, and scores other sentences far too low; "
                "choose a --beam of well over ten times the longest sentence's number of words",
                stacklevel=2,
            )
        return model
    if path.exists() and not path.is_dir():
        lstm, lexicon = load_gulordava(path, vocabulary)
        return WordModel(lstm.to(target, DTYPES[dtype]), lexicon, start_token)
    opened = open_pretrained(os.fspath(name), target, DTYPES[dtype])
    if opened.kind == "causal":
        return SubwordModel(opened, start_token)
    if start_token is not None:
        warnings.warn(f"{name} is a masked model, which keeps its own start token", stacklevel=2)
    return MaskedModel(opened)
