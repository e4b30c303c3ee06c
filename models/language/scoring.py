"""The questions that every language model answers, and a word-level LSTM's answers."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.text.spelling import Texts, as_texts, straightened
from treeprobe.models.finite import require_finite
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.vocabulary import Lexicon

Scores = NDArray[np.float64]
"""Natural log-probabilities."""

Reporter = Callable[[int, int], None]
"""Called with how much has been scored, and how much there is."""

ROWS = 256
"""About how many tokens go through a large model at once."""


@dataclass(frozen=True)
class WordScores:
    raw: Scores
    """[contexts, words]: the sum over a word's pieces."""
    corrected: Scores | None = None
    """raw + log P(a new word starts | context, word) - log P(a new word starts | context)."""


def equal_lengths(sequences: Sequence[Sequence[int]], tokens: int, least: int = 1) -> Iterator[list[int]]:
    """The places of sequences, in batches of about that many tokens that need no padding.

    A sequence is counted as ``least`` tokens if it has fewer.
    """
    groups = defaultdict(list)
    for place, sequence in enumerate(sequences):
        groups[len(sequence)].append(place)
    for length, places in groups.items():
        size = max(1, tokens // max(length, least))
        yield from (places[start : start + size] for start in range(0, len(places), size))


class LanguageModel:
    """A left-to-right model. Each text is read after one beginning-of-sentence token, from a blank state.

    Text is read in Unicode's NFC, so a score does not depend on how an accent was typed.
    """

    device: torch.device

    def pieces(self, word: str) -> int:
        """How many tokens the word takes after a space, or 0 if the model does not know it."""
        raise NotImplementedError

    def unknown_words(self, text: str) -> list[str]:
        raise NotImplementedError

    def encode(self, text: str) -> list[int]:
        """The beginning-of-sentence token, then the text's."""
        raise NotImplementedError

    def token_scores(self, tokens: Tensor) -> Tensor:
        """[batch, length - 1]: the log-probability of each token but the first."""
        raise NotImplementedError

    def _score_words(
        self, contexts: list[list[int]], words: Sequence[str], corrected: bool, report: Reporter
    ) -> WordScores:
        raise NotImplementedError

    def _warn_of_curly_quotes(self, texts: Sequence[str]) -> None:
        """They are scored as written, since a design may mean them, but a word processor puts them in unasked."""
        for text in texts:
            if (straight := straightened(text)) != text and self.encode(straight) != self.encode(text):
                cause = f"{quote(text)} has a curly quote or apostrophe, which the model scores unlike a straight one"
                warnings.warn(f"{cause}; replace any that you did not mean", stacklevel=4)
                return

    @torch.inference_mode()
    def score_words(
        self, contexts: Texts, words: Texts, corrected: bool = False, report: Reporter = lambda *_: None
    ) -> WordScores:
        """Each word after each context. Only a sub-word model gives ``corrected`` scores, and only if asked."""
        contexts, words = as_texts(contexts), as_texts(words)
        self._warn_of_curly_quotes([*words, *contexts])
        for word in words:
            if not word.strip():
                raise InputError("the word to score is empty; give one")
            if not self.pieces(word):
                raise InputError(
                    f"the model does not know {quote(word)}, and <unk> is no stand-in; choose another word"
                )
        scores = self._score_words([self.encode(context.strip()) for context in contexts], words, corrected, report)
        for table in [scores.raw] if scores.corrected is None else [scores.raw, scores.corrected]:
            require_finite(
                table.ravel(), lambda n: f"{quote(words[n % len(words)])} after {quote(contexts[n // len(words)])}"
            )
        return scores

    @torch.inference_mode()
    def score_sentences(self, sentences: Texts, report: Reporter = lambda *_: None) -> Scores:
        """The sum over each sentence's tokens. Sentences that the model cannot tell apart score exactly the same."""
        sentences = as_texts(sentences)
        self._warn_of_curly_quotes(sentences)
        encoded = [tuple(self.encode(sentence.strip())) for sentence in sentences]
        distinct = [tokens for tokens in dict.fromkeys(encoded) if len(tokens) > 1]
        totals: dict[tuple[int, ...], float] = {}
        for places in equal_lengths(distinct, 4 * ROWS):
            batch = [distinct[place] for place in places]
            totals.update(zip(batch, self.token_scores(torch.tensor(batch, device=self.device)).sum(1).tolist()))
            report(len(totals), len(distinct))
        scores = np.array([totals.get(tokens, 0.0) for tokens in encoded])
        require_finite(scores, lambda row: quote(sentences[row]))
        return scores


class WordModel(LanguageModel):
    """An LSTM over whole words, for which ``<eos>`` begins a sentence too."""

    def __init__(self, model: WordLSTM, lexicon: Lexicon):
        self.model, self.lexicon, self.device = model.eval(), lexicon, model.encoder.weight.device

    def pieces(self, word: str) -> int:
        return 0 if self.unknown_words(word) else len(self.lexicon.split(word))

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in self.lexicon.split(text) if not self.lexicon.knows(word)]

    def encode(self, text: str) -> list[int]:
        return [self.lexicon.end, *self.lexicon.encode(text)]

    def token_scores(self, tokens: Tensor) -> Tensor:
        scores: Tensor = self.model(tokens.T[:-1], tokens.T[1:])[0].T
        return scores

    def _score_words(
        self, contexts: list[list[int]], words: Sequence[str], corrected: bool, report: Reporter
    ) -> WordScores:
        spelled = [torch.tensor(self.lexicon.encode(word), device=self.device) for word in words]
        firsts, scores, done = [int(tokens[0]) for tokens in spelled], np.empty((len(contexts), len(words))), 0
        for places in equal_lengths(contexts, 4 * ROWS):
            outputs, state = self.model.read(torch.tensor([contexts[place] for place in places], device=self.device).T)
            found = self.model.distribution(outputs[-1])[:, firsts]
            for column, tokens in enumerate(spelled):
                if len(tokens) > 1:  # such as Mary Ann
                    repeated = tokens[:, None].expand(-1, len(places))
                    found[:, column] += self.model(repeated[:-1], repeated[1:], state)[0].sum(0)
            scores[places] = found.cpu().numpy()
            report(done := done + len(places), len(contexts))
        return WordScores(scores)
