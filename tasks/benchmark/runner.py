"""The races: check that the contenders agree, warm them up, then time them in turn on the same batches."""

import gc
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, TypedDict

import numpy as np
import torch

from treeprobe.graphs.corpus import CorpusBuilder
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.trees import MissingParseError
from treeprobe.models.batch import Batcher
from treeprobe.models.devices import find_device, using_precision, using_threads
from treeprobe.models.encoders import PAPER_ENCODERS, find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import stored_name
from treeprobe.models.layers import has_compiled_layers
from treeprobe.models.words.embedding import Embedding, Vocabulary
from treeprobe.tasks.benchmark import machine
from treeprobe.tasks.benchmark.contenders import CONTENDERS, PEERS, Contender, default_contenders, why_absent
from treeprobe.tasks.benchmark.flops import useful_flops
from treeprobe.tasks.benchmark.workload import Workload
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.running.settings import require_known

MODES = ("train", "infer")
WIDTH = 100
"""The width of the (random, frozen) word vectors."""

_TOLERANCES = {"float32": 1e-4, "tf32": 1e-2, "bf16": 5e-2}
_RECURSION_LIMIT = 32
"""Unless asked for, the recursion sits out larger batches, which cost it seconds a step and gain it nothing."""

Steps = Indices
"""A row of sentence numbers for each batch."""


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


class Results(TypedDict):
    version: int
    machine: dict[str, Any]
    workload: dict[str, Any]
    grid: dict[str, Any]
    product_flops_per_second: dict[str, float]
    first_call_seconds: dict[str, dict[str, float]]
    skipped: dict[str, str]
    results: list[Timing]


def run_benchmark(
    workload: Workload, grid: Grid | None = None, report: Callable[[str, int, int], None] = lambda *_: None
) -> Results:
    """Run every race of the grid, and return the results as JSON values."""
    grid = grid or Grid()
    device = find_device(grid.device)
    reasons = {name: why_absent(name, device) for name in grid.contenders or default_contenders(device)}
    skipped = {name: reason for name, reason in reasons.items() if reason}
    if grid.contenders and skipped:
        raise InputError("; ".join(f"{name} cannot take part: {reason}" for name, reason in skipped.items()))
    names = [name for name in reasons if name not in skipped]
    sizes = grid.batch_sizes or ((1, 32, 256) if device.type == "cpu" else (1, 32, 256, 1024, 4096))
    grid = replace(grid, batch_sizes=sizes, hidden_sizes=grid.hidden_sizes or (100,), modes=grid.modes or MODES)

    with using_precision(grid.precision, device), using_threads(grid.threads), torch.random.fork_rng([]):
        batchers = dict(_batchers(workload, grid, device, skipped))
        races = list(product(batchers, grid.hidden_sizes, grid.batch_sizes))
        rows: list[Timing] = []
        rates = []
        for done, (encoder, hidden, size) in enumerate(races):
            report(f"{encoder}, hidden size {hidden}, batch {size}", done, len(races))
            if size == grid.batch_sizes[0]:
                with using_precision("float32", device):
                    rates.append(machine.product_rates(device))
            able = [name for name in names if name not in PEERS or encoder in PEERS[name][1]]
            if size > _RECURSION_LIMIT and not grid.contenders and "recursion" in able:
                able.remove("recursion")
            settings = Settings(
                encoder=encoder, encoder_options=grid.encoder_options, hidden_size=hidden, batch_size=size
            )
            rows += _race(able, batchers[encoder], settings, grid)
        if not rows:
            raise InputError("none of those contenders implements any of those encoders; choose others")
        described = machine.describe_machine(device)
    compiled = [name for name in names if name in ("fused", "triton") and grid.compile_time]
    report("timing the first call in a new process" if compiled else "done", len(races), len(races))
    by_library = {library: statistics.median(sample[library] for sample in rates) for library in rates[0]}
    for row in rows:
        row["share_of_product_rate"] = (rate := row["useful_flops_per_second"]) and rate / max(by_library.values())
    lengths = [len(sentence.words) for sentence in workload.sentences]
    return {
        "version": 1,
        "machine": described,
        "workload": {"name": workload.name, "sentences": len(lengths), "mean_words": statistics.mean(lengths)},
        "grid": asdict(grid),
        "product_flops_per_second": by_library,
        "first_call_seconds": {name: machine.first_call_seconds(name, device) for name in compiled},
        "skipped": skipped,
        "results": rows,
    }


def _batchers(
    workload: Workload, grid: Grid, device: torch.device, skipped: dict[str, str]
) -> Iterator[tuple[str, Batcher]]:
    for encoder in grid.encoders or PAPER_ENCODERS:
        builder = CorpusBuilder((kind := find_encoder(encoder)).graphs, labelled=kind.labelled)
        try:
            for sentence, focus in zip(workload.sentences, workload.focus):
                builder.add(sentence, focus)
        except MissingParseError as error:
            if grid.encoders:
                raise InputError(
                    f"{error}, which {encoder} needs; add it, or choose another encoder", workload.name
                ) from None
            skipped[encoder] = f"the workload {error}"
            continue
        corpus = builder.build()
        vocabulary = Vocabulary(corpus.types)
        table = torch.randn(len(vocabulary), WIDTH, generator=torch.Generator().manual_seed(grid.seed)) / 2
        yield encoder, Batcher(corpus, Embedding(vocabulary, table.to(device)), corpus.labels)


def _draw_rounds(count: int, size: int, grid: Grid) -> list[Steps]:
    """Each round's batches: enough to even out the sentences, and few enough for the slowest contender."""
    random = np.random.default_rng(grid.seed)
    steps = 24 if size == 1 else max(1, 128 // size) if size >= 32 else max(4, 24 // size)
    return [
        np.stack([random.choice(count, size, replace=size > count) for _ in range(steps)]) for _ in range(grid.rounds)
    ]


def _check_agreement(contenders: list[Contender], steps: Steps, tolerance: float) -> dict[str, float]:
    """How far each one's outputs are from the first's, relative to the largest. Too far is an error."""
    outputs = []
    for contender in contenders:
        contender.model.eval()
        outputs.append(torch.cat(contender.infer(steps)))
    errors = {
        c.name: float((out - outputs[0]).abs().max() / outputs[0].abs().max()) for c, out in zip(contenders, outputs)
    }
    for name, error in errors.items():
        if not error <= tolerance:
            cause = f"the outputs of {name} and {contenders[0].name} differ by {error:.1e}"
            raise InputError(f"{cause}, so they were not timed; please report this")
    return errors


def _run(contender: Contender, mode: str, steps: Steps) -> None:
    (contender.train if mode == "train" else contender.infer)(steps)


def _seconds_a_pass(contender: Contender, mode: str, steps: Steps, least: float, device: torch.device) -> float:
    contender.reset()
    gc.collect()  # so that nobody pays for another's garbage
    _run(contender, mode, steps[-1:])  # or for the caches and threads that another left behind
    passes, total = 0, 0.0
    while not passes or total < least:
        total += machine.seconds_for(partial(_run, contender, mode, steps), device)
        passes += 1
    return total / passes


def _take_turns(
    contenders: list[Contender], mode: str, rounds: list[Steps], least: float, device: torch.device
) -> tuple[dict[str, int], dict[str, list[float]]]:
    """Each contender's best number of threads, and its seconds in each round with that many.

    Small operations can be slower on all the cores than on one, so both run unless one falls far behind.
    """
    counts = dict.fromkeys([torch.get_num_threads(), *[1] * (device.type == "cpu")])
    times: dict[str, dict[int, list[float]]] = {c.name: {count: [] for count in counts} for c in contenders}
    for number, steps in enumerate(rounds):
        for turn in range(len(contenders)):
            contender = contenders[(number + turn) % len(contenders)]
            own = times[contender.name]
            for count, seconds in own.items():
                with using_threads(count):
                    seconds.append(_seconds_a_pass(contender, mode, steps, least, device))
            if len(own) > 1 and number == 0 and own[1][0] > 1.3 * min(seconds[0] for seconds in own.values()):
                del own[1]
    best = {
        name: min((statistics.median(seconds), count) for count, seconds in own.items())[1]
        for name, own in times.items()
    }
    return best, {name: own[best[name]] for name, own in times.items()}


def _race(names: list[str], batcher: Batcher, settings: Settings, grid: Grid) -> Iterator[Timing]:
    device, size = batcher.embedding.device, settings.batch_size
    torch.manual_seed(grid.seed)
    model = Classifier(settings, batcher.embedding, batcher.corpus.labels, encoder=find_encoder(settings.encoder))
    if not has_compiled_layers(model.to(device)):
        names = [name for name in names if name not in ("fused", "triton")]
    if not names:
        return
    rounds = _draw_rounds(len(batcher.corpus), size, grid)
    targets = np.random.default_rng([grid.seed, 1]).integers(2, size=len(batcher.corpus))
    contenders = [Contender(name, model, batcher, targets) for name in names]
    for contender, steps in product(contenders, rounds):
        contender.prepare(steps.ravel())
    errors = _check_agreement(contenders, rounds[0], _TOLERANCES[grid.precision])
    batches = [[batcher(chosen) for chosen in steps] for steps in rounds]

    for mode in grid.modes:
        memory = {}
        for contender in contenders:
            contender.model.train(mode == "train")
            one_step = partial(_run, contender, mode, rounds[0][:1])
            one_step()
            memory[contender.name] = machine.peak_bytes(one_step, device)
        threads, seconds = _take_turns(contenders, mode, rounds, grid.seconds, device)
        for name, times in seconds.items():
            rates = [size * len(rounds[0]) / time for time in times]
            flops = None
            if settings.encoder in PAPER_ENCODERS:  # the only ones whose arithmetic is counted
                work = (sum(useful_flops(b, settings.hidden_size, name, mode == "train") for b in r) for r in batches)
                flops = statistics.median(count / time for count, time in zip(work, times))
            yield {
                "encoder": stored_name(settings.encoder),
                "hidden_size": settings.hidden_size,
                "batch_size": size,
                "mode": mode,
                "contender": name,
                "threads": threads[name],
                "sentences_per_second": statistics.median(rates),
                "slowest_round": min(rates),
                "fastest_round": max(rates),
                "lead_of_first": statistics.median(own / first for own, first in zip(times, seconds[names[0]])),
                "useful_flops_per_second": flops,
                "peak_bytes": memory[name],
                "output_difference": errors[name],
                "share_of_product_rate": None,  # known once all the races have run
            }
