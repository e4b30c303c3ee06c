"""One labelled sentence as its source gives it, and making one from a tree or from a row of a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.spreadsheets import column_name
from treeprobe.graphs.sentence import Dependencies, Located, ParseError, Sentence
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.text.splitting import tokenise
from treeprobe.graphs.treebanks.brackets import bracket_trees
from treeprobe.tasks.labels.settings import Settings

TEXT_COLUMNS = ("tree", "text", "sentence")

_NO_LABEL = ("", "_", "ROOT")
"""In a tree. The reader calls an outermost bracket that has no label ROOT."""
_TREE = re.compile(r"\(\s*(?:[^\s()]+\s*)?\(.*\)\s*\)|\([^\s()]+ [^\s()]+\)", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,15}(\.0+|(\.[0-9]+)?[eE]\+0[0-9])")


@dataclass(frozen=True)
class Entry:
    sentence: Sentence
    label: str
    """Empty where the source gives none."""
    id: str
    path: StrPath
    line: int
    focus: int = -1
    """The position, from 0, of the word in question, or -1 for none."""
    labelled_tree: bool = False
    """Whether the labels of its tree are known to be classes."""
    parser: str = ""
    """The digest of the models that gave it a parse which its source lacked."""

    def error(self, message: str) -> InputError:
        return InputError(message, self.path, self.line)


def as_label(value: object) -> str:
    """A class's name. Spreadsheets and data frames write the whole number 3 as 3.0 or 3E+00 too, and a gap as NaN."""
    if value is None or (isinstance(value, Real) and value != value):
        return ""
    text = composed(str(value)).strip()
    if text.lower() in ("true", "false"):  # JSON, Python and Excel each spell them their own way
        return text.lower()
    return str(int(float(text))) if _WHOLE_NUMBER.fullmatch(text) and float(text).is_integer() else text


def tree_labels(sentence: Sentence) -> list[str]:
    """The label of each word and then of each phrase, with "" for none. The last is the root's."""
    phrases = sentence.constituency.labels if sentence.constituency else ()
    if sentence.function_tags:  # the treebank reader takes very-good apart as it does NP-SBJ
        phrases = tuple("-".join(filter(None, parts)) for parts in zip(phrases, sentence.function_tags))
    labels = (*(sentence.xpos or [""] * len(sentence.words)), *phrases)
    names = {label: "" if label in _NO_LABEL else as_label(label) for label in set(labels)}
    return [names[label] for label in labels]


def tree_entry(sentence: Sentence, id: str, path: StrPath, line: int) -> Entry:
    """A tree whose root's label is the sentence's. A sentence without a tree has no label."""
    if sentence.constituency is None:
        return Entry(sentence, "", id, path, line)
    return Entry(sentence, tree_labels(sentence)[-1], id, path, line, labelled_tree=True)


def looks_like_tree(text: str) -> bool:
    return bool(_TREE.fullmatch(text.strip()))


def read_tree(text: str, path: StrPath, line: int) -> Sentence:
    trees = list(bracket_trees([(line, " ".join(text.split("\n")))], path, whole_labels=True))
    if len(trees) > 1 or not isinstance(trees[0], Located):
        raise InputError("the cell does not hold exactly one tree; give each sentence its own row", path, line)
    return trees[0].sentence


def _dependencies(heads: object, words: Sequence[str]) -> Dependencies:
    """From each word's head as CoNLL-U numbers it, in a list or with spaces or commas between."""
    numbers = str(heads).strip("[]() ").replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,6}", number) for number in numbers):
        raise ParseError(f"the heads are {quote(heads)}, and not each word's head, counted from 1, with 0 for the root")
    if len(numbers) != len(words):
        cause = f"there are {len(numbers):,} heads for the {len(words):,} words {quote(list(words), 120)}"
        raise ParseError(f"{cause} (--tokenised splits text at white space alone)")
    return Dependencies(tuple(int(number) - 1 for number in numbers))


def focus_position(value: object, count: int, path: StrPath, line: int) -> int:
    """A focus that a person counted from 1, as a position from 0."""
    if not (text := as_label(value)):
        return -1
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 1 <= int(text) <= count):
        advice = f"give the position of a word, from 1 to {count:,}"
        raise InputError(f"the focus is {quote(value)}; {advice}", path, line)
    return int(text) - 1


def _split(text: str, focus: object, settings: Settings, path: StrPath, line: int) -> tuple[list[str], int]:
    """Words, and the focus among them. It counts what white space separates, which a person can see."""
    chunks = composed(text).split()
    place = focus_position(focus, len(chunks), path, line)
    if settings.tokenised:
        return chunks, place
    parts = [tokenise(chunk) for chunk in chunks]
    if place >= 0:
        inside = next((number for number, word in enumerate(parts[place]) if word[0].isalnum()), 0)
        place = sum(map(len, parts[:place])) + inside
    return [word for part in parts for word in part], place


@dataclass(frozen=True)
class Columns:
    """The names under which a table's rows hold each part of an entry. One that it lacks is None."""

    text: str
    label: str | None
    id: str | None
    focus: str | None
    heads: str | None = None
    document: str | None = None

    @classmethod
    def among(cls, names: Sequence[str], settings: Settings, labelled: bool, path: StrPath, line: int) -> "Columns":
        plain = [column_name(name.strip()) for name in names]
        known = dict(zip(plain, names))

        def find(part: str, wanted: Sequence[str], required: bool) -> str | None:
            found = next((known[name] for name in map(column_name, wanted) if name in known), None)
            if found is None and required:
                cause = f"there is no column {' or '.join(map(quote, wanted))}, only {quote(list(names), 200)}"
                raise InputError(f"{cause}; add it, or name the right one with --{part}-column", path, line)
            if found is not None and plain.count(column_name(found.strip())) > 1:
                raise InputError(f"two columns are named {quote(found.lower())}; remove or rename one", path, line)
            return found

        text = find("text", [settings.text_column] if settings.text_column else TEXT_COLUMNS, True)
        label = find("label", [settings.label_column], labelled)
        if text == label:
            raise InputError(f"the column {quote(text)} cannot be both the text and the label; name two", path, line)
        id = find("id", [settings.id_column or "id"], settings.id_column is not None)
        focus = find("focus", [settings.focus_column or "focus"], settings.focus_column is not None)
        return cls(str(text), label, id, focus, known.get("heads"), known.get("document"))

    def entry(
        self, row: Mapping[str, object], trees: bool, settings: Settings, number: int, path: StrPath, line: int
    ) -> Entry:
        """The entry of the row with this number, from 1. With ``trees``, its text is a bracketed tree."""
        text, focus = row[self.text], row[self.focus] if self.focus else None
        label = row[self.label] if self.label else None
        if isinstance(label, list | tuple | dict | set):
            raise InputError(f"the label is {quote(label)}; give one name or number", path, line)
        try:
            if isinstance(text, Sentence):
                sentence = text
            elif isinstance(text, list | tuple) and all(isinstance(word, str) and word for word in text):
                sentence = Sentence(tuple(text))
            elif not as_label(text):
                raise InputError(f"the row has no {self.text}; fill it in, or remove the row", path, line)
            elif not isinstance(text, str):
                raise InputError(f"the {self.text} is {quote(text)}; give text, or a list of words", path, line)
            elif trees:
                sentence = read_tree(text, path, line)
            else:
                words, place = _split(text, focus, settings, path, line)
                sentence, focus = Sentence(tuple(words)), place + 1 or None
            if self.heads and as_label(row[self.heads]):
                sentence = replace(sentence, dependencies=_dependencies(row[self.heads], sentence.words))
            if self.document:
                sentence = replace(sentence, document=as_label(row[self.document]))
        except ParseError as error:
            raise InputError(f"{error}; correct or remove the row", path, line) from None
        id = str(row[self.id]) if self.id and as_label(row[self.id]) else str(number)
        return Entry(sentence, as_label(label), id, path, line, focus_position(focus, len(sentence.words), path, line))
