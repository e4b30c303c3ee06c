"""The benchmark command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from treeprobe.tasks import benchmark
from treeprobe.tasks.commands.help import (
    INPUT,
    MODEL,
    OUTPUT,
    TIMING,
    option,
    switch,
)
from treeprobe.tasks.commands.options import Conllu, Device, EncoderOptions, Json, Overwrite, Precision, Threads, Trees
from treeprobe.tasks.commands.terminal import note, progress_bar, show


def bench(
    conllu: Conllu = None,
    trees: Trees = None,
    items: Annotated[
        list[Path] | None, option(INPUT, "FILE", "Time the sentences of this file of agreement items.")
    ] = None,
    encoder: Annotated[
        list[str] | None,
        option(
            MODEL,
            "NAME",
            "Time this encoder: a name that `treeprobe encoders` lists, or your own as FILE.py:CLASS.",
            default="bilstm, dependency, constituency and head, as far as the parses allow",
        ),
    ] = None,
    options: EncoderOptions = None,
    contender: Annotated[
        list[str] | None,
        option(
            TIMING,
            "NAME",
            "Time this implementation. Treeprobe's own are fused, torch and dgl, and on a GPU triton and resident. "
            "The others are prop_nodes_topo (DGL's), pytorch-tree-lstm, recursion (a node at a time) and nn.LSTM.",
            "--contender",
            "--backend",
            default="those that suit the device",
        ),
    ] = None,
    batch_size: Annotated[
        list[int] | None,
        option(MODEL, "N", "Time batches of this many sentences.", default="1 32 256, and on a GPU also 1024 4096"),
    ] = None,
    hidden_size: Annotated[
        list[int] | None, option(MODEL, "N", "Time hidden states with this many dimensions.", default="100")
    ] = None,
    mode: Annotated[
        list[str] | None, option(TIMING, "NAME", "Time training steps (train) or inference (infer).", default="both")
    ] = None,
    device: Device = "cpu",
    threads: Threads = None,
    precision: Precision = "float32",
    rounds: Annotated[int, option(TIMING, "N", "Time each implementation this many times, and report the median.")] = 5,
    seconds: Annotated[
        float, option(TIMING, "S", "Run each implementation for at least this many seconds in a round.")
    ] = 0.15,
    time_limit: Annotated[
        float,
        option(
            TIMING,
            "S",
            "Once an implementation has run for this many seconds at one batch size, skip its remaining rounds.",
        ),
    ] = 10.0,
    compile_time: Annotated[
        bool,
        switch(
            TIMING,
            "--compile-time/--no-compile-time",
            "Also time the first call in a new process, which includes compiling.",
        ),
    ] = True,
    seed: Annotated[int, option(MODEL, "S", "Seed the weights, the batches and any generated trees.")] = 0,
    out: Annotated[
        Path | None,
        option(
            OUTPUT,
            "DIR",
            "Write the results as JSON, a table and a figure to this folder. An interrupted command then resumes "
            "when repeated.",
        ),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure the speed of training and inference against other implementations.

    The sentences come from a treebank (--conllu, --trees or both) or from --items. Without those, trees are generated.
    The default comparison takes several minutes.

    In the table, a contender is one implementation of the encoder. Its range runs from the slowest round to the
    fastest, and "behind" is its time over the first contender's. GFLOP/s is its rate of useful arithmetic, in billions
    of operations a second, and "share" compares that with the rate of one large matrix product. MB is the memory that
    one step takes, in megabytes.

    Examples:
        treeprobe bench --encoder dependency --batch-size 32
        treeprobe bench --trees data/gum/dev.ptb.xz --encoder constituency --hidden-size 100 256 --out speed
    """
    from treeprobe.models.encoders.options import parse_options
    from treeprobe.tasks.benchmark.report import UNFINISHED, check_outputs, report_lines, result_line, write_report
    from treeprobe.tasks.running.storage import sole_writer

    grid = benchmark.Grid(
        encoders=tuple(encoder or ()), contenders=tuple(contender or ()), batch_sizes=tuple(batch_size or ()),
        hidden_sizes=tuple(hidden_size or ()), modes=tuple(mode or ()), device=device, threads=threads,
        precision=precision, rounds=rounds, seconds=seconds, compile_time=compile_time, seed=seed,
        encoder_options=parse_options(options or ()), time_limit=time_limit,
    )  # fmt: skip
    if out is not None:
        check_outputs(out, overwrite)
    workload = benchmark.load_workload(conllu=conllu, trees=trees, items=items or (), seed=seed)
    unfinished = None if out is None else out / UNFINISHED
    with nullcontext() if out is None else sole_writer(out, [UNFINISHED]):
        with progress_bar() as update:
            result = benchmark.run_benchmark(
                workload,
                grid,
                update,
                unfinished=unfinished,
                overwrite=overwrite,
                on_result=lambda row: note(result_line(row)),
            )
        show(result, as_json, *report_lines(result))
        if unfinished:
            write_report(result, unfinished.parent, overwrite)
            unfinished.unlink()
