"""The one scorer: the log-probability of each region of a text, whatever the model and its tokens."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import NotRequired, TypedDict

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.text.spelling import Texts, as_texts, straightened
from treeprobe.models.finite import require_finite
from treeprobe.models.language.prefixes import Tokens
from treeprobe.models.language.regions import Passage, Tokenised, passages, written

Scores = NDArray[np.float64]
"""Natural log-probabilities."""

Reporter = Callable[[int, int], None]
"""Called with how much has been scored, and how much there is."""

NO_START = "none"
"""As a start token, this asks for a text to be read without one."""

DEFAULT_BEAM, MAX_BEAM = 100, 100_000
"""How many hypotheses the search for an RNNG's parses keeps after each action."""

_TOKENISED_AT_ONCE = 1000


def to_bits(scores: Scores) -> Scores:
    """Natural log-probabilities as surprisals in bits."""
    return 0.0 - scores / math.log(2)


@dataclass(frozen=True)
class WordScores:
    raw: Scores
    """[contexts, words]: the sum over a word's pieces."""
    corrected: Scores | None = None
    """raw + log P(the word ends | context, word) - log P(a new word starts | context)."""


class Conventions(TypedDict):
    """The choices that move a score, which every result records."""

    kind: str
    start_token: str | None
    corrected: bool
    dtype: str
    revision: str | None
    beam: NotRequired[int]
    prefix_probabilities: NotRequired[str]
    """Only a model that searches for parses has these two. Its prefix probabilities are "lower bounds"."""


def bounds_note(conventions: Conventions) -> str:
    """What a reader must know about scores that come from a beam search, or nothing if they are exact."""
    return beam_note(conventions["beam"]) if "beam" in conventions else ""


def beam_note(beam: int) -> str:
    return (
        f"With a beam of {beam:,}, the RNNG's probability for the start of a sentence is a lower bound. "
        "A word's score or surprisal is the difference of two such log bounds, so it may err in either direction."
    )


class UnscorableText(InputError):
    index = 0
    """The text's place among those that were to be scored."""


class TextTooLong(UnscorableText):
    pass


class NoParse(UnscorableText):
    pass


class LanguageModel:
    """Scores texts, each from a blank state and in Unicode's NFC, so that it does not matter how an accent was typed.

    A kind of model says how it splits a text into tokens, and how it scores the tokens of a passage.
    """

    kind: str
    """lstm, rnng, causal or masked."""
    model: Any
    device: torch.device
    start: Tokens = ()
    """What is read before each text: one token, or none."""
    start_token: str | None = None
    unknown: int | None = None
    """The token that stands for what the model does not know."""
    revision: str | None = None
    longest: float = math.inf
    """How many tokens the model reads at once, with the start token."""
    corrects = False
    """Whether the word-boundary correction applies to it."""

    def pieces(self, word: str) -> int:
        """How many tokens the word takes after a space, or 0 if the model does not know it."""
        raise NotImplementedError

    def unknown_words(self, text: str) -> list[str]:
        raise NotImplementedError

    def tokenise(self, texts: Sequence[Sequence[str]]) -> list[Tokenised]:
        """The tokens of texts whose regions are as ``written`` gives them."""
        raise NotImplementedError

    def _score_passages(self, asked: list[Passage], corrected: bool, report: Reporter) -> list[Scores]:
        """For each passage, [1, scored tokens]: their log-probabilities.

        If ``corrected``, two more rows have the log-probability of a word boundary before each token and after it.
        """
        raise NotImplementedError

    def _require_scored(self, scores: Scores, regions: Sequence[str], attach: bool, index: int) -> None:
        """Raise ``UnscorableText`` if a text's scores stand for a failure of this kind of model."""

    def conventions(self, corrected: bool = False) -> Conventions:
        return Conventions(
            kind=self.kind,
            start_token=self.start_token,
            corrected=corrected and self.corrects,
            dtype=str(next(self.model.parameters()).dtype).removeprefix("torch."),
            revision=self.revision,
        )

    def encode(self, text: str) -> list[int]:
        """The start token, then the text's."""
        (tokenised,) = self.tokenise([written([text])])
        self._check_length(tokenised, text, 0)
        return [*self.start, *tokenised.tokens]

    def _check_length(self, tokenised: Tokenised, text: str, index: int) -> None:
        if (length := len(self.start) + len(tokenised.tokens)) > self.longest:
            error = TextTooLong(
                f"{quote(text)} takes {length:,} tokens, and the model reads {self.longest:,}; shorten it"
            )
            error.index = index
            raise error

    def _warn_of_curly_quotes(self, texts: Sequence[Sequence[str]]) -> None:
        """They are scored as written, since a design may mean them, but a word processor puts them in unasked."""
        for text in dict.fromkeys(region for regions in texts for region in regions):
            if (straight := straightened(text)) != text:
                first, second = self.tokenise([[text], [straight]])
                if first.tokens != second.tokens:
                    cause = "has a curly quote or apostrophe, which the model scores unlike a straight one"
                    warnings.warn(f"{quote(text)} {cause}; replace any that you did not mean", stacklevel=5)
                    return

    @torch.inference_mode()
    def _score(
        self,
        texts: Sequence[Sequence[str]],
        corrected: bool,
        report: Reporter,
        attach: bool = False,
        window: bool = False,
        only: int | None = None,
    ) -> list[Scores]:
        """For each text, [1, regions]: the raw scores; and if ``corrected``, the corrected ones in a second row."""
        self._warn_of_curly_quotes(texts)
        asked: list[Passage] = []
        plans = []
        for offset in range(0, len(texts), _TOKENISED_AT_ONCE):
            batch = [written(regions, attach) for regions in texts[offset : offset + _TOKENISED_AT_ONCE]]
            for index, (parts, text) in enumerate(zip(batch, self.tokenise(batch)), offset):
                if not window:
                    self._check_length(text, "".join(parts), index)
                edges = (0, *text.ends) if only is None else (0, *text.ends)[only : only + 2]
                found = list(passages(text, edges[0], edges[-1], self.longest - len(self.start), self.kind == "masked"))
                asked += found
                plans.append((len(found), edges, _joined_edges(parts, text) if corrected else ()))
        scored = iter(self._score_passages(asked, corrected, report))
        sums = [_sum_regions(list(islice(scored, count)), edges, joined, corrected) for count, edges, joined in plans]
        for index, (scores, regions) in enumerate(zip(sums, texts)):
            self._require_scored(scores, regions, attach, index)
        return sums

    def score_regions(
        self,
        texts: Sequence[Sequence[str]],
        corrected: bool = False,
        report: Reporter = lambda *_: None,
        *,
        attach: bool = False,
        window: bool = False,
        only: int | None = None,
    ) -> list[Scores]:
        """The log-probability of each region of each text, which is the sum over the region's tokens.

        A text is its regions, stripped and joined by a space; an empty one scores 0. With ``attach``, closing
        punctuation and clitics join the region before them. A text beyond the model's context is refused, or with
        ``window`` read in overlapping windows. With ``only``, that region alone is scored, and the others are NaN.
        """
        if isinstance(texts, str) or any(isinstance(regions, str) for regions in texts):
            raise InputError("each text is a list of its regions; write [['The keys', 'are']], or use score_sentences")
        found = [table[-1] for table in self._score(texts, corrected and self.corrects, report, attach, window, only)]
        totals = np.array([scores.sum() for scores in found])
        require_finite(totals, lambda row: quote("".join(written(texts[row], attach))))
        if only is None:
            return found
        return [np.where(np.arange(len(regions)) == only, total, np.nan) for regions, total in zip(texts, totals)]

    def score_words(
        self, contexts: Texts, words: Texts, corrected: bool = False, report: Reporter = lambda *_: None
    ) -> WordScores:
        """Each word after each context. Only a causal sub-word model gives ``corrected`` scores, and only if asked."""
        contexts, words, corrected = as_texts(contexts), as_texts(words), corrected and self.corrects
        for word in words:
            if not word.strip():
                raise InputError("the word to score is empty; give one")
            if not self.pieces(word):
                raise InputError(
                    f"the model does not know {quote(word)}, and <unk> is no stand-in; choose another word"
                )
        if self.start_token is None and not all(map(str.strip, contexts)):
            warnings.warn("without a context or a start token, a word's first token has no score", stacklevel=2)
        tables = self._score_words(contexts, words, corrected, report)
        require_finite(
            tables.reshape(-1, 1 + corrected),
            lambda row: f"{quote(words[row % len(words)])} after {quote(contexts[row // len(words)])}",
        )
        return WordScores(tables[..., 0], tables[..., 1] if corrected else None)

    def _score_words(self, contexts: list[str], words: list[str], corrected: bool, report: Reporter) -> Scores:
        """[contexts, words, 1 + corrected]: the raw scores, and then the corrected ones."""
        texts = [(context, word) for context in contexts for word in words]
        found = np.array(self._score(texts, corrected, report, attach=True, only=1))
        return found.reshape(len(contexts), len(words), 1 + corrected)

    def score_sentences(self, sentences: Texts, report: Reporter = lambda *_: None) -> Scores:
        """The sum over each sentence's tokens. Sentences that the model cannot tell apart score exactly the same."""
        return np.array(self.score_regions([[sentence] for sentence in as_texts(sentences)], report=report)).ravel()


def _joined_edges(parts: Sequence[str], text: Tokenised) -> tuple[int, ...]:
    """The places among a text's tokens at which a region joins the one before it, inside a word."""
    return tuple(start for start, part in zip(text.ends, parts[1:]) if start and part and not part.startswith(" "))


def _sum_regions(windows: list[Scores], edges: Sequence[int], joined: Sequence[int], corrected: bool) -> Scores:
    """Sum token scores between ``edges``. The correction is made at each edge that is not inside a word."""
    sums = np.zeros((1 + corrected, len(edges) - 1))
    if not windows:
        return sums
    tokens = np.concatenate(windows, 1)
    for region, (start, stop) in enumerate(pairwise(edges)):
        own = tokens[:, start - edges[0] : stop - edges[0]]
        sums[:, region] = own[0].sum()
        if corrected and stop > start:
            sums[1, region] += (0 if stop in joined else own[2, -1]) - (0 if start in joined else own[1, 0])
    return sums
