"""A transformer's word vectors, computed once and kept on disk."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.graphs.io.files import StrPath, cache_folder, check_folder, digest, write_text, writing_in
from treeprobe.graphs.progress import Reporter, tell_listener
from treeprobe.models.language.pretrained import cached_commit, split_revision
from treeprobe.models.words.embedding import MASK
from treeprobe.models.words.shards import Shards, sentence_key
from treeprobe.models.words.transformer import Transformer

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}

_VERSION = 1
"""Of the way from words to vectors. Changing that way without raising this would mix old vectors with new."""
_SHARD_WORDS = 8192
_MODEL_FILES = (".safetensors", ".json", ".txt", ".model")

Sentences = Iterable[Sequence[str]]


@dataclass(frozen=True)
class Shape:
    """What can be known of a model without opening it again."""

    depth: int
    width: int
    has_mask: bool


def _folder_digest(folder: StrPath) -> str:
    files = sorted(path for path in Path(folder).iterdir() if path.suffix in _MODEL_FILES and path.is_file())
    return hashlib.sha256(json.dumps([(path.name, digest(path)) for path in files]).encode()).hexdigest()


@contextmanager
def _in_turn(path: Path) -> Iterator[None]:
    """Wait for any process that holds this lock. It only saves work: nothing breaks if two get past it."""
    check_folder(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path), writing_in(path.parent):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


class ContextualCache:
    """One model's vectors in one number format. The model is opened only for a sentence that the cache lacks."""

    def __init__(
        self, model: StrPath, dtype: str = "float32", device: torch.device | str = "cpu", revision: str | None = None
    ):
        """``model`` is a folder, or NAME or NAME@REVISION on the Hub. ``revision`` is one that a run has recorded."""
        require_known("contextual dtype", dtype, DTYPES)
        self.dtype, self.device = dtype, torch.device(device)
        self._transformer: Transformer | None = None
        self._layers: dict[int, Shards] = {}
        self.name, asked = split_revision(os.fspath(model))
        if revision is not None:
            self.name = os.fspath(model)
        elif os.path.isdir(model):
            self.name, revision = os.path.abspath(model), _folder_digest(model)
        elif (revision := cached_commit(self.name, asked)) is None:
            self._transformer = Transformer(os.fspath(model), self.device, DTYPES[dtype])  # which downloads it
            revision = str(self._transformer.revision)
        self.revision: str = revision
        """The model's commit on the Hub, or the digest of its folder."""
        if not re.fullmatch(r"[0-9a-f]{40,64}", revision):
            raise InputError("has no commit that its vectors could be kept under; save it, and name its folder", model)
        self.folder = cache_folder() / "contextual" / f"{revision[:40]}-{dtype}-v{_VERSION}"
        self.shape = self._read_shape()

    def _opened(self) -> Transformer:
        if self._transformer is None or self._transformer.device != self.device:
            self._transformer = Transformer(self._pinned(), self.device, DTYPES[self.dtype])
        return self._transformer

    def _pinned(self) -> str:
        """The name that opens this very revision."""
        if not os.path.isabs(self.name):
            return f"{self.name}@{self.revision}"
        for folder in (self.name, os.path.join(os.curdir, os.path.basename(self.name))):
            if os.path.isdir(folder) and _folder_digest(folder) == self.revision:
                return folder
        cause = "no longer holds the model that the run was trained with"
        raise InputError(f"{cause}; put that model's folder back, or in the current folder", self.name)

    def _read_shape(self) -> Shape:
        path = self.folder / "model.json"
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            return TypeAdapter(Shape).validate_json(path.read_bytes())
        model = self._opened()
        shape = Shape(model.depth, model.width, model.has_mask)
        write_text(path, json.dumps({"name": self.name, **asdict(shape)}) + "\n", overwrite=True)
        return shape

    def layer_number(self, layer: int | None) -> int:
        """The layer's number from 0. None is the last layer."""
        depth = self.shape.depth
        if layer is not None and not 0 <= layer <= depth:
            raise InputError(f"has no layer {layer}; choose one from 0, its embeddings, to {depth}", self.name)
        return depth if layer is None else layer

    def shards(self, layer: int) -> Shards:
        """The files that hold one layer's vectors."""
        return self._layers.setdefault(layer, Shards(self.folder / f"layer-{layer}"))

    def _missing(self, sentences: Mapping[bytes, Sequence[str]], layers: Sequence[int]) -> list[bytes]:
        """The keys of those that any of the layers lacks, shortest sentence first."""
        stores = [self.shards(layer) for layer in layers]
        for store in stores:
            store.refresh()
        lacking = [key for key in sentences if not all(key in store for store in stores)]
        return sorted(lacking, key=lambda key: (len(sentences[key]), key))

    def fill(self, sentences: Sentences, layers: Iterable[int | None], report: Reporter | None = None) -> int:
        """Cache the vectors of these sentences, each a list of words, at all these layers in one pass of the model.

        Returns how many sentences the model had to read. An interrupted call loses at most one shard's work.
        """
        wanted = {sentence_key(words): words for words in sentences}
        numbers = sorted(set(map(self.layer_number, layers)))
        if not self.shape.has_mask and any(MASK in words for words in wanted.values()):
            cause = "has no mask token to hide the verb with"
            raise InputError(f"{cause}; choose a masked language model, such as FacebookAI/roberta-base", self.name)
        if not self._missing(wanted, numbers):
            return 0
        with _in_turn(self.folder / f".{hashlib.sha256(b''.join(sorted(wanted))).hexdigest()[:32]}.lock"):
            missing, done = self._missing(wanted, numbers), 0
            for keys in _in_shards(missing, wanted):
                (report or tell_listener)(f"reading sentences with {self.name}", done, len(missing))
                self._compute({key: wanted[key] for key in keys}, numbers)
                done += len(keys)
        for layer in numbers:
            self.shards(layer).refresh()
        return len(missing)

    def _compute(self, sentences: Mapping[bytes, Sequence[str]], layers: Sequence[int]) -> None:
        layers = [layer for layer in layers if not all(key in self.shards(layer) for key in sentences)]
        lengths = [len(words) for words in sentences.values()]
        for layer, vectors in zip(layers, self._opened()(list(sentences.values()), layers)):
            store = self.shards(layer)
            new = {key: rows for key, rows in zip(sentences, vectors.split(lengths)) if key not in store}
            store.add(list(new), list(new.values()))


def _in_shards(keys: Sequence[bytes], sentences: Mapping[bytes, Sequence[str]]) -> Iterator[Sequence[bytes]]:
    start = words = 0
    for stop, key in enumerate(keys, 1):
        words += len(sentences[key])
        if words >= _SHARD_WORDS or stop == len(keys):
            yield keys[start:stop]
            start, words = stop, 0
