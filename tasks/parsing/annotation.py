"""Passages through the parser, in memory. Each sentence gives one result or one skip."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS, Parser, Tokens
from treeprobe.graphs.text.passages import MAX_PASSAGE, Passage, Span
from treeprobe.graphs.treebanks.writers import fits_brackets
from treeprobe.tasks.parsing.neutral import VerbPassage, neutralise, present_verbs, with_known_verb
from treeprobe.tasks.parsing.selection import EVERYTHING, Selection

SHARD_CHARACTERS = 50_000
"""About how much text is parsed, and saved, at a time."""

_EXCERPT = 200


@dataclass(frozen=True)
class Options:
    """Which sentences are parsed, and how."""

    select: Selection = EVERYTHING
    neutral: bool = False
    """Whether the parsers are kept from seeing the number of present-tense verbs."""
    max_words: int = MAX_PARSED_WORDS
    trees_only: bool = False
    """Whether only constituency trees are wanted, and not for a file of brackets. They need no lemmas or arcs."""

    def __post_init__(self) -> None:
        if not 1 <= self.max_words <= MAX_PARSED_WORDS:
            raise InputError(f"--max-words must be from 1 to {MAX_PARSED_WORDS}, not {self.max_words}")


@dataclass(frozen=True)
class Parsed:
    """A sentence that was parsed, with its place in the input."""

    sentence: Sentence
    line: int | None
    spans: tuple[Span, ...] | None
    """Each word's place in that line of the input. CoNLL-U input gives none."""
    text: str = ""


@dataclass(frozen=True)
class Skip:
    """A sentence or passage that was not parsed, with its place in the input and the reason."""

    line: int
    start: int
    document: str
    reason: str
    text: str
    """The start of what was skipped."""


Outcome = Parsed | Skip


@dataclass
class _Entry:
    """A sentence on its way through the parser, until it has a ``reason`` to stop."""

    passage: Passage
    words: tuple[str, ...] = ()
    spans: tuple[Span, ...] | None = None
    reason: str = ""

    @property
    def start(self) -> int:
        return self.spans[0][0] if self.spans else self.passage.start

    @property
    def text(self) -> str:
        text, offset = self.passage.text, self.passage.start
        return text[self.start - offset : self.spans[-1][1] - offset] if self.spans else text

    def sentence(self) -> Sentence:
        passage = self.passage
        return Sentence(self.words, id=passage.id or f"{passage.line}:{self.start}", document=passage.document)

    def skip(self) -> Skip:
        return Skip(self.passage.line, self.start, self.passage.document, self.reason, self.text[:_EXCERPT])


def _refusal(passage: Passage, options: Options) -> str:
    if len(passage.text) > MAX_PASSAGE:
        return f"over {MAX_PASSAGE:,} characters"
    return "" if options.select.text(passage.text) else "passage not selected"


def _entries(parser: Parser, passages: Sequence[Passage], options: Options) -> Iterator[_Entry]:
    refusals = [_refusal(passage, options) for passage in passages]
    split = iter(parser.split([p.text for p, refusal in zip(passages, refusals) if not refusal and p.words is None]))
    for passage, refusal in zip(passages, refusals):
        if refusal or passage.words is not None:
            yield _Entry(passage, passage.words or (), passage.spans, refusal)
            continue
        found = next(split)
        if passage.one_sentence or not found:
            found = [Tokens(tuple(chain(*(f.words for f in found))), tuple(chain(*(f.spans for f in found))))]
        for tokens in found:
            yield _Entry(passage, tokens.words, tuple((passage.start + a, passage.start + b) for a, b in tokens.spans))


def _fault(words: tuple[str, ...], parser: Parser, options: Options) -> str:
    if not words:
        return "no words"
    if len(words) > options.max_words:
        return f"over {options.max_words:,} words"
    if not options.trees_only and parser.models.has_trees and not all(map(fits_brackets, words)):
        return "a word cannot be written in brackets"
    return "" if options.select.words(words) else "not selected"


def parse_shard(parser: Parser, passages: Sequence[Passage], options: Options) -> list[Outcome]:
    """The outcomes of passages that are batched together, in the order of the text."""
    entries = list(_entries(parser, passages, options))
    for entry in entries:
        entry.reason = entry.reason or _fault(entry.words, parser, options)
    candidates = [entry for entry in entries if not entry.reason]
    tagged, verbs = [], []
    for entry, sentence in zip(candidates, parser.tag([entry.sentence() for entry in candidates])):
        known = entry.passage if isinstance(entry.passage, VerbPassage) else None
        sentence = with_known_verb(sentence, known) if known else sentence
        if options.select.tags(sentence):
            tagged.append(sentence)
            verbs.append([known.verb] if known else present_verbs(sentence))
        else:
            entry.reason = "not selected"
    if options.trees_only:
        trees = zip(tagged, parser.bracket(tagged))
        results = zip(tagged, [replace(each, constituency=tree) if tree else None for each, tree in trees])
    else:
        true = parser.lemmatise(tagged)
        results = zip(true, parser.attach(neutralise(parser, true, verbs) if options.neutral else true))
    outcomes: list[Outcome] = []
    for entry in entries:
        if not entry.reason:
            sentence, parsed = next(results)
            if parsed:
                sentence = replace(sentence, dependencies=parsed.dependencies, constituency=parsed.constituency)
                outcomes.append(Parsed(sentence, entry.passage.line, entry.spans, entry.text))
                continue
            entry.reason = "the parser could not finish"
        outcomes.append(entry.skip())
    return outcomes


def shards(passages: Iterable[Passage]) -> Iterator[list[Passage]]:
    """Runs of passages, cut at places that depend on the text alone."""
    shard: list[Passage] = []
    size = 0
    for passage in passages:
        shard.append(passage)
        size += len(passage.text) + 20  # a very short sentence costs more than its characters
        if size >= SHARD_CHARACTERS:
            yield shard
            shard, size = [], 0
    if shard:
        yield shard


def parse_passages(parser: Parser, passages: Iterable[Passage], options: Options | None = None) -> Iterator[Outcome]:
    """Stream the outcomes of any amount of text, in this process and without a file."""
    for shard in shards(passages):
        yield from parse_shard(parser, shard, options or Options())
