"""A trained language model and its record, in a folder that needs no other file."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.models.devices import find_device
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.vocabulary import Lexicon
from treeprobe.tasks.language.corpus import TRAIN, VALID
from treeprobe.tasks.language.settings import Settings
from treeprobe.tasks.running.storage import read_json, read_tensors, write_json, write_tensors

FORMAT, FORMAT_VERSION = "treeprobe language model", 1
RECORD, WORDS, WEIGHTS, CHECKPOINT = "run.json", "words.json", "weights.safetensors", "checkpoint.safetensors"
NEW_WORDS = "tokens.json"
"""The words of the token files, which become ``WORDS`` once training has finished."""
SCRATCH = (NEW_WORDS, TRAIN, VALID, CHECKPOINT)
FILES = (RECORD, WORDS, WEIGHTS, *SCRATCH)


@dataclass(frozen=True)
class Run:
    folder: Path
    model: WordLSTM
    lexicon: Lexicon
    settings: Settings
    record: dict[str, Any]
    """The contents of run.json."""


def check_format(record: Any, path: StrPath) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT or not isinstance(record.get("recipe"), dict):
        raise InputError("does not belong to a language model; name a folder that `lm train` wrote", path)
    if record.get("version") != FORMAT_VERSION:
        cause = f"is in format {quote(record.get('version'))}, and this release reads {FORMAT_VERSION}"
        raise InputError(f"{cause}; upgrade treeprobe", path)


def read_record(folder: StrPath) -> dict[str, Any]:
    path = Path(folder, RECORD)
    if not path.is_file():
        if Path(folder, CHECKPOINT).exists():
            raise InputError("its training is unfinished; repeat the `lm train` command to resume it", folder)
        raise InputError(f"is not a run, as it has no {RECORD}; name a folder that `lm train` wrote", folder)
    record: dict[str, Any] = read_json(path)
    check_format(record, path)
    return record


def read_words(path: Path) -> Lexicon:
    words = read_json(path)
    try:
        return Lexicon(words)
    except (LookupError, TypeError):
        raise InputError("is not a model's list of words; restore it from a copy", path) from None


def save_run(folder: Path, model: WordLSTM, record: dict[str, Any]) -> None:
    """Replace any earlier run. The record goes last, since that is what marks a run as finished."""
    (folder / RECORD).unlink(missing_ok=True)
    write_json(folder / WORDS, read_json(folder / NEW_WORDS), overwrite=True, indent=0)
    write_tensors(folder / WEIGHTS, model.state_dict(), overwrite=True)
    write_json(folder / RECORD, record)


def load_run(folder: StrPath, device: str = "cpu") -> Run:
    """Open a run for scoring or further training. Nothing in it is executed."""
    target, folder, record = find_device(device), Path(folder), read_record(folder)
    if (folder / CHECKPOINT).exists():
        warnings.warn(f"{folder} is being retrained; until that finishes it holds the earlier run", stacklevel=2)
    lexicon, (weights, _) = read_words(folder / WORDS), read_tensors(folder / WEIGHTS)
    try:
        settings = Settings(**record["recipe"]["settings"])
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("a weight is not a finite number")
        with torch.random.fork_rng([]):  # opening a run should not move the caller's random numbers
            model = settings.new_model(len(lexicon))
        model.load_state_dict(weights)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"its files do not fit together ({detail}); copy the whole run again", folder) from None
    return Run(folder, model.to(target).eval(), lexicon, settings, record)
