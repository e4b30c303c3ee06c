"""All the races of a grid, each kept as it ends so that an interrupted benchmark can go on."""

import hashlib
import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import TypedDict

import torch

from treeprobe.graphs.corpus import CorpusBuilder
from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, digest
from treeprobe.graphs.trees import MissingParseError
from treeprobe.models.batch import Batcher
from treeprobe.models.devices import find_device, using_precision, using_threads
from treeprobe.models.encoders import PAPER_ENCODERS, find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import source_of, stored_name
from treeprobe.models.words.embedding import Embedding, Vocabulary
from treeprobe.tasks.benchmark import machine
from treeprobe.tasks.benchmark.contenders import default_contenders, why_absent
from treeprobe.tasks.benchmark.grid import MODES, Grid, Results, Timing
from treeprobe.tasks.benchmark.racing import Race
from treeprobe.tasks.benchmark.workload import Workload
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.running.storage import read_json, write_json

WIDTH = 100
"""The width of the (random, frozen) word vectors."""

_RECURSION_LIMIT = 32
"""Unless asked for, the recursion sits out larger batches, which cost it seconds a step and gain it nothing."""

_LONGEST_TO_PROFILE = 0.5
"""A step of more seconds launches so many kernels that the profiler takes minutes over it."""


class _Unfinished(TypedDict):
    version: int
    digest: str
    """Of the machine, the sentences and the grid."""
    product_flops_per_second: list[dict[str, float]]
    results: list[Timing]


def _resume(path: StrPath | None, overwrite: bool, *facts: object) -> _Unfinished:
    key = hashlib.sha256(json.dumps(facts, default=vars).encode()).hexdigest()
    if path is not None and Path(path).exists():
        try:
            kept: _Unfinished = read_json(path)
            if isinstance(kept, dict) and (kept.get("version"), kept.get("digest")) == (1, key):
                return kept
            cause = "holds an unfinished benchmark of other options, other sentences or another machine"
            raise InputError(f"{cause}; choose another folder, or pass --overwrite", path)
        except InputError:
            if not overwrite:
                raise
    return {"version": 1, "digest": key, "product_flops_per_second": [], "results": []}


def run_benchmark(
    workload: Workload,
    grid: Grid | None = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
    *,
    unfinished: StrPath | None = None,
    overwrite: bool = False,
    on_result: Callable[[Timing], None] = lambda _: None,
) -> Results:
    """Run every race of the grid, and return the results as JSON values.

    Each result goes to ``on_result`` as it comes, and into the JSON file ``unfinished``, from which a repeated call
    goes on. With ``overwrite``, another benchmark's file is replaced. The caller removes it once the results are safe.
    """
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
        described, batchers = machine.describe_machine(device), dict(_batchers(workload, grid, device, skipped))
        own_files = [digest(file) for encoder in batchers if (file := source_of(encoder))]
        state = _resume(unfinished, overwrite, described, workload, grid, own_files)
        rows, rates = state["results"], state["product_flops_per_second"]
        options = {encoder: complete_options(find_encoder(encoder), grid.encoder_options) for encoder in batchers}
        races = [
            Settings(encoder=encoder, encoder_options=options[encoder], hidden_size=hidden, batch_size=size)
            for encoder, hidden, size in product(batchers, grid.hidden_sizes, grid.batch_sizes)
        ]

        def keep() -> None:
            if unfinished is not None:
                write_json(unfinished, state, overwrite=True, indent=1)

        for done, settings in enumerate(races):
            report(_title(settings), done, len(races))
            entrants = _entrants(names, settings, grid, rows, skipped)
            if modes := [mode for mode in grid.modes if mode not in {row["mode"] for row in _rows_of(settings, rows)}]:
                if settings.batch_size == grid.batch_sizes[0]:
                    with using_precision("float32", device):
                        rates.append(machine.product_rates(device))
                race = Race(entrants, batchers[settings.encoder], settings, grid)
                for timings in map(race.timings, modes):
                    rows += timings
                    keep()
                    for row in timings:
                        on_result(row)
                skipped |= {f"{name} for {_title(settings)}": reason for name, reason in race.skipped.items()}
        if not rows:
            raise InputError("none of those contenders implements any of those encoders; choose others")
        for hidden, size, mode in product(grid.hidden_sizes, grid.batch_sizes, grid.modes):
            report(f"comparing the encoders at hidden size {hidden}, batch {size}", len(races), len(races))
            alike = [each for each in races if (each.hidden_size, each.batch_size) == (hidden, size)]
            _compare_encoders(alike, mode, rows, batchers, grid)
            keep()
        # The profiler comes last, since once it has been used every launch is a little slower.
        for done, settings in enumerate(races if device.type == "cuda" else ()):
            report(f"profiling {_title(settings)}", done, len(races))
            quick = (row for row in _rows_of(settings, rows) if row["seconds_per_step"] < _LONGEST_TO_PROFILE)
            if waiting := [row for row in quick if row["gpu_busy_seconds_per_step"] is None]:
                race = Race(list({row["contender"] for row in waiting}), batchers[settings.encoder], settings, grid)
                for row in waiting:
                    row["gpu_busy_seconds_per_step"] = race.gpu_busy_seconds(row)
                keep()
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


def _compare_encoders(
    races: list[Settings], mode: str, rows: list[Timing], batchers: dict[str, Batcher], grid: Grid
) -> None:
    """The encoders race again, since the machine's speed can drift between one's race and the next."""
    entered = [(each, own) for each in races if (own := [row for row in _rows_of(each, rows) if row["mode"] == mode])]
    if len(entered) > 1 and "behind_first_encoder" not in entered[0][1][0]:
        leaders = [Race([own[0]["contender"]], batchers[each.encoder], each, grid) for each, own in entered]
        for (_, own), ratio in zip(entered, Race.against_first(leaders, mode)):
            for row in own:
                row["behind_first_encoder"] = ratio * row["lead_of_first"]


def _title(settings: Settings) -> str:
    return f"{settings.encoder}, hidden size {settings.hidden_size}, batch {settings.batch_size}"


def _rows_of(settings: Settings, rows: list[Timing], smaller_batches: bool = False) -> list[Timing]:
    model, size = (stored_name(settings.encoder), settings.hidden_size), settings.batch_size
    alike = (row for row in rows if (row["encoder"], row["hidden_size"]) == model)
    return [row for row in alike if (row["batch_size"] < size if smaller_batches else row["batch_size"] == size)]


def _entrants(
    names: list[str], settings: Settings, grid: Grid, rows: list[Timing], skipped: dict[str, str]
) -> list[str]:
    """Those that are not too slow for this race."""
    slow = {"recursion"} if settings.batch_size > _RECURSION_LIMIT and not grid.contenders else set()
    for row in _rows_of(settings, rows, smaller_batches=True):
        if row["seconds_per_step"] > grid.time_limit:
            slow.add(row["contender"])
            skipped[f"{row['contender']} for {_title(settings)}"] = "a smaller batch took longer than the time limit"
    return [name for name in names if name not in slow]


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
