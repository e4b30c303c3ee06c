"""Bracket files as a language model's corpus: the same sentences, whatever the architecture and its control trees."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source, as_files
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.syntax.controls import with_control_trees
from treeprobe.graphs.text.paragraphs import END
from treeprobe.graphs.text.spelling import composed, straightened
from treeprobe.graphs.treebanks.treebank import TREE_SUFFIXES, read_treebank, source_files
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.models.language.actions import Step, stack_needed, tree_steps
from treeprobe.models.language.vocabulary import UNKNOWN
from treeprobe.tasks.language.settings import Settings

_RESPELLED = {"``": '"', "''": '"', "`": "'", END: UNKNOWN}


@dataclass
class Skipped:
    """Sentences that were left out of a corpus."""

    too_deep: int = 0
    without_tree: int = 0

    def warn(self, stack_size: int) -> None:
        if self.too_deep:
            cause = f"too deep or too long for a stack of {stack_size:,} entries; --stack-size sets that"
            warnings.warn(f"skipped {self.too_deep:,} of the sentences as {cause}", stacklevel=2)
        if self.without_tree:
            cause = "for having no tree; an RNNG learns only from --trees, which `parse` makes from text"
            warnings.warn(f"skipped {self.without_tree:,} of the sentences {cause}", stacklevel=2)


def tree_files(trees: Source, role: str = "trees") -> list[StrPath]:
    """Bracket files as they are, those in a folder, and ``Sentence`` objects as one file in memory."""
    given = as_files(trees, role, _as_brackets)
    return [path for source in given for path in source_files(source, TREE_SUFFIXES).values()]


def _as_brackets(sentence: object) -> str:
    if not isinstance(sentence, Sentence):
        raise InputError(f"{quote(sentence)} is no sentence with a tree; give a Sentence, as read_treebank does")
    return bracket_text(sentence)


def _as_typed(word: str) -> str:
    """A leaf as it would be in a text that is to be scored."""
    return _RESPELLED.get(word, word) if word.isascii() else straightened(composed(word))


def steps_of(sentence: Sentence) -> list[Step]:
    assert sentence.constituency is not None
    return tree_steps(sentence.constituency, sentence.words)


def is_too_deep(steps: Sequence[Step], stack_size: int) -> bool:
    """Whether a tree overfills the stack, or a control tree for its words could. It then counts as no passage."""
    words = sum(isinstance(step, str) for step in steps)
    return max(stack_needed(steps), 2 * words - 1) > stack_size


def read_trees(path: StrPath, settings: Settings, skipped: Skipped) -> Iterator[Sequence[Step]]:
    """Yield each sentence's words or, for an RNNG, its actions. One that is too deep is counted instead."""
    for parsed in read_treebank(trees=path):
        sentence = replace(parsed, words=tuple(map(_as_typed, parsed.words)))
        if is_too_deep(steps := steps_of(sentence), settings.stack_size):
            skipped.too_deep += 1
        elif settings.architecture == "lstm":
            yield sentence.words
        elif settings.control == "none":
            yield steps
        else:
            yield steps_of(with_control_trees(sentence, settings.control, seed=settings.seed))
