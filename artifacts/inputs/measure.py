"""CPU time and peak memory of reading large, and over-large, input. Usage: measure.py DATA WORK.

Each case runs in a process of its own, and is timed there after its imports. The figures go beside this file.
"""

import json
import lzma
import pickle
import subprocess
import sys
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

PROGRAM = """
import json, sys, time
from treeprobe.graphs import InputError, pack, read_treebank, read_words, to_ud
from treeprobe.graphs.io.pickles import read_pickle
from treeprobe.graphs.io.spreadsheets import read_table
from treeprobe.models.words.vectors import read_vectors
from treeprobe.tasks.agreement.generation import generate_items
from treeprobe.tasks.agreement.grammar import load_grammar
from treeprobe.tasks.agreement.items import read_items
a, b = [*sys.argv[2:], None][:2]
count = lambda things: sum(1 for _ in things)
started, refusal = time.process_time(), None
try:
    eval(sys.argv[1])
except InputError as error:
    refusal = str(error).replace(a, "FILE")
seconds = round(time.process_time() - started, 3)
peak = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) // 1024
print(json.dumps({"seconds": seconds, "peak_megabytes": peak, "refusal": refusal}))
"""
READERS = {
    "conllu": "count(read_treebank(a))",
    "brackets": "count(read_treebank(None, a))",
    "text": "count(read_words(a))",
    "table": "count(read_table(a, ['name', 'gender']))",
    "vectors": "read_vectors(a)",
    "items": "count(read_items(a))",
    "grammar": "generate_items(load_grammar(a), 10)",
    "pickle": "read_pickle(a)",
}


def measure(expression: str, *paths: Path) -> Any:
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, expression, *paths]))


def chain(words: int) -> tuple[str, str]:
    """Twenty sentences as deep as they are long, in both formats."""
    relations = ["pobj", "prep"] * words
    rows = "".join(f"{n}\tw\t_\t_\t_\t_\t{n - 1}\t{relations[n]}\t_\t_\n" for n in range(1, words + 1))
    return (rows + "\n") * 20, ("(S (X w) " * words + ")" * words + "\n") * 20


def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    first, second, figures = work / "first", work / "second", {}
    craft = [data / f"craft/train.{kind}.xz" for kind in ("conllu", "ptb")]
    figures["CRAFT's train split, both parses"] = measure("list(read_treebank(a, b))", *craft)

    rows = [" ".join(f"{value:.5g}" for value in row) for row in np.random.default_rng(0).normal(0, 0.5, (1000, 100))]
    item = json.dumps({"version": 1, "id": "a", "words": ["w"] * 25, "verb": 1, "label": "plural"})
    conllu, trees = (lzma.decompress((data / f"gum/dev.{kind}.xz").read_bytes()) for kind in ("conllu", "ptb"))
    contents: dict[str, Callable[[int], bytes]] = {
        "conllu": lambda times: conllu * times,
        "brackets": lambda times: (trees + b"\n") * times,
        "text": lambda times: b"It isn't far, is it? " * 50_000 * times,
        "table": lambda times: b"name,gender\n" + b"Ann,f\n" * 20_000 * times,
        "vectors": lambda times: "".join(f"w{n} {rows[n % 1000]}\n" for n in range(40_000 * times)).encode(),
        "items": lambda times: f"{item}\n".encode() * 10_000 * times,
        "pickle": lambda times: pickle.dumps([[n, [n]] for n in range(100_000 * times)], 3),
    }
    for kind, content in contents.items():
        for times in (1, 10):
            first.write_bytes(content(times))
            figures[f"{kind} x{times}" + f" ({40_000 * times:,} rows)" * (kind == "vectors")] = measure(
                READERS[kind], first
            )
    for words in (1000, 10_000):
        for path, text in zip((first, second), chain(words)):
            path.write_text(text)
        graphs = "pack(map(to_ud, read_treebank(a, b)), ['head', 'dependency'])"
        figures[f"graphs of sentences of {words:,} words"] = measure(graphs, first, second)

    with first.open("wb") as stream:
        stream.writelines([b"a" * (1 << 20)] * 1024)
    figures |= {f"a gigabyte on one line, as {kind}": measure(reader, first) for kind, reader in READERS.items()}
    refused = {
        "a grammar that cannot end": ("grammar", b"S -> S* S\n"),
        "a grammar that hardly ever ends": ("grammar", b"S -> S* S [999999] | word [1]\n"),
        "a pickle that names a class": ("pickle", pickle.dumps(Fraction(1, 2))),
    }
    for name, (kind, written) in refused.items():
        first.write_bytes(written)
        figures[name] = measure(READERS[kind], first)
    Path(__file__).with_name("figures.json").write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
