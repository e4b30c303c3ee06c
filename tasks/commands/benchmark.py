"""The benchmark command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from treeprobe.tasks import benchmark
from treeprobe.tasks.commands.options import Conllu, Device, EncoderOptions, Json, Overwrite, Precision, Threads, Trees
from treeprobe.tasks.commands.terminal import note, progress_bar, show


def bench(
    conllu: Conllu = None,
    trees: Trees = None,
    items: Annotated[list[Path] | None, Option(metavar="FILE", help="Agreement items to time; may repeat.")] = None,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="Or FILE.py:CLASS; may repeat. [default: the paper's four]")
    ] = None,
    options: EncoderOptions = None,
    contender: Annotated[
        list[str] | None,
        Option(
            "--contender",
            "--backend",
            metavar="NAME",
            help="fused, resident, triton, torch, dgl, prop_nodes_topo, pytorch-tree-lstm, recursion or nn.LSTM; "
            "may repeat.",
        ),
    ] = None,
    batch_size: Annotated[
        list[int] | None, Option(metavar="N", help="May repeat. [default: 1 32 256, and 1024 4096 on a GPU]")
    ] = None,
    hidden_size: Annotated[list[int] | None, Option(metavar="N", help="May repeat. [default: 100]")] = None,
    mode: Annotated[list[str] | None, Option(metavar="NAME", help="train or infer. [default: both]")] = None,
    device: Device = "cpu",
    threads: Threads = None,
    precision: Precision = "float32",
    rounds: Annotated[int, Option(metavar="N", help="Turns that each contender takes.")] = 5,
    seconds: Annotated[float, Option(metavar="S", help="The shortest turn.")] = 0.15,
    time_limit: Annotated[
        float, Option(metavar="S", help="Skip a contender's other rounds at a batch size after this many seconds.")
    ] = 10.0,
    compile_time: Annotated[bool, Option(help="Time a first call with an empty compile cache.")] = True,
    seed: Annotated[int, Option(metavar="S", help="For the weights and the batches.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write the JSON, a table and a figure here; repeat to resume.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Time training and inference against peers, on a treebank or on generated trees."""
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
