"""One race: check that the contenders agree, warm them up, then time them in turn on the same batches."""

import gc
import math
import statistics
from functools import partial

import numpy as np
import torch

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.forest import Indices
from treeprobe.models.batch import Batcher
from treeprobe.models.devices import using_threads
from treeprobe.models.encoders import PAPER_ENCODERS, find_encoder
from treeprobe.models.encoders.registry import stored_name
from treeprobe.tasks.benchmark import machine
from treeprobe.tasks.benchmark.contenders import RESIDENT, Contender, GaveWay, implements
from treeprobe.tasks.benchmark.flops import useful_flops
from treeprobe.tasks.benchmark.grid import Grid, Timing
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.settings import Settings

_TOLERANCES = {"float32": 1e-4, "tf32": 1e-2, "bf16": 5e-2}

Steps = Indices
"""A row of sentence numbers for each batch."""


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
        outputs.append(contender.infer(steps))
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
    once = machine.seconds_for(partial(_run, contender, mode, steps), device)
    if once >= least:
        return once
    passes = math.ceil(least / once)  # without a pause, in which a GPU would stand idle as it never does in training
    return machine.seconds_for(partial(_run, contender, mode, np.tile(steps, (passes, 1))), device) / passes


def _take_turns(
    contenders: list[Contender], mode: str, rounds: list[Steps], grid: Grid, device: torch.device
) -> list[tuple[int, list[float]]]:
    """Each contender's best number of threads, and its seconds with that many in each round that it ran.

    Small operations can be slower on all the cores than on one, so both run unless one falls far behind.
    """
    counts = dict.fromkeys([torch.get_num_threads(), *[1] * (device.type == "cpu")])
    times: dict[Contender, dict[int, list[float]]] = {c: {count: [] for count in counts} for c in contenders}
    for number, steps in enumerate(rounds):
        for turn in range(len(contenders)):
            contender = contenders[(number + turn) % len(contenders)]
            own = times[contender]
            if sum(map(sum, own.values())) > grid.time_limit:
                continue
            for count, seconds in own.items():
                with using_threads(count):
                    seconds.append(_seconds_a_pass(contender, mode, steps, grid.seconds, device))
            if len(own) > 1 and number == 0 and own[1][0] > 1.3 * min(seconds[0] for seconds in own.values()):
                del own[1]
    return [min(own.items(), key=lambda each: statistics.median(each[1])) for own in times.values()]


def _median_ratio(times: list[float], first: list[float]) -> float:
    return statistics.median(own / leader for own, leader in zip(times, first))


class Race:
    """Those of the named contenders that have the settings' encoder, at its hidden size and batch size."""

    def __init__(self, names: list[str], batcher: Batcher, settings: Settings, grid: Grid):
        self._batcher, self._settings, self._grid, self._device = batcher, settings, grid, batcher.embedding.device
        torch.manual_seed(grid.seed)
        model = Classifier(settings, batcher.embedding, batcher.corpus.labels, encoder=find_encoder(settings.encoder))
        model.to(self._device)
        targets = np.random.default_rng([grid.seed, 1]).integers(2, size=len(batcher.corpus))
        self.skipped: dict[str, str] = {}
        self._rounds = _draw_rounds(len(batcher.corpus), settings.batch_size, grid)
        self._contenders = [
            Contender(name, model, batcher, targets) for name in names if implements(name, settings.encoder, model)
        ]

    def timings(self, mode: str) -> list[Timing]:
        contenders, rounds, settings, device = self._contenders, self._rounds, self._settings, self._device
        for contender in list(contenders):
            try:
                contender.reset()
                contender.prepare(np.stack(rounds), mode == "train")
            except GaveWay as error:
                self.skipped[contender.name] = str(error)
                contenders.remove(contender)
        if not contenders:
            return []
        errors = _check_agreement(contenders, rounds[0], _TOLERANCES[self._grid.precision])
        memory = {}
        for contender in contenders:
            contender.model.train(mode == "train")
            one_step = partial(_run, contender, mode, rounds[0][:1])
            one_step()
            # A CUDA graph keeps its memory between steps, so a step shows none.
            memory[contender.name] = None if contender.name == RESIDENT else machine.peak_bytes(one_step, device)
        turns, rows = _take_turns(contenders, mode, rounds, self._grid, device), []
        first = turns[0][1]
        for name, (threads, times) in zip((contender.name for contender in contenders), turns):
            rates = [rounds[0].size / time for time in times]
            row: Timing = {
                "encoder": stored_name(settings.encoder),
                "hidden_size": settings.hidden_size,
                "batch_size": settings.batch_size,
                "mode": mode,
                "contender": name,
                "threads": threads,
                "sentences_per_second": statistics.median(rates),
                "slowest_round": min(rates),
                "fastest_round": max(rates),
                "lead_of_first": _median_ratio(times, first),
                "useful_flops_per_second": self._flops_per_second(name, mode, times),
                "peak_bytes": memory[name],
                "output_difference": errors[name],
                "share_of_product_rate": None,  # known once all the races have run
                "rounds": len(times),
                "seconds_per_step": settings.batch_size / statistics.median(rates),
                "gpu_busy_seconds_per_step": None,  # likewise
            }
            rows.append(row)
        return rows

    @staticmethod
    def against_first(races: "list[Race]", mode: str) -> list[float]:
        """A step of each race's first contender over that of the first race's. They take turns on the same batches."""
        first, leaders = races[0], [race._contenders[0] for race in races]
        for leader in leaders:
            leader.prepare(np.stack(first._rounds), mode == "train")
            leader.model.train(mode == "train")
        turns = _take_turns(leaders, mode, first._rounds, first._grid, first._device)
        return [_median_ratio(times, turns[0][1]) for _, times in turns]

    def _flops_per_second(self, name: str, mode: str, times: list[float]) -> float | None:
        if self._settings.encoder not in PAPER_ENCODERS or self._settings.encoder_options:
            return None  # only the paper's arithmetic is counted
        count = partial(useful_flops, size=self._settings.hidden_size, contender=name, training=mode == "train")
        work = (sum(count(self._batcher(chosen)) for chosen in steps) for steps in self._rounds)
        return statistics.median(flops / time for time, flops in zip(times, work))

    def gpu_busy_seconds(self, row: Timing) -> float | None:
        """Of a step of the row's contender. A slow one is watched for fewer, since it launches thousands of kernels."""
        (contender,), mode = (each for each in self._contenders if each.name == row["contender"]), row["mode"]
        steps = np.concatenate(self._rounds)[: math.ceil(0.02 / row["seconds_per_step"])]
        contender.model.train(mode == "train")
        _run(contender, mode, steps)
        total = machine.gpu_busy_seconds(partial(_run, contender, mode, steps), self._device)
        return total and total / len(steps)
