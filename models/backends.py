"""Which back end runs where."""

import torch

from treeprobe.graphs.errors import InputError, unknown_name

BACKENDS = ("dgl", "torch", "fused")


def check_backend(name: str | None) -> None:
    if name is not None and name not in BACKENDS:
        raise InputError(unknown_name("back end", name, BACKENDS))


def choose_backend(name: str | None, device: torch.device) -> str:
    """The back end that will run: the one named, or else the fastest that the device has."""
    check_backend(name)
    if name is None:
        return "fused" if device.type == "cpu" else "torch"
    if name == "fused" and device.type != "cpu":
        raise InputError(f"the fused back end runs on the CPU, not on {device}; leave the back end unset")
    return name
