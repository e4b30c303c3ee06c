"""The encoders: the contract that they keep, and finding one by name."""

from treeprobe.models.encoders.base import Encoder, EncoderConfig, lookup
from treeprobe.models.encoders.layouts import Layout, LayoutEncoder
from treeprobe.models.encoders.registry import ENCODERS, PAPER_ENCODERS, describe_encoders, find_encoder

__all__ = [
    "ENCODERS",
    "PAPER_ENCODERS",
    "Encoder",
    "EncoderConfig",
    "Layout",
    "LayoutEncoder",
    "describe_encoders",
    "find_encoder",
    "lookup",
]
