"""Labelled sentences from labelled trees, tables, JSON Lines, CoNLL-U, plain text, or memory."""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import InMemory, StrPath, check_rereadable, plain_name, read_lines
from treeprobe.graphs.io.memory import is_path, listed
from treeprobe.graphs.io.spreadsheets import column_name, read_any_table
from treeprobe.graphs.sentence import Located, Sentence
from treeprobe.graphs.treebanks.brackets import bracket_trees
from treeprobe.graphs.treebanks.columns import opens_conllu
from treeprobe.graphs.treebanks.conllu import Block, conllu_blocks, parsed_block
from treeprobe.graphs.treebanks.treebank import CONLLU_SUFFIXES, TREE_SUFFIXES
from treeprobe.tasks.labels.entries import (
    TEXT_COLUMNS,
    Columns,
    Entry,
    as_label,
    focus_position,
    looks_like_tree,
    read_tree,
    tree_entry,
)
from treeprobe.tasks.labels.settings import Settings

Data = StrPath | Iterable[Any]
"""A file, several files, a pandas DataFrame, or sentences: (sentence, label) pairs, rows, or labelled trees."""

Rows = Sequence[tuple[int, Mapping[str, object]]]

_COMMENT = re.compile(r"#([^=]*)=(.*)")
_HEADING = re.compile(r"(\S+( \S+){0,3})?(?<![.!?])")
_TREE_OPENING = re.compile(r"\s*\(\s*([^\s()]+\s*)?(\(|$)")


def _as_row(value: Any, name: str, number: int) -> Sentence | dict[str, object] | tuple[object, object]:
    if isinstance(value, Sentence):
        return value
    if isinstance(value, str) and looks_like_tree(value):
        return read_tree(value, name, number)
    if isinstance(value, Mapping):
        return {str(key): _plain(cell) for key, cell in value.items()}
    if isinstance(value := _plain(value), tuple | list) and len(value) == 2:
        return _plain(value[0]), _plain(value[1])
    advice = "give a (sentence, label) pair, a dictionary or a labelled tree; predict_text takes bare sentences"
    raise InputError(f"{quote(value)} is no labelled sentence; {advice}", name, number)


def _plain(value: Any) -> Any:
    """NumPy's and torch's numbers and arrays as Python's own, and the gaps of pandas as None."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


def as_sources(data: Data, role: str = "sentences") -> list[StrPath]:
    """Paths as they are, and anything else as one source in memory, whose lines are its rows, counted from 1."""
    if isinstance(data, Mapping):
        raise InputError("the sentences are one dictionary; give a DataFrame, or a list with a dictionary for each row")
    values = listed(data.to_frame("text") if hasattr(data, "to_frame") else data)
    absent = [value for value in values if isinstance(value, str) and not os.path.exists(value)]
    if all(map(is_path, values)) and not any(map(looks_like_tree, absent)):
        if text := next((value for value in absent if " " in value and not re.search(r"\.\w+$", value)), None):
            advice = "check the path, or if it is text, pair it with its label or give it to predict_text"
            raise InputError(f"there is no file {quote(text)}; {advice}")
        return values
    name, hasher = f"<{role}>", hashlib.sha256()
    rows = [_as_row(value, name, number) for number, value in enumerate(values, 1)]
    for row in rows:
        hasher.update(ascii(row).encode())
    return [InMemory(name, rows, hasher.hexdigest())]


def warn_of_two_words(sources: Sequence[StrPath], classes: Sequence[str]) -> None:
    """A sentence of two words, given as a list, looks like a pair. Only a label that is no class tells them apart."""
    rows = (row for source in sources if isinstance(source, InMemory) for row in source.entries)
    for text, label in (row for row in rows if isinstance(row, tuple)):
        if not (isinstance(text, str) and isinstance(label, str) and len(text.split()) == 1):
            continue
        if as_label(label) not in ("", *classes):
            warnings.warn(
                f"{quote(text)} was read as a sentence, and {quote(label)} as its label, which is no class of the run; "
                "if they are the words of one sentence, give the sentences to predict_text",
                stacklevel=4,
            )
            return


def _table_entries(rows: Rows, settings: Settings, labelled: bool, path: StrPath) -> Iterator[Entry]:
    layouts: dict[tuple[str, ...], Columns] = {}
    for line, row in rows:
        if tuple(row) not in layouts:
            layouts[tuple(row)] = Columns.among(tuple(row), settings, labelled, path, line)
    # One broken tree must be an error and one remark in brackets must be text, so the whole column decides.
    texts = (row[layouts[tuple(row)].text] for _, row in rows)
    bracketed = [text for text in texts if isinstance(text, str) and looks_like_tree(text)]
    mostly_trees = 2 * len(bracketed) > len(rows) and any(text.count("(") > 1 for text in bracketed)
    for number, (line, row) in enumerate(rows, 1):
        columns = layouts[tuple(row)]
        trees = mostly_trees or column_name(columns.text) == "tree"
        yield columns.entry(row, trees, settings, number, path, line)


def _memory_entries(source: InMemory, settings: Settings, labelled: bool) -> Iterator[Entry]:
    if all(isinstance(each, Sentence) for each in source.entries):
        for number, sentence in enumerate(source.entries, 1):
            yield tree_entry(sentence, sentence.id or str(number), source, number)
        return
    text, rows = settings.text_column or "text", []
    for number, row in enumerate(source.entries, 1):
        if isinstance(row, Sentence):
            row = {text: row}
        elif isinstance(row, tuple):
            row = dict(zip((text, settings.label_column), row))
        rows.append((number, row))
    yield from _table_entries(rows, settings, labelled, source)


def _json_rows(path: StrPath) -> Iterator[tuple[int, Mapping[str, object]]]:
    for number, line in read_lines(path):
        if line.strip():
            try:
                row = json.loads(line)
                json.dumps(row, ensure_ascii=False).encode()  # half a surrogate pair is no text
            except (ValueError, RecursionError):
                row = None
            if line.lstrip().startswith("["):
                advice = 'write one object a line, as pandas does with to_json(orient="records", lines=True)'
                raise InputError(f"is a JSON list, and not JSON Lines; {advice}", path, number)
            if not isinstance(row, dict):
                example = '{"text": "A fine film.", "label": "good"}'
                raise InputError(f"is not a whole JSON object; write one a line, such as {example}", path, number)
            yield number, row


def _spreadsheet_entries(path: StrPath, settings: Settings, labelled: bool) -> Iterator[Entry]:
    texts = [settings.text_column] if settings.text_column else TEXT_COLUMNS
    header, names, rows = read_any_table(path, [column_name(name) for name in (*texts, settings.label_column)])
    if not {column_name(name) for name in (*texts, settings.label_column)} & set(names):
        cause = f"there is no column {' or '.join(map(quote, texts))}, only {quote(names, 200)}"
        advice = "start the file with a header such as text,label, or name yours with --text-column and --label-column"
        raise InputError(f"{cause}; {advice}", path, header)
    Columns.among(names, settings, labelled, path, header)
    return _table_entries(list(rows), settings, labelled, path)


def _comment(block: Block, name: str, required: bool, path: StrPath) -> tuple[int, str]:
    """The line and the value of the comment `# name = value`."""
    wanted = column_name(name)
    matches = ((line, _COMMENT.fullmatch(text)) for line, text in block.comments)
    found = [(line, match[2].strip()) for line, match in matches if match and column_name(match[1].strip()) == wanted]
    if required and not found:
        raise InputError(f"the sentence has no comment `# {name} = …`; put one above it", path, block.lines[0])
    if len(found) > 1:
        raise InputError(f"the sentence has a second comment `# {name}`; keep one", path, found[1][0])
    return found[0] if found else (block.lines[0], "")


def _conllu_entries(path: StrPath, settings: Settings, labelled: bool) -> Iterator[Entry]:
    for block in conllu_blocks(read_lines(path), path):
        if all(row[6] == "_" for row in block.rows):
            sentence = Sentence(tuple(row[1] for row in block.rows), document=block.document)
        else:
            sentence = parsed_block(block, path).sentence
        line, label = _comment(block, settings.label_column, labelled, path)
        focus_line, focus = _comment(block, settings.focus_column or "focus", bool(settings.focus_column), path)
        id = _comment(block, settings.id_column, True, path)[1] if settings.id_column else block.id
        place = focus_position(focus, len(sentence.words), path, focus_line)
        yield Entry(sentence, as_label(label), id, path, line, place)


def _tree_entries(path: StrPath) -> Iterator[Entry]:
    for tree in bracket_trees(read_lines(path), path, whole_labels=True):
        if not isinstance(tree, Located):
            raise InputError(f"a tree holds only the markup {quote(tree.words)}; remove it", path)
        yield tree_entry(tree.sentence, tree.sentence.id, path, tree.lines[0])


def _format(path: StrPath, settings: Settings, labelled: bool) -> str:
    """By the file's name, or where that says nothing, by its first lines."""
    suffix = plain_name(path).suffix.lower()
    named = {"conllu": CONLLU_SUFFIXES, "trees": TREE_SUFFIXES, "table": (".csv", ".tsv"), "json": (".jsonl", ".json")}
    if found := next((kind for kind, suffixes in named.items() if suffix in suffixes), None):
        return found
    check_rereadable(path)
    lines = (line.strip() for _, line in read_lines(path, spreadsheet=True) if line.strip() and line[0] != "#")
    first, second = ("".join(islice(lines, 1)) for _ in range(2))
    if re.match(r"""\{\s*(["']|$)""", first):
        return "json"
    if _TREE_OPENING.match(first) or (looks_like_tree(first) and second[:1] in "("):
        return "trees"
    if opens_conllu(first):
        return "conllu"
    cells = [cell.strip(' "') for cell in re.split("[\t,;]", first)]
    headings = set(map(column_name, cells)) if all(map(_HEADING.fullmatch, cells)) else set()  # not "Text, I said."
    wanted = {column_name(settings.text_column)} if settings.text_column else set(TEXT_COLUMNS)
    return "table" if labelled or "\t" in first or headings & wanted else "text"


def read_entries(source: StrPath, settings: Settings, labelled: bool = True) -> list[Entry]:
    """A source's entries. If ``labelled``, each must have a label."""
    if isinstance(source, InMemory):
        entries = _memory_entries(source, settings, labelled)
    elif (kind := _format(source, settings, labelled)) == "trees":
        entries = _tree_entries(source)
    elif kind == "conllu":
        entries = _conllu_entries(source, settings, labelled)
    elif kind == "table":
        entries = _spreadsheet_entries(source, settings, labelled)
    elif kind == "json":
        entries = _table_entries(list(_json_rows(source)), settings, labelled, source)
    else:
        lines = ((number, line) for number, line in read_lines(source) if line.strip())
        columns = Columns("text", None, None, None)
        entries = (columns.entry({"text": line}, False, settings, number, source, number) for number, line in lines)
    found = []
    for entry in entries:
        if labelled and not entry.label:
            raise entry.error("the sentence has no label; give it one, or remove it")
        found.append(entry)
    if not found:
        raise InputError("has no sentences; check that it is the right source", source)
    return found
