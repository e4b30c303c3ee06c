"""Attention in place of a parse."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.models.batch import Batch
from treeprobe.models.devices import send
from treeprobe.models.encoders.base import Encoder, EncoderConfig, counted, lookup
from treeprobe.models.encoders.focus import focus_or_mean
from treeprobe.models.encoders.padding import Padding

_FREQUENCIES = 16


class _Block(nn.Module):
    """A pre-norm layer like ``nn.TransformerEncoderLayer``, but that only its attention sees padding."""

    def __init__(self, size: int, heads: int):
        super().__init__()
        self.heads = heads
        self.queries_keys_values = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 3 * size))
        self.attended = nn.Linear(size, size)
        self.feed = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))

    def forward(self, h: Tensor, padding: Padding) -> Tensor:
        mixed = []
        for group, real in zip(padding.pad(self.queries_keys_values(h)), padding.real):
            q, k, v = group.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
            mixed.append(nn.functional.scaled_dot_product_attention(q, k, v, real[:, None, None]).transpose(1, 2))
        h = h + self.attended(padding.unpad(mixed).flatten(1))
        out: Tensor = h + self.feed(h)
        return out


class TransformerEncoder(Encoder):
    """A small Transformer, with positions counted from the mask and read there."""

    defaults: ClassVar[Mapping[str, Any]] = {"layers": 2, "heads": 2}

    def __init__(self, config: EncoderConfig):
        super().__init__(config)
        size, heads = config.hidden_size, counted(self, "heads")
        if size % heads:
            raise InputError(f"the hidden size must be a multiple of the {heads} heads")
        self.words, self.positions = nn.Linear(config.input_size, size), nn.Linear(2 * _FREQUENCIES, size, bias=False)
        self.blocks = nn.ModuleList(_Block(size, heads) for _ in range(counted(self, "layers")))
        self.norm = nn.LayerNorm(size)

    def node_states(self, batch: Batch) -> Tensor:
        device, padding = batch.vectors.device, Padding(batch)
        origins = batch.offsets[:-1] + batch.focus.clip(0)  # without a focus, the first word
        (distances,) = send(device, np.arange(len(batch.tokens)) - origins.repeat(batch.lengths))
        angles = distances[:, None] * torch.logspace(0, -2, _FREQUENCIES, device=device, dtype=batch.vectors.dtype)
        h = lookup(self.words(batch.vectors), batch.tokens) + self.positions(torch.cat([angles.sin(), angles.cos()], 1))
        for block in self.blocks:
            h = block(h, padding)
        states: Tensor = self.norm(h)
        return states

    def forward(self, batch: Batch) -> Tensor:
        return focus_or_mean(batch, self.node_states(batch))
