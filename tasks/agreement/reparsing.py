"""Items with a parser's trees in place of their own, to measure what a model owes to gold ones."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from treeprobe.graphs.io.files import StrPath, check_input
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.text.parser_models import find_models
from treeprobe.graphs.text.passages import Passage
from treeprobe.tasks.agreement.extraction import Written
from treeprobe.tasks.agreement.items import Item, item_files, read_item_files, write_items
from treeprobe.tasks.parsing.annotation import Options, Outcome, Skip
from treeprobe.tasks.parsing.neutral import VerbPassage
from treeprobe.tasks.parsing.progress import Report, make_recipe, open_progress
from treeprobe.tasks.running.workers import open_workers

Groups = Iterable[tuple[Passage, Iterable[Item]]]
"""Each passage to parse, with the neighbouring items that share it."""


def _passage(item: Item, neutral: bool) -> Passage:
    words = item.sentence.words
    if neutral:
        return VerbPassage.of(words, item.verb, item.plural)
    return Passage(" ".join(words), words=words)


def _with_parses(groups: Groups, outcomes: Iterable[Outcome], skipped: Counter[str]) -> Iterator[Item]:
    """Only the parses change: each item keeps its label, subject and attractors, whatever the parser makes of it."""
    for (_, items), outcome in zip(groups, outcomes, strict=True):
        for item in items:
            if isinstance(outcome, Skip):
                skipped[outcome.reason] += 1
                continue
            arcs, tree = outcome.sentence.dependencies, outcome.sentence.constituency
            yield replace(item, sentence=replace(item.sentence, dependencies=arcs, constituency=tree))


@contextmanager
def _rereadable(paths: list[StrPath]) -> Iterator[list[StrPath]]:
    """The items are read several times, so those from a pipe are saved first."""
    for path in paths:
        check_input(path)
    if all(Path(path).is_file() for path in paths):
        yield paths
        return
    with TemporaryDirectory() as folder:
        saved = Path(folder, "items.jsonl")
        write_items(read_item_files(paths), saved)
        yield [saved]


def reparse(
    items: Source,
    out: StrPath,
    *,
    models: StrPath | None = None,
    neutral: bool = False,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Report = lambda *_: None,
) -> Written:
    """Parse English items again. Repeating the call resumes an interrupted one.

    With ``neutral`` the parser does not see the number of the item's verb.
    """
    skipped: Counter[str] = Counter()
    with _rereadable(item_files(items)) as paths:

        def groups() -> Groups:
            return groupby(read_item_files(paths), lambda item: _passage(item, neutral))

        found, options = find_models(models), Options(neutral=neutral)
        with open_progress(paths, Path(out), make_recipe(paths, "items", found, options), overwrite) as progress:
            progress.claim([Path(out)], overwrite)
            with open_workers(jobs, scheduler, device) as workers:
                outcomes = progress.parse(lambda: (passage for passage, _ in groups()), found, options, workers, report)
            count = write_items(_with_parses(groups(), outcomes, skipped), out, overwrite=True)
    return Written(count, dict(skipped.most_common()))
