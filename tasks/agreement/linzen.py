"""The agreement files of Linzen, Dupoux and Goldberg (2016) and of Goldberg (2019), through the parser."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError, quote, require_known
from treeprobe.graphs.io.files import StrPath, check_input, plain_name, read_lines, write_text
from treeprobe.graphs.io.spreadsheets import read_rows, read_table
from treeprobe.graphs.sentence import MAX_WORDS, Sentence
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS
from treeprobe.graphs.text.parser_models import find_models
from treeprobe.tasks.agreement.extraction import Written
from treeprobe.tasks.agreement.items import Item, write_items
from treeprobe.tasks.parsing.annotation import Options, Outcome, Skip
from treeprobe.tasks.parsing.neutral import VerbPassage, is_singular_form, singulars
from treeprobe.tasks.parsing.progress import Report, make_recipe, open_progress
from treeprobe.tasks.running.storage import csv_text
from treeprobe.tasks.running.workers import open_workers

Rows = Iterator[tuple[int, Item | str]]
"""Each row's line, and its item without parses or the reason why it has none."""

_MASK = "***mask***"
_TOO_LONG = f"over {MAX_PARSED_WORDS:,} words"
_IN_QUOTES = "a cell's quotation marks may be words or quoting"
_QUOTED_CELL = re.compile(r'(?:^|\t)" [^\t"]* "(?:\t|$)')
_LINZEN_COLUMNS = ("orig_sentence", "verb_index", "verb_pos", "n_intervening", "n_diff_intervening")


def _count(name: str, text: str, low: int, high: int, path: StrPath, line: int) -> int:
    """A whole number, which a spreadsheet may have saved as 3.0."""
    found = re.fullmatch(r"([0-9]{1,9})(?:[.,]0)?", text)
    if not found or not low <= int(found[1]) <= high:
        raise InputError(f"{name} is {quote(text)}; give a whole number from {low} to {high}", path, line)
    return int(found[1])


def _item(path: StrPath, line: int, words: list[str], verb: int, plural: bool, **known: Any) -> Item:
    """The files name no documents, so each item is its own."""
    id = f"{plain_name(path).stem}/{line}"
    return Item(id, Sentence(tuple(words), document=id), verb, plural, **known)


def _ambiguous_lines(path: StrPath) -> set[int]:
    """A table loses the marks round a quoted sentence, and its word positions would then be off by one."""
    return {number for number, line in read_lines(path, spreadsheet=True) if '" ' in line and _QUOTED_CELL.search(line)}


def read_linzen(path: StrPath) -> Rows:
    ambiguous = _ambiguous_lines(path)
    for line, row in read_table(path, _LINZEN_COLUMNS, optional=("subj_index", "verb")):
        words, tag = row["orig_sentence"].split(maxsplit=MAX_WORDS), row["verb_pos"].upper()
        if line in ambiguous or len(words) > MAX_PARSED_WORDS:
            yield line, _IN_QUOTES if line in ambiguous else _TOO_LONG
            continue
        if tag not in ("VBZ", "VBP"):
            yield line, "verb_pos is not VBZ or VBP"
            continue
        verb = _count("verb_index", row["verb_index"], 1, len(words), path, line) - 1
        between = _count("n_intervening", row["n_intervening"], 0, len(words), path, line)
        attractors = _count("n_diff_intervening", row["n_diff_intervening"], 0, between, path, line)
        subject = _count("subj_index", row["subj_index"], 1, len(words), path, line) - 1 if row["subj_index"] else None
        form = words[verb].lower()
        # The authors' verb column has a tag in place of a rare word.
        if row["verb"].lower() not in ("", form, tag.lower()):
            yield line, "the word at verb_index is not the verb"
        elif not form.endswith("s") if tag == "VBZ" else is_singular_form(form):
            yield line, f"the word at verb_index is no {tag} form"
        else:
            known = {"subject": subject, "attractors": attractors, "only_attractors": attractors == between}
            yield line, _item(path, line, words, verb, tag == "VBP", **known)


def _is_plural(right: str, wrong: str) -> bool | None:
    return True if wrong in singulars(right) else False if right in singulars(wrong) else None


def read_goldberg(path: StrPath) -> Rows:
    ambiguous = _ambiguous_lines(path)
    for line, (count, sentence, masked, right, wrong) in read_rows(path, 5):
        words, gapped = sentence.split(maxsplit=MAX_WORDS), masked.split(maxsplit=MAX_WORDS)
        if line in ambiguous or len(words) > MAX_PARSED_WORDS:
            yield line, _IN_QUOTES if line in ambiguous else _TOO_LONG
            continue
        attractors = _count("the attractor count", count, 0, len(words), path, line)
        gaps = [place for place, word in enumerate(gapped) if word.lower() == _MASK]
        if len(gaps) != 1:
            raise InputError(f"the third cell has {len(gaps)} words that are {_MASK}; mask one", path, line)
        (verb,) = gaps
        if [word.lower() for word in (*gapped[:verb], right, *gapped[verb + 1 :])] != sentence.lower().split():
            yield line, "the masked sentence and right verb do not give the sentence"
        elif (plural := _is_plural(right.lower(), wrong.lower())) is None:
            yield line, "the two verbs do not differ in number"
        else:
            yield line, _item(path, line, words, verb, plural, attractors=attractors)


_READERS: dict[str, Callable[[StrPath], Rows]] = {"linzen": read_linzen, "goldberg": read_goldberg}


def import_sentences(
    kind: str,
    path: StrPath,
    out: StrPath,
    *,
    models: StrPath | None = None,
    neutral: bool = True,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Report | None = None,
) -> Written:
    """Parse a "linzen" or "goldberg" file into items. Labels and attractor counts are the file's, not the parser's."""
    require_known("kind of file", kind, _READERS)
    check_input(path)
    if Path(out).exists() and Path(out).samefile(path):
        raise InputError("would be replaced by its own items; choose another --out", path)
    found, options = find_models(models), Options(neutral=neutral)
    skips: list[tuple[int, str]] = []
    listing = Path(out).with_name(f"{Path(out).name}.skipped.csv")

    def passages() -> Iterator[VerbPassage]:
        for line, item in _READERS[kind](path):
            if isinstance(item, Item):
                yield VerbPassage.of(item.sentence.words, item.verb, item.plural, line)

    def items(outcomes: Iterator[Outcome]) -> Iterator[Item]:
        for line, item in _READERS[kind](path):
            if isinstance(item, str):
                skips.append((line, item))
            elif isinstance(outcome := next(outcomes), Skip):
                skips.append((line, outcome.reason))
            else:
                yield replace(item, sentence=replace(outcome.sentence, document=item.sentence.document))

    with open_progress(path, Path(out), make_recipe(path, kind, found, options), overwrite) as progress:
        progress.claim([Path(out), listing], overwrite)
        with open_workers(jobs, scheduler, device) as workers:
            outcomes = progress.parse(passages, found, options, workers, report)
        count = write_items(items(outcomes), out, overwrite=True)
        write_text(listing, csv_text(("line", "reason"), skips), overwrite=True)
    if len(skips) > count / 10:
        warnings.warn(f"{len(skips):,} rows gave no item, so check the file; {listing} lists them", stacklevel=2)
    return Written(count, dict(Counter(reason for _, reason in skips).most_common()))
