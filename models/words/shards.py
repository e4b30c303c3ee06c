"""A folder of sentences' vectors, which many processes may read and add to at once."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from treeprobe.graphs.errors import is_out_of_memory
from treeprobe.graphs.io.files import write_bytes

_KEY_BYTES = 16


def sentence_key(words: Sequence[str]) -> bytes:
    return hashlib.sha256(json.dumps(list(words)).encode()).digest()[:_KEY_BYTES]


class Shards:
    """Each file, a shard, holds some sentences. It appears whole, never changes, and is mapped into memory."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._opened: set[Path] = set()
        self._places: dict[bytes, tuple[Tensor, int, int]] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def __getitem__(self, key: bytes) -> Tensor:
        """[words, width]."""
        vectors, start, stop = self._places[key]
        return vectors[start:stop]

    def refresh(self) -> None:
        """Take in the shards that have appeared."""
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._opened):
            try:
                with safe_open(path, "pt") as file:
                    keys, offsets, vectors = map(file.get_tensor, ("keys", "offsets", "vectors"))
            except SafetensorError as error:
                if is_out_of_memory(error):
                    raise
                warnings.warn(f"{path} is damaged, so it is removed and its vectors are made again", stacklevel=2)
                path.unlink(missing_ok=True)
                continue
            self._opened.add(path)
            bounds = offsets.tolist()
            for key, start, stop in zip(keys.numpy(), bounds, bounds[1:]):
                self._places.setdefault(key.tobytes(), (vectors, start, stop))

    def add(self, keys: Sequence[bytes], sentences: Sequence[Tensor]) -> None:
        """Write a shard of these sentences' vectors, which the next ``refresh`` takes in."""
        joined = b"".join(keys)
        tensors = {
            "keys": torch.tensor(np.frombuffer(joined, np.uint8)).view(-1, _KEY_BYTES),
            "offsets": torch.tensor([0, *map(len, sentences)]).cumsum(0),
            "vectors": torch.cat(list(sentences)),
        }
        name = hashlib.sha256(joined).hexdigest()[:32]
        with write_bytes(self.folder / f"{name}.safetensors", overwrite=True) as stream:
            stream.write(save(tensors))
