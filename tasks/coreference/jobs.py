"""The steps that train one language model and score it, wherever a worker runs them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from treeprobe.graphs.io.files import write_text
from treeprobe.models.devices import using_threads
from treeprobe.models.language.scoring import DEFAULT_BEAM
from treeprobe.tasks import language
from treeprobe.tasks.coreference.materials import CELLS, ITEM_COLUMNS, Item, Names, read_items, read_names
from treeprobe.tasks.coreference.scores import Scored, score_materials
from treeprobe.tasks.language.corpus import TRAIN, VALID, pack_corpus
from treeprobe.tasks.language.settings import choose_settings
from treeprobe.tasks.running.steps import Job, Outcome, Output, Step
from treeprobe.tasks.running.storage import csv_text, read_tensors, write_tensors

MODEL, _SCORES, _WORDS = "model", "scores.safetensors", "words.txt"
ITEMS, NAMES = "items.csv", "names.csv"

Source = Path | Output


def write_materials(job: Job, items: Sequence[Item], names: Names) -> None:
    """As the job's files ``ITEMS`` and ``NAMES``."""
    rows = [(item.id, item.construction, *cell, text) for item in items for cell, text in zip(CELLS, item.contexts)]
    write_text(job.folder / ITEMS, csv_text(ITEM_COLUMNS, rows), overwrite=True)
    write_text(job.folder / NAMES, csv_text(("name", "gender"), names.items()), overwrite=True)


def _train(job: Job, text: list[Path], names: Path, **options: Any) -> dict[str, Any]:
    keep = [] if options.get("init") else list(read_names(names))
    run = language.train(text, job.folder / MODEL, keep=keep, device=job.device, threads=job.threads, **options)
    return dict(run.record["training"])


def train_step(title: str, text: Sequence[Source], names: Source, **options: Any) -> Step:
    """``options`` are those of ``language.train``."""
    return Step("language model", f"training {title}", _train, {"text": list(text), "names": names, **options})


def _count_words(
    job: Job, text: Path | None, valid: list[Path], names: Path, trees: Sequence[Path] = (), **options: Any
) -> None:
    settings, keep = choose_settings(**options), list(read_names(names))
    lexicon = pack_corpus([text] if text else [], valid, job.folder, settings, keep=keep, trees=trees)
    for name in (TRAIN, VALID):
        (job.folder / name).unlink()
    write_text(job.folder / _WORDS, "".join(f"{word}\n" for word in lexicon.words), overwrite=True)


def vocabulary_of(text: Source | None, names: Source, **options: Any) -> Output:
    """The words that a model of this text, or of the option ``trees``, would choose, for other models to share."""
    return Step("vocabulary", "counting the words", _count_words, {"text": text, "names": names, **options}) / _WORDS


def _score(job: Job, model: Path, items: Path, names: Path, beam: int = DEFAULT_BEAM) -> list[str]:
    with using_threads(job.threads):
        opened = language.load_model(model, job.device, beam=beam)
        scored = score_materials(str(model), opened, read_items(items), read_names(names))
    tensors = {"raw": torch.from_numpy(scored.raw), "pieces": torch.from_numpy(scored.pieces)}
    write_tensors(job.folder / _SCORES, tensors, overwrite=True)
    return scored.unknown_words


def score_step(title: str, model: Source, items: Source, names: Source, beam: int = DEFAULT_BEAM) -> Step:
    """The default ``beam`` is left out of the step's key, so that stored steps keep theirs."""
    arguments = {"model": model, "items": items, "names": names, **({} if beam == DEFAULT_BEAM else {"beam": beam})}
    return Step("scores", f"scoring {title}", _score, arguments)


def read_scores(steps: Mapping[int, Step], outcome: Outcome) -> dict[int, Scored]:
    """What those of the scoring steps that finished wrote, by seed."""
    found = {}
    for seed, step in steps.items():
        if done := outcome.finished.get(step):
            tensors, _ = read_tensors(done.folder / _SCORES)
            found[seed] = Scored(step.title, tensors["raw"].numpy(), None, tensors["pieces"].numpy(), done.result)
    return found
