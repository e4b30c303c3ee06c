"""Sentences as CoNLL-U and as Penn-style brackets, spelled so that the readers give them back."""

import re
from collections.abc import Sequence
from dataclasses import replace

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.treebanks.brackets import CODE, unescape

_SEPARATOR = re.compile(r"[ \t\f\v\r\n]")
_ENDS_A_CELL = re.compile(r"[\t\r\n]")


def _cell(text: str) -> str:
    if _ENDS_A_CELL.search(text):
        raise InputError(f"{quote(text)} holds a tab or a line break, which CoNLL-U cannot; remove it")
    return text or "_"


def document_comment(document: str) -> str:
    """The CoNLL-U line that opens a document."""
    return f"# newdoc id = {' '.join(document.split())}\n"


def conllu_text(sentence: Sentence, text: str = "", notes: Sequence[str] | None = None) -> str:
    """One sentence's lines, and the blank one after them. ``notes`` fills the MISC column."""
    blank, arcs = ("_",) * len(sentence.words), sentence.dependencies
    comments = {"sent_id": sentence.id, "text": text}
    lines = [f"# {name} = {' '.join(value.split())}" for name, value in comments.items() if value]
    heads = [str(head + 1) for head in arcs.heads] if arcs else None
    columns = (sentence.lemmas, sentence.upos, sentence.xpos, sentence.features, heads, arcs and arcs.relations)
    for position, row in enumerate(zip(sentence.words, *(each or blank for each in (*columns, None, notes))), 1):
        lines.append("\t".join((str(position), *map(_cell, row))))
    return "\n".join(lines) + "\n\n"


def _unbroken(text: str) -> str:
    return _SEPARATOR.sub("\xa0", text)


def _escape(text: str) -> str:
    return _unbroken(text).replace("(", "-LRB-").replace(")", "-RRB-")


def _label(label: str) -> str:
    """A reader would take what is labelled -NONE- for a trace and CODE for markup, and drop it."""
    return "X" if label in ("-NONE-", CODE) else _escape(label)


def with_unbroken_words(sentence: Sentence) -> Sentence:
    """The sentence as a bracket file holds it, with a no-break space for each space inside a word."""
    return replace(sentence, words=tuple(map(_unbroken, sentence.words)))


def fits_brackets(word: str) -> bool:
    """Whether the word survives escaping. In "-RRB)" the escape would join the text before it."""
    return bool(word) and unescape(_escape(word)) == unescape(_unbroken(word))


def bracket_text(sentence: Sentence) -> str:
    """One sentence's tree on one line, under ROOT. A word's tag is its XPOS, or else its UPOS, or else X."""
    tree, count = sentence.constituency, len(sentence.words)
    if tree is None:
        raise InputError("the sentence has no constituency tree to write; parse it first")
    tags = sentence.xpos or sentence.upos or ("X",) * count
    functions = sentence.function_tags or ("",) * len(tree.labels)
    children, pieces = tree.children(), ["(ROOT"]
    waiting: list[int | None] = [None, len(tree.parents) - 1]  # None closes a bracket
    while waiting:
        node = waiting.pop()
        if node is None:
            pieces.append(")")
        elif node >= count:
            function = functions[node - count]
            pieces.append(f" ({_label(tree.label(node) + (function and f'-{function}'))}")
            waiting += [None, *reversed(children[node])]
        elif fits_brackets(word := sentence.words[node]):
            pieces.append(f" ({_label(tags[node] or 'X')} {_escape(word)})")
        else:
            raise InputError(f"the word {quote(word)} cannot be written in brackets; respell it")
    return "".join(pieces) + "\n"
