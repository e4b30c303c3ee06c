"""On two threads: the default LSTM's tokens a second, and the time that distilgpt2 takes over 8,000 rows.

Usage: speed.py DATA > speed.json
"""

import json
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch

from treeprobe.graphs.io.files import read_lines
from treeprobe.tasks import language
from treeprobe.tasks.benchmark.machine import describe_machine
from treeprobe.tasks.coreference import read_items, read_names
from treeprobe.tasks.coreference.probing import compare
from treeprobe.tasks.coreference.scores import score_materials

torch.set_num_threads(2)
data = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as folder:
    lines = islice(read_lines(data / "wikipedia/articles.txt.xz"), 15_000)  # enough for a full vocabulary
    Path(folder, "text").write_text("\n".join(line for _, line in lines), "utf-8")
    done = language.train(Path(folder, "text"), Path(folder, "run"), max_tokens=150_000, hold_out=0).record["training"]

items, names = read_items(data / "kazanina/experiment-2.csv"), read_names(data / "names/ons-200.csv")
model = language.load_model("distilbert/distilgpt2")
started = time.perf_counter()
scored = score_materials("distilgpt2", model, items, names)
scoring = time.perf_counter() - started
compare({"distilgpt2": [scored]}, items, names)
analysis = time.perf_counter() - started - scoring

training = {key: done[key] for key in ("words", "tokens_seen", "seconds", "cpu_seconds")}
found = {
    "version": 1,
    "machine": describe_machine(torch.device("cpu")),
    "training": {**training, "tokens_a_second": done["tokens_seen"] / done["seconds"]},
    "probe": {"rows": scored.raw.size, "scoring_seconds": scoring, "analysis_seconds": analysis},
}
print(json.dumps(found, indent=1))
