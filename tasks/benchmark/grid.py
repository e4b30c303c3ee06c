"""What a benchmark times, and the form of its results."""

from dataclasses import dataclass, field
from typing import Any

from typing_extensions import NotRequired, TypedDict

from treeprobe.graphs.errors import InputError, require_known
from treeprobe.models.encoders import PAPER_ENCODERS, find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.tasks.benchmark.contenders import CONTENDERS
from treeprobe.tasks.classification.settings import Settings

MODES = ("train", "infer")


@dataclass(frozen=True, kw_only=True)
class Grid:
    """What to time. An empty tuple means all that the workload and the device allow."""

    encoders: tuple[str, ...] = ()
    contenders: tuple[str, ...] = ()
    batch_sizes: tuple[int, ...] = ()
    hidden_sizes: tuple[int, ...] = (100,)
    modes: tuple[str, ...] = MODES
    device: str = "cpu"
    threads: int | None = None
    precision: str = "float32"
    rounds: int = 5
    seconds: float = 0.15
    """The least that a contender runs in a round."""
    compile_time: bool = True
    seed: int = 0
    encoder_options: dict[str, Any] = field(default_factory=dict, hash=False)
    time_limit: float = 10.0
    """After this many seconds in a race, a contender sits out its other rounds; after as many in one step, the larger
    batches too."""

    def __post_init__(self) -> None:
        for name in self.encoders or PAPER_ENCODERS:
            complete_options(find_encoder(name), self.encoder_options)
        for name in self.contenders:
            require_known("contender", name, CONTENDERS)
        for name in self.modes:
            require_known("mode", name, MODES)
        if not all(1 <= size <= 65_536 for size in self.batch_sizes):
            raise InputError("a batch size must be from 1 to 65,536")
        for size in self.hidden_sizes:
            Settings(hidden_size=size, seed=self.seed)
        if self.rounds < 1 or not 0 <= self.seconds <= 600:
            raise InputError("there must be at least one round, of 0 to 600 seconds")
        if not 0 < self.time_limit <= 86_400:
            raise InputError("the time limit must be over 0 seconds, and at most a day")


class Timing(TypedDict):
    """One contender in one race."""

    encoder: str
    hidden_size: int
    batch_size: int
    mode: str
    contender: str
    threads: int
    sentences_per_second: float
    slowest_round: float
    fastest_round: float
    lead_of_first: float
    useful_flops_per_second: float | None
    peak_bytes: int | None
    output_difference: float
    share_of_product_rate: float | None
    rounds: int
    seconds_per_step: float
    gpu_busy_seconds_per_step: float | None
    behind_first_encoder: NotRequired[float]
    """A step's time over that of the first encoder's first contender, where there are several encoders."""


class Results(TypedDict):
    version: int
    machine: dict[str, Any]
    workload: dict[str, Any]
    grid: dict[str, Any]
    product_flops_per_second: dict[str, float]
    first_call_seconds: dict[str, dict[str, float]]
    skipped: dict[str, str]
    results: list[Timing]
