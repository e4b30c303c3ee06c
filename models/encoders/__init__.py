"""The encoders, by name."""

from typing import Any

from treeprobe.graphs.errors import InputError, unknown_name
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.encoders.bilstm import BiLSTMEncoder
from treeprobe.models.encoders.tree import ConstituencyEncoder, DependencyEncoder, HeadEncoder

__all__ = ["ENCODERS", "Encoder", "EncoderConfig", "describe_encoders", "find_encoder"]

ENCODERS: dict[str, type[Encoder]] = {
    "bilstm": BiLSTMEncoder,
    "dependency": DependencyEncoder,
    "constituency": ConstituencyEncoder,
    "head": HeadEncoder,
}


def find_encoder(name: str) -> type[Encoder]:
    if name not in ENCODERS:
        raise InputError(unknown_name("encoder", name, ENCODERS))
    return ENCODERS[name]


def describe_encoders() -> list[dict[str, Any]]:
    """Each encoder's name, needs and description, and its number of parameters at widths of 100."""
    return [
        {
            "name": name,
            "graphs": list(encoder.graphs),
            "description": (encoder.__doc__ or "").strip().partition("\n")[0],
            "parameters": sum(parameter.numel() for parameter in encoder(EncoderConfig(100, 100)).parameters()),
        }
        for name, encoder in ENCODERS.items()
    ]
