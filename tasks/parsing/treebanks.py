"""A text file parsed into a treebank: STEM.conllu and STEM.ptb, a list of skips, and a record."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, check_input, digest, read_lines, write_bytes
from treeprobe.graphs.text.paragraphs import warn_if_wrapped
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS
from treeprobe.graphs.text.parser_models import find_models
from treeprobe.graphs.text.passages import read_passages
from treeprobe.graphs.treebanks.conllu import conllu_blocks
from treeprobe.graphs.treebanks.treebank import read_treebank
from treeprobe.graphs.treebanks.writers import bracket_text, conllu_text, document_comment, with_unbroken_words
from treeprobe.tasks.parsing.annotation import Options, Outcome, Parsed, Skip
from treeprobe.tasks.parsing.progress import Report, make_recipe, open_progress
from treeprobe.tasks.parsing.selection import EVERYTHING, Selection, find_selection
from treeprobe.tasks.running.storage import csv_text, read_json, write_json
from treeprobe.tasks.running.workers import open_workers

_CONLLU, _TREES, _SKIPS, _RECORD = ".conllu", ".ptb", ".skipped.csv", ".parse.json"
_SKIP_COLUMNS = ("line", "start", "document", "reason", "text")
_SPAN = re.compile(r"start_char=([0-9]{1,9})\|end_char=([0-9]{1,9})")
_PLACE = re.compile(r"([0-9]{1,15}):[0-9]+")


@dataclass(frozen=True)
class Summary:
    sentences: int
    skipped: int
    reasons: dict[str, int]
    """How many were skipped for each reason."""
    files: list[str]


def _stem(out: StrPath) -> Path:
    stem = Path(out)
    if stem.name in ("", "..") or str(out).endswith("/"):
        raise InputError("is a folder; name the files' stem, such as FOLDER/parsed", out)
    return stem.with_suffix("") if stem.suffix in (_CONLLU, _TREES) else stem


def _notes(parsed: Parsed) -> list[str] | None:
    if parsed.spans is None:
        return None
    following = [start for start, _ in parsed.spans[1:]]
    return [
        f"{'SpaceAfter=No|' * (end == start_of_next)}start_char={start}|end_char={end}"
        for (start, end), start_of_next in zip(parsed.spans, [*following, -1])
    ]


def _write(outcomes: Iterable[Outcome], paths: dict[str, Path]) -> tuple[int, dict[str, int]]:
    count, document = 0, None
    reasons: Counter[str] = Counter()
    with ExitStack() as stack:
        streams = {suffix: stack.enter_context(write_bytes(path, overwrite=True)) for suffix, path in paths.items()}
        streams[_SKIPS].write(csv_text(_SKIP_COLUMNS, ()).encode())
        for outcome in outcomes:
            if isinstance(outcome, Skip):
                reasons[outcome.reason] += 1
                streams[_SKIPS].write(csv_text([getattr(outcome, name) for name in _SKIP_COLUMNS], ()).encode())
                continue
            sentence, count = outcome.sentence, count + 1
            if _TREES in streams:
                sentence = with_unbroken_words(sentence)
                streams[_TREES].write(bracket_text(sentence).encode())
            if sentence.document != document:
                document = sentence.document
                streams[_CONLLU].write(document_comment(document).encode(errors="replace"))
            streams[_CONLLU].write(conllu_text(sentence, outcome.text, _notes(outcome)).encode())
    return count, dict(reasons.most_common())


def _digests(paths: dict[str, Path]) -> dict[str, str]:
    return {suffix: digest(path) for suffix, path in paths.items() if path.is_file()}


def _finished(path: Path, recipe: dict[str, Any], outputs: dict[str, Path]) -> Any:
    """The record of this very parse, if its files are still as it wrote them."""
    record = read_json(path) if path.is_file() else None
    if not isinstance(record, dict) or not {"recipe", "sentences", "reasons", "sha256"} <= record.keys():
        return None
    return record if record["recipe"] == recipe and record["sha256"] == _digests(outputs) else None


def parse(
    text: StrPath,
    out: StrPath,
    *,
    models: StrPath | None = None,
    language: str = "en",
    layout: str = "paragraphs",
    select: Selection | str = EVERYTHING,
    neutral: bool = False,
    max_words: int = MAX_PARSED_WORDS,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Report | None = None,
) -> Summary:
    """Parse a file. Repeating the call resumes an interrupted parse, and only reports a finished one."""
    options = Options(find_selection(select) if isinstance(select, str) else select, neutral, max_words)
    check_input(text)
    if Path(text).is_file() and next(read_passages(text, layout), None) is None:
        raise InputError("has no text to parse; check that it is the right file", text)
    warn_if_wrapped(text, layout)
    stem = _stem(out)
    paths = {suffix: stem.with_name(stem.name + suffix) for suffix in (_CONLLU, _TREES, _SKIPS, _RECORD)}
    if any(path.exists() and path.samefile(text) for path in paths.values()):
        raise InputError("would be replaced by its own parse; choose another --out", text)
    found = find_models(models, language)
    outputs = {suffix: paths[suffix] for suffix in (_CONLLU, *[_TREES] * found.has_trees, _SKIPS)}
    if not found.has_trees:
        warnings.warn(f"there is no constituency model for {quote(language)}, so no {_TREES} file", stacklevel=2)
    recipe = make_recipe(text, layout, found, options)
    with open_progress(text, stem, recipe, overwrite) as progress:
        record = None if overwrite else _finished(paths[_RECORD], recipe, outputs)
        if record is None:
            progress.claim(list(paths.values()), overwrite)
            with open_workers(jobs, scheduler, device) as workers:
                outcomes = progress.parse(lambda: read_passages(text, layout), found, options, workers, report)
            for path in reversed(paths.values()):  # so that an old tree file never stands beside new dependencies
                path.unlink(missing_ok=True)
            count, reasons = _write(outcomes, outputs)
            record = {"recipe": recipe, "sentences": count, "reasons": reasons, "sha256": _digests(outputs)}
            write_json(paths[_RECORD], record)
    reasons = record["reasons"]
    return Summary(record["sentences"], sum(reasons.values()), reasons, [str(path) for path in outputs.values()])


def read_parsed(out: StrPath) -> Iterator[Parsed]:
    """Stream what ``parse`` wrote, each sentence with its line of the input and its words' places in that line."""
    stem = _stem(out)
    conllu, trees = (stem.with_name(stem.name + suffix) for suffix in (_CONLLU, _TREES))
    sentences = read_treebank(conllu, trees if trees.exists() else None)
    for sentence, block in zip(sentences, conllu_blocks(read_lines(conllu), conllu)):
        spans = tuple((int(found[1]), int(found[2])) for row in block.rows if (found := _SPAN.search(row[9])))
        place = _PLACE.fullmatch(sentence.id)
        if place and len(spans) == len(sentence.words):
            yield Parsed(sentence, int(place[1]), spans)
        else:
            yield Parsed(sentence, None, None)
