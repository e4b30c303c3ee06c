"""A streaming reader for CoNLL-U and its relatives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines
from treeprobe.graphs.sentence import MAX_WORDS, Dependencies, Located, ParseError, Sentence
from treeprobe.graphs.treebanks.columns import (
    CONLLU,
    DECLARATION,
    STANDARD,
    Columns,
    declared_columns,
    recognise_columns,
    split_cells,
)

_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")
_POSITION = re.compile(r"[0-9]{1,9}")
_COMMENT = re.compile(r"#\s*(newdoc(?:[ _]id)?|sent_id)\s*(?:=(.*))?$")


@dataclass
class Block:
    """The word lines of one sentence."""

    id: str = ""
    document: str = ""
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    comments: list[tuple[int, str]] = field(default_factory=list)
    """Each comment's line and text."""


def _misfit(line: str, columns: Columns | None) -> str:
    """Why a line's cells are not those of its file, whose ``columns`` may not be known yet."""
    if line.lstrip().startswith("("):
        return "holds bracketed trees, not CoNLL-U; pass it as --trees"
    found = len(split_cells(line))
    if columns is None and "\t" in line:
        cause = f"has {found} columns, which are not those of CoNLL-U, CoNLL-X, CoNLL-2009 or CoreNLP"
        example = "# global.columns = ID FORM XPOS HEAD DEPREL"
        return f"{cause}; give each word ten, or name them in a first line such as `{example}`"
    advice = "give every word the same columns, with _ in an empty one" if "\t" in line else "separate them with tabs"
    return f"expected {len(columns.names if columns else STANDARD)} columns, found {found}; {advice}"


def conllu_blocks(lines: Iterable[tuple[int, str]], path: StrPath) -> Iterator[Block]:
    stem = document = plain_name(path).stem
    block, count, documents = Block(), 0, 0
    columns: Columns | None = None

    def finish() -> Block:
        block.id, block.document = block.id or str(count), document
        return block

    for number, line in lines:
        if not (content := line.strip()):
            if block.rows:
                count += 1
                yield finish()
                block = Block()
        elif content[0] == "#":
            block.comments.append((number, content))
            if comment := _COMMENT.match(content):
                value = (comment[2] or "").strip()
                if comment[1] == "sent_id":
                    block.id = value
                else:
                    documents += 1
                    document = value or f"{stem}-{documents}"
            elif declaration := DECLARATION.match(content):
                columns = declared_columns(declaration[1], path, number)
        else:
            row, columns = split_cells(line), columns or recognise_columns(line)
            if columns is not CONLLU or len(row) != len(STANDARD):  # else the cells are in their places already
                if columns is None or not columns.fit(row):
                    raise InputError(_misfit(line, columns), path, number)
                row = columns.standard_row(row)
            expected = len(block.rows) + 1
            if row[0] != str(expected):
                if _RANGE_OR_EMPTY_NODE.fullmatch(row[0]):
                    continue
                advice = "put a blank line between sentences" if row[0] == "1" else "number the words from 1"
                raise InputError(f"expected word id {expected}, found {quote(row[0])}; {advice}", path, number)
            if expected > MAX_WORDS:
                raise InputError(f"sentence is over {MAX_WORDS:,} words long; split it", path, number)
            if not row[1]:
                raise InputError("the FORM column is empty; give the word", path, number)
            block.rows.append(row)
            block.lines.append(number)
    if block.rows:
        count += 1
        yield finish()
    if not count:
        raise InputError("has no sentences; check that it is the right file", path)


def _head(text: str, path: StrPath, line: int) -> int:
    if _POSITION.fullmatch(text):
        return int(text) - 1
    if text == "_":
        raise InputError("HEAD is _, so the sentence is not parsed; run a dependency parser on it", path, line)
    raise InputError(f"HEAD is {quote(text)}; give a word's id, or 0 for the root", path, line)


def _known(column: tuple[str, ...]) -> tuple[str, ...] | None:
    return None if column.count("_") == len(column) else column


def parsed_block(block: Block, path: StrPath) -> Located:
    _, words, lemmas, upos, xpos, features, heads, relations, _, _ = zip(*block.rows)
    positions = tuple(_head(head, path, line) for head, line in zip(heads, block.lines))
    try:
        dependencies = Dependencies(positions, _known(relations))
    except ParseError as error:
        raise InputError(f"{error}; correct the HEAD column", path, block.lines[error.word]) from None
    sentence = Sentence(
        words,
        dependencies,
        id=block.id,
        document=block.document,
        lemmas=_known(lemmas),
        upos=_known(upos),
        xpos=_known(xpos),
        features=_known(features),
    )
    return Located(sentence, str(path), tuple(block.lines))


def read_conllu(path: StrPath) -> Iterator[Located]:
    """Yield a file's sentences. Multi-word ranges and empty nodes are not words."""
    return (parsed_block(block, path) for block in conllu_blocks(read_lines(path), path))


def conllu_words(lines: Iterable[tuple[int, str]], path: StrPath) -> Iterator[list[str]]:
    """Yield each sentence's words alone, which needs no parse."""
    for block in conllu_blocks(lines, path):
        yield [row[1] for row in block.rows]
