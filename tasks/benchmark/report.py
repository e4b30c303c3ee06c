"""A benchmark's results as a table, a figure and files."""

from itertools import product
from operator import itemgetter
from pathlib import Path

from matplotlib.ticker import LogLocator

from treeprobe.graphs.io.files import StrPath, check_output, write_text
from treeprobe.tasks.benchmark.contenders import CONTENDERS
from treeprobe.tasks.benchmark.grid import Results, Timing
from treeprobe.tasks.reporting.figures import add_legend, new_figure, series_styles, write_figure
from treeprobe.tasks.reporting.tables import table
from treeprobe.tasks.running.storage import write_json

_FILES = ("results.json", "table.txt", "speed.png")
UNFINISHED = "unfinished.json"
_MODES = {"train": "training", "infer": "inference"}


def _cells(row: Timing, on_gpu: bool, first_encoder: str | None) -> dict[str, object]:
    ratio, times = row.get("behind_first_encoder"), {}
    if on_gpu:
        busy = row["gpu_busy_seconds_per_step"]
        times = {"wall ms": f"{row['seconds_per_step'] * 1e3:,.2f}", "GPU ms": f"{busy * 1e3:,.2f}" if busy else "-"}
    return {
        "encoder": row["encoder"],
        "mode": row["mode"],
        "contender": row["contender"],
        "hidden": row["hidden_size"],
        "batch": row["batch_size"],
        "threads": row["threads"],
        "sentences/s": f"{row['sentences_per_second']:,.0f}",
        "range": f"{row['slowest_round']:,.0f}-{row['fastest_round']:,.0f}",
        **times,
        "behind": f"{row['lead_of_first']:.1f}x",
        **({"vs first": f"{ratio:.2f}x" if ratio else "-"} if first_encoder else {}),
        "GFLOP/s": "-" if row["useful_flops_per_second"] is None else f"{row['useful_flops_per_second'] / 1e9:,.1f}",
        "share": "-" if row["share_of_product_rate"] is None else f"{row['share_of_product_rate']:.0%}",
        "MB": "-" if row["peak_bytes"] is None else f"{row['peak_bytes'] / 1e6:,.0f}",
    }


def result_line(row: Timing) -> str:
    race = f"{row['encoder']}, hidden size {row['hidden_size']}, batch {row['batch_size']}, {_MODES[row['mode']]}"
    return f"{race}: {row['contender']} takes {row['sentences_per_second']:,.0f} sentences a second"


def report_lines(result: Results) -> list[str]:
    host, workload, grid = result["machine"], result["workload"], result["grid"]
    rates = ", ".join(
        f"{rate / 1e9:,.0f} GFLOP/s in {name}" for name, rate in result["product_flops_per_second"].items()
    )
    first = next((row["encoder"] for row in result["results"] if "behind_first_encoder" in row), None)
    rows = [_cells(row, host["gpu"] is not None, first) for row in result["results"]]
    cut_short = sum(row.get("rounds", grid["rounds"]) < grid["rounds"] for row in result["results"])
    return [
        f"{host['gpu'] or host['processor']} ({host['instructions']}, threads: {host['threads']}), {grid['precision']}",
        f"{workload['name']}: {workload['sentences']:,} sentences of {workload['mean_words']:.1f} words on average",
        f"A large float32 matrix product runs at {rates}. 'share' is a step's rate over the best of these.",
        "",
        *table(list(rows[0]), [list(row.values()) for row in rows], text_columns=3),
        "",
        f"Medians of {grid['rounds']} rounds. 'behind' is a step's time over the first contender's on the same work.",
        *([f"'vs first' is a step's time over that of {first} with its first contender."] if first else []),
        *(["'wall ms' is a step's time, and 'GPU ms' how much of it the GPU is busy."] if "GPU ms" in rows[0] else []),
        *([f"The time limit left {cut_short} of these rows with fewer rounds."] if cut_short else []),
        *(
            f"First call of {name}: {seconds['cold']:.1f} s compiling, {seconds['warm']:.1f} s from the cache."
            for name, seconds in result["first_call_seconds"].items()
        ),
        *(f"Skipped {name}: {reason}." for name, reason in result["skipped"].items()),
    ]


def check_outputs(folder: StrPath, overwrite: bool) -> None:
    for name in _FILES:
        check_output(Path(folder, name), overwrite)


def write_report(result: Results, folder: StrPath, overwrite: bool = False) -> None:
    """Write results.json, table.txt and speed.png."""
    check_outputs(folder, overwrite)
    data, text, picture = (Path(folder, name) for name in _FILES)
    write_json(data, result, overwrite, indent=1)
    write_text(text, "\n".join(report_lines(result)) + "\n", overwrite)

    rows, grid = result["results"], result["grid"]
    encoders = list(dict.fromkeys(row["encoder"] for row in rows))
    lines = list(product(grid["hidden_sizes"], grid["modes"]))
    styles = series_styles(list(CONTENDERS))
    with new_figure(max(6, 2.7 * len(encoders)), 1.3 + 2.3 * len(lines)) as figure:
        panels = figure.subplots(len(lines), len(encoders), sharex=True, sharey=True, squeeze=False)
        for ((hidden, mode), encoder), axes in zip(product(lines, encoders), panels.flat):
            panel = [
                row for row in rows if (row["hidden_size"], row["mode"], row["encoder"]) == (hidden, mode, encoder)
            ]
            for name in dict.fromkeys(row["contender"] for row in panel):
                own = sorted((row for row in panel if row["contender"] == name), key=itemgetter("batch_size"))
                points = map(itemgetter("batch_size", "sentences_per_second", "slowest_round", "fastest_round"), own)
                sizes, middle, low, high = zip(*points)
                axes.plot(sizes, middle, markersize=4, label=name, **styles[name])
                axes.vlines(sizes, low, high, color=styles[name]["color"])
            axes.set(xscale="log", yscale="log", title=f"{encoder}, {_MODES[mode]}", xlabel="Batch size (sentences)")
            axes.set_ylabel(f"Hidden size {hidden}\nSentences a second")
            axes.set_xticks(grid["batch_sizes"], [f"{size:,}" for size in grid["batch_sizes"]])
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.minorticks_off()
            axes.label_outer()
        add_legend(figure)
        figure.suptitle(f"{report_lines(result)[0]}\nMedians, with bars from the slowest round to the fastest", size=11)
        write_figure(figure, picture, overwrite)
