"""The processes that train one model: this one alone, or those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

from treeprobe.models.devices import find_device

_PATIENCE = timedelta(hours=6)
"""The others wait while the first process reads the corpus."""


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, rows: int) -> slice:
        """This process's rows of a batch."""
        return slice(rows * self.rank // self.size, rows * (self.rank + 1) // self.size)

    def total(self, values: Tensor) -> Tensor:
        """The sum over the processes, which all wait here."""
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def follow(self, choice: bool) -> bool:
        """The first process's choice."""
        if self.size == 1:
            return choice
        return bool(self.total(torch.tensor(int(choice and self.leads), device=self.device)))


def is_follower() -> bool:
    """Whether torchrun started this process as other than the first, which alone speaks."""
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"


@contextmanager
def join_team(device: str) -> Iterator[Team]:
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        yield Team(find_device(device))
        return
    target = find_device(device)
    if target == torch.device("cuda"):
        target = find_device(f"cuda:{os.environ['LOCAL_RANK']}")
    if target.type == "cuda":
        torch.cuda.set_device(target)
    distributed.init_process_group("nccl" if target.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Team(target, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
