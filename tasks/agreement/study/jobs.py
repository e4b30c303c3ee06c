"""The work of each kind of step."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from filelock import FileLock

from treeprobe.graphs.errors import InputError
from treeprobe.models.devices import using_threads
from treeprobe.tasks.agreement import baselines
from treeprobe.tasks.agreement.extraction import extract
from treeprobe.tasks.agreement.generation import generate
from treeprobe.tasks.agreement.items import read_item_files, read_items, write_items
from treeprobe.tasks.agreement.lepori import import_lepori
from treeprobe.tasks.agreement.yardstick import plural_log_odds
from treeprobe.tasks.classification.study.jobs import ITEMS, Made, save_answers
from treeprobe.tasks.language.loading import load_model
from treeprobe.tasks.running.steps import Job


def make_items(job: Job, only_attractors: bool = False, rules: int | None = None, **source: Any) -> Made:
    """``rules``, the version of the extraction rules, only sets the job apart from one done under other rules."""
    out = job.folder / ITEMS
    if "items" in source:
        count, skipped = write_items(read_items(source["items"]), out, overwrite=True), Counter[str]()
    else:
        if "lepori" in source:
            # The larger files take gigabytes to unpickle, so a study's jobs take turns.
            with FileLock(job.folder.parent / ".lepori.lock"):
                written = import_lepori(source["lepori"], source["vocabulary"], out, overwrite=True)
        else:
            written = (generate if "grammar" in source else extract)(out=out, overwrite=True, **source)
        count, skipped = written.items, Counter(written.skipped)
    if only_attractors:
        kept = write_items((item for item in read_items(out) if item.only_attractors is not False), out, overwrite=True)
        count, skipped["an agreeing noun intervenes"] = kept, count - kept
    if not count:
        raise InputError("gives no items; check the source", next(iter(source.values())))
    return {"items": count, "skipped": dict(skipped)}


def answer_by_language_model(job: Job, model: str | Path, items: list[Path]) -> None:
    with using_threads(job.threads):
        save_answers(job, plural_log_odds(load_model(model, job.device), str(model), list(read_item_files(items))))


def answer_by_words(job: Job, train: list[Path], valid: list[Path], items: list[Path]) -> None:
    save_answers(job, baselines.bag_of_words(*map(read_item_files, (train, valid, items))))


def answer_by_nearest_noun(job: Job, nouns: list[Path], items: list[Path]) -> None:
    try:
        save_answers(job, baselines.nearest_noun(read_item_files(nouns), read_item_files(items)))
    except baselines.NoNounsError as error:
        warnings.warn(f"{error}; name items from a treebank as `nouns`", stacklevel=1)
