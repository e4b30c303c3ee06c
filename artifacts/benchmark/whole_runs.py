"""Times `agreement train` as a whole command, in the folder that recipe.sh fills. Needs Linux."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

PAPER = ("val.jsonl", "three_attractors.jsonl")


def repeated(sources: tuple[str, ...], count: int, folder: str) -> str:
    lines = [line for source in sources for line in Path(source).read_bytes().splitlines(keepends=True)]
    path = Path(folder, f"{sources[0]}-{count}")
    with path.open("wb") as stream:
        stream.writelines(islice(cycle(lines), count))
    return str(path)


def train(items: str, *options: str, first_step_only: bool = False) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        command = ["treeprobe", "agreement", "train", "--train", items, "--vectors", "vectors.txt", "--out", out]
        started = time.perf_counter()
        process = subprocess.Popen([*command, "--json", *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stdout
        assert process.stderr
        process.stderr.readline()  # progress is first reported after the first step
        first_step = time.perf_counter() - started
        if first_step_only:
            process.kill()
            process.wait()
            return {"first_step_seconds": first_step}
        result = json.load(process.stdout)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
    rate = result["sentences_seen"] / result["seconds"]
    return {"seconds": time.perf_counter() - started, "sentences_per_second": rate, "peak_bytes": peak}


def benchmark_rate() -> float:
    options = "--encoder constituency --contender fused --batch-size 32 --mode train --seconds 1 --no-compile-time"
    output = subprocess.check_output(["treeprobe", "bench", "--items", *PAPER, *options.split(), "--json"])
    return float(json.loads(output)["results"][0]["sentences_per_second"])


with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
    treebank = repeated(("craft-train.jsonl", "gum-train.jsonl"), 10_000, scratch)
    paper = repeated(PAPER, 10_000, scratch)
    starts = [train(treebank, first_step_only=True)["first_step_seconds"] for _ in range(3)]
    results = {
        "first_step_seconds": statistics.median(starts),
        "benchmark_sentences_per_second": benchmark_rate(),
        "alone": train(paper, "--epochs", "8"),
        "two_at_once": list(pool.map(lambda _: train(paper, "--epochs", "4"), range(2))),
        "by_items": {
            count: train(repeated(PAPER, count, scratch), "--epochs", "1", "--batch-size", "256")
            for count in (100_000, 1_000_000)
        },
    }
print(json.dumps(results, indent=1))
