"""distilgpt2 on four reference words, and on ten items of Kazanina et al. (2007) with 200 names from the ONS.

Usage: reference.py DATA > reference.json
"""

import json
import sys
from pathlib import Path

from treeprobe.tasks.coreference import read_items, read_names
from treeprobe.tasks.coreference.probing import compare
from treeprobe.tasks.coreference.scores import score_materials
from treeprobe.tasks.language import load_model

MODEL = "distilbert/distilgpt2"
WORDS = [
    ("Since all winter she was mending nets while", "Kathryn"),
    ("Since all winter while she was mending nets", "Kathryn"),
    ("It sounded unfair to him that", "John"),
    ("It sounded unfair to him that", "Imogen"),
]

data, model, words = Path(sys.argv[1]), load_model(MODEL), []
for context, word in WORDS:
    scores = model.score_words([context], [word], corrected=True)
    assert scores.corrected is not None
    words.append({"context": context, "word": word, "raw": scores.raw.item(), "corrected": scores.corrected.item()})
items, names = read_items(data / "kazanina/experiment-2.csv"), read_names(data / "names/ons-200.csv")
scored = score_materials(MODEL, model, items, names, corrected=True)
(result,) = compare({MODEL: [scored]}, items, names, simulations=2000)["results"]
print(json.dumps({"version": 1, "words": words, "result": result}, indent=1))
