"""The peak memory of `lm suite` on all the SyntaxGym suites, and on ten times as many sentences.

Usage: memory.py DATA. Each copy of a sentence opens with another word, so that the copies share no work.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treeprobe.tasks.running.storage import read_json, write_json

MODEL = "EleutherAI/pythia-70m"
OPENINGS = ("Yes", "No", "Well", "So", "But", "And", "Now", "Then", "Still", "Also")


def write_copies(source: Path, folder: Path, copies: int) -> int:
    """Write each suite with so many copies of its items, and count the sentences."""
    sentences = 0
    for path in sorted(source.glob("*.json.xz")):
        suite, items = read_json(path), list[Any]()
        for opening in OPENINGS[:copies]:
            for item in read_json(path)["items"]:
                for condition in item["conditions"]:
                    first = condition["regions"][0]
                    first["content"] = f"{opening} {first['content']}"
                sentences += len(item["conditions"])
                items.append(item | {"item_number": len(items) + 1})
        write_json(folder / path.stem, suite | {"items": items})
    return sentences


def measure(source: Path, copies: int) -> dict[str, float]:
    with TemporaryDirectory() as work:
        sentences = write_copies(source, Path(work, "suites"), copies)
        command = ["lm", "suite", "--model", MODEL, f"{work}/suites", "--out", f"{work}/report", "--threads", "1"]
        child = subprocess.Popen([sys.executable, "-m", "treeprobe.cli", *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("lm suite failed")
    seconds = round(usage.ru_utime + usage.ru_stime, 1)
    return {"sentences": sentences, "peak_megabytes": round(usage.ru_maxrss * 1024 / 1e6), "cpu_seconds": seconds}


if __name__ == "__main__":
    runs = [measure(Path(sys.argv[1], "syntaxgym"), copies) for copies in (1, 10)]
    print(json.dumps({"model": MODEL, "runs": runs}, indent=2))
