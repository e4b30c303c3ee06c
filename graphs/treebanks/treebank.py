"""Treebanks: one parse or both, from files or from folders of files paired by stem."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from textwrap import dedent
from typing import Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import InMemory, StrPath, plain_name
from treeprobe.graphs.io.memory import in_memory
from treeprobe.graphs.sentence import Located, Sentence
from treeprobe.graphs.text.spelling import composed
from treeprobe.graphs.treebanks.brackets import Markup, read_brackets, unescape
from treeprobe.graphs.treebanks.conllu import read_conllu
from treeprobe.graphs.trees import MissingParseError, Tree, build_tree

CONLLU_SUFFIXES = (".conllu", ".conll", ".conllx", ".conllup")
TREE_SUFFIXES = (".ptb", ".mrg", ".tree", ".trees", ".parse", ".penn", ".psd")


def _entries(conllu: StrPath | None, trees: StrPath | None) -> Iterator[Sentence | Markup]:
    if conllu is not None and trees is not None:
        for dependency_file, tree_file in _pair_files(conllu, trees):
            yield from _read_pair(dependency_file, tree_file)
    elif conllu is not None:
        for path in source_files(conllu, CONLLU_SUFFIXES).values():
            yield from (located.sentence for located in read_conllu(path))
    elif trees is not None:
        for path in source_files(trees, TREE_SUFFIXES).values():
            yield from (tree if isinstance(tree, Markup) else tree.sentence for tree in read_brackets(path))
    else:
        raise InputError("no treebank was named; pass --conllu, --trees or both")


def read_treebank(conllu: StrPath | None = None, trees: StrPath | None = None) -> Iterator[Sentence]:
    """Stream the sentences of a CoNLL-U source, a bracket source, or both, checked word against word.

    Trees that hold only markup, such as (CODE <page 3>), are skipped, and a warning counts them.
    """
    skipped = 0
    for entry in _entries(conllu, trees):
        if isinstance(entry, Markup):
            skipped += 1
        else:
            yield entry
    if skipped:
        warnings.warn(f"{trees}: skipped {skipped:,} of its trees for holding only markup, such as CODE", stacklevel=2)


def sentence_from(conllu: str | None = None, trees: str | None = None) -> Sentence:
    """The one sentence in a string of CoNLL-U, a string of brackets, or both."""
    texts = {"<conllu>": conllu, "<trees>": trees}
    files = [None if text is None else in_memory(dedent(text), name) for name, text in texts.items()]
    if len(found := list(read_treebank(*files))) != 1:
        raise InputError(f"the text holds {len(found):,} sentences; read it with read_treebank and in_memory")
    return found[0]


def describe_treebank(conllu: StrPath | None = None, trees: StrPath | None = None) -> dict[str, Any]:
    """Read a whole treebank, and count its documents, sentences and words, and the trees of markup alone."""
    lengths, documents, skipped = [], set(), 0
    for entry in _entries(conllu, trees):
        if isinstance(entry, Markup):
            skipped += 1
        else:
            lengths.append(len(entry.words))
            documents.add(entry.document)
    possible = {"constituency": trees, "dependency": conllu, "head": trees and conllu}
    return {
        "documents": len(documents),
        "sentences": len(lengths),
        "words": sum(lengths),
        "skipped": skipped,
        "graphs": [kind for kind, source in possible.items() if source],
        "lengths": lengths,
    }


def find_tree(
    conllu: StrPath | None, trees: StrPath | None, number: int, kind: str, branching: str = "right"
) -> tuple[tuple[str, ...], Tree]:
    """The words and one graph of a treebank's sentence, counting from 1."""
    count = 0
    for count, sentence in enumerate(read_treebank(conllu, trees), 1):
        if count == number:
            try:
                return sentence.words, build_tree(sentence, kind, branching)
            except MissingParseError as error:
                raise InputError(f"{error}, which a {kind} graph needs; add it", conllu or trees) from None
    raise InputError(f"has no sentence {number:,}; choose one from 1 to {count:,}", conllu or trees)


def source_files(given: StrPath, suffixes: tuple[str, ...]) -> Mapping[str, StrPath]:
    """A source's files by stem. A folder gives those with a usual suffix, from its subfolders too."""
    if isinstance(given, InMemory):
        return {"": given}
    if not (source := Path(given)).is_dir():
        return {"": source}
    found: dict[str, Path] = {}
    for path in sorted(source.rglob("*")):
        relative, name = path.relative_to(source), plain_name(path)
        hidden = any(part.startswith(".") for part in relative.parts)
        if name.suffix.lower() in suffixes and not hidden and not path.is_dir():
            stem = (relative.parent / name.stem).as_posix()
            if stem in found:
                raise InputError(f"has the same stem as {found[stem].name}; keep only one of them", path)
            found[stem] = path
    if not found:
        raise InputError(f"has no file ending in {', '.join(suffixes)}; rename them, or name one file", source)
    return found


def _pair_files(conllu: StrPath, trees: StrPath) -> list[tuple[StrPath, StrPath]]:
    for source in (conllu, trees):
        if not (isinstance(source, InMemory) or Path(source).exists()):
            raise InputError("no such file or folder; check the path", source)
    if Path(conllu).is_dir() != Path(trees).is_dir():
        raise InputError(f"cannot be paired with {trees}; name two files or two folders", conllu)
    left, right = source_files(conllu, CONLLU_SUFFIXES), source_files(trees, TREE_SUFFIXES)
    for own, other, folder in ((left, right, trees), (right, left, conllu)):
        for stem in own:
            if stem not in other:
                raise InputError(f"has no partner with its stem in {folder}; add one, or move it", own[stem])
    return [(left[stem], right[stem]) for stem in left]


def _spelling(word: str) -> str:
    """What is left of a word once the Penn Treebank's spelling conventions are undone."""
    word = composed(unescape(word)).strip().replace("\\/", "/").replace("\\*", "*")
    return '"' if word in ("``", "''", "“", "”") else "'" if word in ("`", "‘", "’") else word  # noqa: RUF001


def _partners(conllu: StrPath, trees: StrPath) -> Iterator[tuple[Located | None, Located | None] | Markup]:
    """Sentences side by side. Some converters keep a tree of markup as a sentence, which is then skipped with it."""
    sentences = read_conllu(conllu)
    waiting = next(sentences, None)
    for tree in read_brackets(trees):
        yield tree if isinstance(tree, Markup) else (waiting, tree)
        if not isinstance(tree, Markup) or (waiting and tuple(map(unescape, waiting.sentence.words)) == tree.words):
            waiting = next(sentences, None)
    if waiting:
        yield waiting, None


def _read_pair(conllu: StrPath, trees: StrPath) -> Iterator[Sentence | Markup]:
    number = 0
    for entry in _partners(conllu, trees):
        if isinstance(entry, Markup):
            yield entry
            continue
        (left, right), number = entry, number + 1
        if left is None or right is None:
            extra, short = left or right, trees if left else conllu
            assert extra is not None
            cause = f"sentence {number} has no partner, as {short} ends after {number - 1}"
            raise InputError(f"{cause}; the files must hold the same sentences", extra.path, extra.lines[0])
        if left.sentence.words != right.sentence.words:
            _check_words(left, right, number)
        yield replace(
            left.sentence,
            constituency=right.sentence.constituency,
            function_tags=right.sentence.function_tags,
            xpos=left.sentence.xpos or right.sentence.xpos,
        )


def _check_words(left: Located, right: Located, number: int) -> None:
    for position, (word, leaf) in enumerate(zip_longest(left.sentence.words, right.sentence.words)):
        if word is None or leaf is None or _spelling(word) != _spelling(leaf):
            here, there = (side.lines[min(position, len(side.lines) - 1)] for side in (left, right))
            word, leaf = ("missing" if text is None else quote(text) for text in (word, leaf))
            raise InputError(
                f"word {position + 1} of sentence {number} is {word} here but {leaf} at {right.path}:{there} "
                f"({len(left.lines)} words against {len(right.lines)}); both parses must have the same words",
                left.path,
                here,
            )
