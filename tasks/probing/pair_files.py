"""Files of minimal pairs: BLiMP's, CLAMS's, Zorro's, and tables with two columns."""

import json
import random
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from treeprobe.graphs.errors import InputError, quote, require_known
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines
from treeprobe.graphs.io.memory import Source, as_table, is_path, listed
from treeprobe.graphs.io.spreadsheets import column_name, read_rows, read_table

_HEADERS = (
    ("sentence_good", "sentence_bad"), ("good", "bad"), ("grammatical", "ungrammatical"),
    ("acceptable", "unacceptable"), ("good_sentence", "bad_sentence"),
)  # fmt: skip
_OPPOSITES = (*_HEADERS, ("correct", "incorrect"))
_LABELLED = re.compile(r"(true|false)\t\s*(\S.*)", re.IGNORECASE)

Lines = list[tuple[int, str]]
"""Those that are not blank."""


@dataclass(frozen=True)
class Pair:
    paradigm: str
    good: str
    bad: str
    path: StrPath | None = field(default=None, compare=False)
    line: int | None = field(default=None, compare=False)


def _read_blimp(path: StrPath, lines: Lines) -> Iterator[Pair]:
    for number, line in lines:
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError("is not JSON; give each pair one line, as BLiMP does", path, number) from None
        for key in ("sentence_good", "sentence_bad"):
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str) or not entry[key].strip():
                raise InputError(f"the line has no {key}; add it, or leave out this file", path, number)
        texts = str(entry.get("UID") or plain_name(path).stem), entry["sentence_good"], entry["sentence_bad"]
        if any("\ud800" <= char <= "\udfff" for text in texts for char in text):
            raise InputError("the line escapes half a character; correct its \\u code", path, number)
        yield Pair(*texts, path, number)


def _in_twos(path: StrPath, lines: Lines) -> Iterator[tuple[tuple[int, str], tuple[int, str]]]:
    yield from zip(lines[::2], lines[1::2])
    if len(lines) % 2:
        raise InputError("the last sentence has no partner; give each pair two lines", path, lines[-1][0])


def _read_clams(path: StrPath, lines: Lines) -> Iterator[Pair]:
    for both in _in_twos(path, lines):
        sentences = {}
        for number, line in both:
            if not (labelled := _LABELLED.fullmatch(line)):
                raise InputError("the line is not True or False, a tab and a sentence; correct it", path, number)
            sentences[labelled[1].lower()] = labelled[2]
        if len(sentences) < 2:
            cause = f"this sentence and that on line {both[0][0]} have the same label"
            raise InputError(f"{cause}; give each pair one True line and one False line", path, both[1][0])
        yield Pair(plain_name(path).stem, sentences["true"], sentences["false"], path, both[0][0])


def _read_zorro(path: StrPath, lines: Lines) -> Iterator[Pair]:
    for (number, bad), (_, good) in _in_twos(path, lines):
        yield Pair(plain_name(path).stem, good, bad, path, number)


def _read_table(path: StrPath, lines: Lines) -> Iterator[Pair]:
    name = plain_name(path).stem
    openings = [{column_name(cell.strip('" ')) for cell in re.split("[\t,;]", line)} for _, line in lines[:2]]
    if header := next((names for names in _HEADERS for cells in openings if cells >= set(names)), None):
        for number, row in read_table(path, header, ["paradigm"]):
            yield Pair(row["paradigm"] or name, row[header[0]], row[header[1]], path, number)
        return
    rows = list(read_rows(path, 2))
    first, *others = (all(cell.endswith((".", "?", "!")) for cell in cells) for _, cells in rows)
    words = set(re.findall("[a-z]+", " ".join(rows[0][1]).lower()))
    labelled = any(words >= set(names) for names in _OPPOSITES)
    one_word_each = all(cell.isascii() and " " not in cell for cell in rows[0][1])
    if not first and (labelled or one_word_each or (others and all(others))):
        cause = f"{quote(', '.join(rows[0][1]))} seems to be a header"
        raise InputError(f"{cause}; name the columns good and bad", path, rows[0][0])
    warnings.warn(f"{path} has no header good,bad, so its first column is taken for the good sentence", stacklevel=3)
    yield from (Pair(name, good, bad, path, number) for number, (good, bad) in rows)


READERS = {"blimp": _read_blimp, "clams": _read_clams, "zorro": _read_zorro, "table": _read_table}


def _find_format(path: StrPath, lines: Lines) -> str:
    texts, suffix = [line for _, line in lines], plain_name(path).suffix.lower()
    if suffix in (".json", ".jsonl") or texts[0].startswith("{"):
        return "blimp"
    if _LABELLED.fullmatch(texts[0]):
        return "clams"
    if suffix in (".csv", ".tsv") or "\t" in texts[0]:
        return "table"
    if all(text.islower() and text.endswith((" .", " ?")) for text in texts):
        warnings.warn("files of one sentence a line are read as Zorro's, with the bad sentence first", stacklevel=3)
        return "zorro"
    advice = "pass --format table for two columns, or --format zorro if each bad sentence has its good one below it"
    raise InputError(f"is in no format of pairs that can be recognised; {advice}", path, lines[0][0])


def _sampled(pairs: list[Pair], size: int) -> list[Pair]:
    paradigms: dict[str, list[Pair]] = {}
    for pair in pairs:
        paradigms.setdefault(pair.paradigm, []).append(pair)
    return [
        own[place]
        for own in paradigms.values()
        for place in sorted(random.Random(0).sample(range(len(own)), min(size, len(own))))
    ]


def _warn_of_repeats(pairs: list[Pair]) -> None:
    """They are kept, since published sets have some, and their published accuracies count them."""
    firsts: dict[Pair, Pair] = {}
    if repeats := [pair for pair in pairs if firsts.setdefault(pair, pair) is not pair]:
        again, first = repeats[0], firsts[repeats[0]]
        cause = f"{again.path}:{again.line}: this pair repeats {first.path}:{first.line}"
        effect = f"repeats ({len(repeats):,} in all) are counted again, which narrows the intervals"
        warnings.warn(f"{cause}; {effect}", stacklevel=3)


def _files(given: Source) -> list[StrPath]:
    """Paths as they are, and (good, bad) pairs or rows with those columns as one table in memory."""
    if all(map(is_path, values := listed(given))):
        return values
    rows = [
        {"good": row[0], "bad": row[1]} if isinstance(row, tuple | list) and len(row) == 2 else row for row in values
    ]
    return [as_table(rows, "pairs")]


def read_pairs(paths: Source, file_format: str | None = None, sample: int | None = None) -> list[Pair]:
    """The pairs of all the files, or a fixed random ``sample`` of so many from each paradigm.

    ``file_format`` is blimp, clams, zorro or table; by default each file is judged by its name and its lines.
    """
    if file_format is not None:
        require_known("format", file_format, READERS)
    pairs, files = list[Pair](), _files(paths)
    places = {path: (Path(path).absolute().parent, plain_name(path).stem) for path in files}
    folders = Counter(stem for _, stem in set(places.values()))
    for path in files:
        lines = [(number, line.strip()) for number, line in read_lines(path, spreadsheet=True) if line.strip()]
        if not lines:
            raise InputError("has no pairs; check that it is the right file", path)
        folder, stem = places[path]
        prefix = f"{folder.name}/" if folders[stem] > 1 else ""  # CLAMS has the same names for every language
        found = READERS[file_format or _find_format(path, lines)](path, lines)
        pairs += [replace(pair, paradigm=prefix + pair.paradigm) for pair in found]
    pairs = _sampled(pairs, sample) if sample else pairs
    _warn_of_repeats(pairs)
    return pairs
