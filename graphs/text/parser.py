"""stanza's tokeniser, tagger and two parsers, taking and giving plain sentences."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from treeprobe.graphs.errors import InputError, advising_on_memory, is_out_of_memory, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import Constituency, Dependencies, ParseError, Sentence
from treeprobe.graphs.text.parser_models import Models, find_models, quiet_stanza
from treeprobe.graphs.text.passages import Span
from treeprobe.graphs.text.spelling import as_texts
from treeprobe.graphs.treebanks.brackets import unescape

MAX_PARSED_WORDS = 500
"""The longest sentence that is parsed. The dependency parser's memory grows with the square of the length."""

_WORD_CHARACTERS = 60
"""The models see this much of a word, since they pad every word of a batch to its longest."""

_SPACE = re.compile(r"[\s\x80-\x9f]")  # what stanza takes for white space
_BLOB = re.compile(r"([!-~]{500})([!-~]+)")
_COLUMNS = {"lemmas": "lemma", "upos": "upos", "xpos": "xpos", "features": "feats"}
_SETTINGS = {
    "pos_batch_maximum_tokens": 2000,
    "depparse_batch_size": 2000,
    "constituency_batch_size": 100,
    # With its cache, a lemma could depend on what the process had parsed before.
    "lemma_store_results": False,
}


@dataclass(frozen=True)
class Tokens:
    """One sentence's words. Those of a contraction that is not their concatenation ("du") share its span."""

    words: tuple[str, ...]
    spans: tuple[Span, ...]


def _pipeline(models: Models, device: str) -> Any:
    import stanza
    import torch

    try:
        with quiet_stanza(), torch.random.fork_rng([]):
            pipeline = stanza.Pipeline(
                models.language, str(models.folder), package=None, processors=dict(models.packages),
                download_method=None, device=device, **_SETTINGS,
            )  # fmt: skip
    except Exception as error:  # a damaged file can raise nearly anything, and stanza does not say which file
        if is_out_of_memory(error):
            raise
        for file in models.files:
            try:
                torch.load(file, "cpu", weights_only=True)
            except Exception:
                cause = "is damaged, or holds Python objects, which are never loaded"
                raise InputError(f"{cause}; delete it, and get or train it again", file) from None
        cause = f"stanza {stanza.__version__} cannot load these models ({quote(error, 200)})"
        raise InputError(f"{cause}; get or train them again", models.folder) from None
    if absent := [name for name, _ in models.packages if name not in pipeline.processors]:
        raise InputError(f"stanza found no {absent[0]} model here; get the models again", models.folder)
    return pipeline


def _constituency(root: Any) -> Constituency:
    """stanza's tree without its ROOT, numbered as the bracket reader numbers it."""
    phrases: list[tuple[str, list[int]]] = []
    top = root.children[0] if len(root.children) == 1 else root
    stack: list[tuple[str, Any, list[int]]] = [("", iter([top]), [])]
    count = 0
    while True:
        label, unseen, children = stack[-1]
        node = next(unseen, None)
        if node is None:
            stack.pop()
            if not stack:
                return Constituency.from_phrases(count, phrases)
            phrases.append((label, children))
            stack[-1][2].append(~(len(phrases) - 1))
        elif node.is_preterminal():
            children.append(count)
            count += 1
        else:
            stack.append((node.label, iter(node.children), []))


class Parser:
    """Each method takes many sentences, batches them by length, and answers in their order."""

    def __init__(self, models: Models, device: str = "cpu"):
        self.models = models
        self._pipeline = _pipeline(models, device)

    def _run(self, source: Any, *processors: str) -> Any:
        with quiet_stanza(), advising_on_memory("lower --max-words or --jobs"):
            return self._pipeline(source, processors=processors).sentences

    def _annotate(self, sentences: Sequence[Sentence], *processors: str) -> Any:
        from stanza import Document

        rows = []
        for sentence in sentences:
            columns = {key: getattr(sentence, name) for name, key in _COLUMNS.items() if getattr(sentence, name)}
            columns["text"] = [unescape(word)[:_WORD_CHARACTERS] for word in sentence.words]
            rows.append([dict(zip(columns, row), id=id) for id, row in enumerate(zip(*columns.values()), 1)])
        return self._run(Document(rows), *processors) if rows else []

    def split(self, texts: Sequence[str]) -> list[list[Tokens]]:
        """Each text's sentences, with spans that count from the start of that text."""
        texts = as_texts(texts)
        found: list[list[Tokens]] = [[] for _ in texts]
        plain = [_SPACE.sub(" ", text) for text in texts]
        starts = list(accumulate((len(text) + 2 for text in plain), initial=0))
        joined = "\n\n".join(plain)
        # stanza's search for addresses is quadratic in a run without spaces, so a long run's tail joins its last word.
        tails = dict(blob.span(2) for blob in _BLOB.finditer(joined))
        shown = _BLOB.sub(lambda blob: blob[1].ljust(len(blob[0])), joined)
        for sentence in self._run(shown, "tokenize") if joined.strip() else ():
            place = bisect_right(starts, sentence.tokens[0].start_char) - 1
            words, spans = [], []
            for token in sentence.tokens:
                for word in token.words:
                    source = token if word.start_char is None else word
                    start, end = source.start_char, tails.get(source.end_char, source.end_char)
                    spans.append((start - starts[place], end - starts[place]))
                    # stanza respells some tokens, and puts <UNK> for a very long one.
                    words.append(word.text if len(token.words) > 1 else joined[start:end])
            found[place].append(Tokens(tuple(words), tuple(spans)))
        return found

    def tag(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        """The sentences with UPOS, XPOS and features, predicted from their words alone."""
        tagged = []
        for sentence, found in zip(sentences, self._annotate([Sentence(each.words) for each in sentences], "pos")):
            upos, xpos, features = zip(*((w.upos or "_", w.xpos or "_", w.feats or "_") for w in found.words))
            tagged.append(replace(sentence, upos=upos, xpos=None if set(xpos) == {"_"} else xpos, features=features))
        return tagged

    def lemmatise(self, tagged: Sequence[Sentence]) -> list[Sentence]:
        """The tagged sentences with each word's lemma, which is its dictionary form."""

        def lemma(word: str, found: str | None) -> str:
            return word if len(word) > _WORD_CHARACTERS or not found else found

        return [
            replace(sentence, lemmas=tuple(map(lemma, sentence.words, (word.lemma for word in found.words))))
            for sentence, found in zip(tagged, self._annotate(tagged, "lemma"))
        ]

    def attach(self, lemmatised: Sequence[Sentence]) -> list[Sentence | None]:
        """The sentences with their parses, or None for one that a parser cannot finish."""
        try:
            found = self._annotate(lemmatised, "depparse", "constituency")
            parses = [
                (
                    Dependencies(tuple(int(w.head) - 1 for w in each.words), tuple(w.deprel for w in each.words)),
                    _constituency(each.constituency) if self.models.has_trees else None,
                )
                for each in found
            ]
            return [
                replace(sentence, dependencies=arcs, constituency=tree)
                for sentence, (arcs, tree) in zip(lemmatised, parses, strict=True)
            ]
        except (AssertionError, RecursionError, ParseError):
            # One sentence that leaves stanza without a legal move fails its whole batch.
            half = len(lemmatised) // 2
            return self.attach(lemmatised[:half]) + self.attach(lemmatised[half:]) if half else [None]

    def bracket(self, tagged: Sequence[Sentence]) -> list[Constituency | None]:
        """The constituency trees alone, which need no lemmas or dependencies, or None for one that fails."""
        try:
            return [_constituency(each.constituency) for each in self._annotate(tagged, "constituency")]
        except (AssertionError, RecursionError, ParseError):
            half = len(tagged) // 2
            return self.bracket(tagged[:half]) + self.bracket(tagged[half:]) if half else [None]

    def parse(self, sentences: Iterable[Sequence[str]]) -> list[Sentence]:
        """Tag and parse sentences that are split into words already. One that gets no parse is an error."""
        plain = []
        for number, words in enumerate(sentences, 1):
            if isinstance(words, str) or not all(words):
                raise InputError(f"sentence {number} is {quote(words)}; give a list of words, none of them empty")
            if not 0 < len(words) <= MAX_PARSED_WORDS:
                raise InputError(f"sentence {number} has {len(words):,} words; give from 1 to {MAX_PARSED_WORDS}")
            plain.append(Sentence(tuple(words), id=str(number)))
        parsed = self.attach(self.lemmatise(self.tag(plain)))
        if None in parsed:
            raise InputError(f"the parser could not finish sentence {parsed.index(None) + 1}; leave it out")
        return [sentence for sentence in parsed if sentence]


def load_parser(models: StrPath | None = None, language: str = "en", device: str = "cpu") -> Parser:
    """The parser in a stanza model folder, or without one, stanza's released parser."""
    return Parser(find_models(models, language), device)
