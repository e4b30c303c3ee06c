"""A streaming reader for CoNLL-U and CoNLL-X."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines
from treeprobe.graphs.sentence import MAX_WORDS, Dependencies, Located, ParseError, Sentence

_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")
_POSITION = re.compile(r"[0-9]{1,9}")
_COMMENT = re.compile(r"#\s*(newdoc(?:[ _]id)?|sent_id)\s*(?:=(.*))?$")


@dataclass
class _Block:
    """The word lines of one sentence."""

    id: str = ""
    document: str = ""
    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def _columns(line: str) -> list[str]:
    """Tab-separated columns, or space-separated ones where an editor has replaced every tab."""
    line = line.strip(" \t")
    return line.split("\t") if "\t" in line else re.split(" +", line)


def is_word_line(line: str) -> bool:
    """Whether a line could be the first of a CoNLL-U sentence."""
    columns = _columns(line)
    return (
        len(columns) == 10
        and re.fullmatch(r"1|[01][-.][0-9]+", columns[0]) is not None
        and (columns[6] == "_" or columns[6].isdigit())
    )


def conllu_blocks(lines: Iterable[tuple[int, str]], path: StrPath) -> Iterator[_Block]:
    stem = document = plain_name(path).stem
    block, count, documents = _Block(), 0, 0

    def finish() -> _Block:
        block.id, block.document = block.id or str(count), document
        return block

    for number, line in lines:
        if not line.strip():
            if block.rows:
                count += 1
                yield finish()
                block = _Block()
        elif line.lstrip().startswith("#"):
            if comment := _COMMENT.match(line.strip()):
                value = (comment[2] or "").strip()
                if comment[1] == "sent_id":
                    block.id = value
                else:
                    documents += 1
                    document = value or f"{stem}-{documents}"
        else:
            row = _columns(line)
            if len(row) != 10:
                if line.lstrip().startswith("("):
                    raise InputError("holds bracketed trees, not CoNLL-U; pass it as --trees", path, number)
                raise InputError(f"expected 10 columns, found {len(row)}; separate them with tabs", path, number)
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


def read_conllu(path: StrPath) -> Iterator[Located]:
    """Yield a file's sentences. Multi-word ranges and empty nodes are not words."""
    for block in conllu_blocks(read_lines(path), path):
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
        yield Located(sentence, str(path), tuple(block.lines))


def conllu_words(lines: Iterable[tuple[int, str]], path: StrPath) -> Iterator[list[str]]:
    """Yield each sentence's words alone, which needs no parse."""
    for block in conllu_blocks(lines, path):
        yield [row[1] for row in block.rows]
