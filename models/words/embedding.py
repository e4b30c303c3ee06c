"""From words to vectors: a vocabulary with a back-off for unknown words, and its table."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.forest import Indices
from treeprobe.graphs.text.spelling import as_texts, composed
from treeprobe.models.devices import send
from treeprobe.models.words.vectors import WordVectors

MASK = "\0mask"
"""Stands for a hidden word. No text file can spell it."""

UNKNOWN = "***unk***"
"""Stands for a word that its source had already replaced, and so has no ending to go by."""

_MASK_ROW, _UNKNOWN_ROW, _FIRST_WORD_ROW = 0, 1, 2
_ENDING_LENGTHS = (3, 2, 1)
_WORDS_PER_ENDING = 5
_SPREAD = 0.5
"""The root mean square of a vector's entries: length 5 in 100 dimensions, about that of GloVe's."""


def _endings(word: str) -> list[str]:
    return [word[-length:] for length in _ENDING_LENGTHS if len(word) > length]


def _normalise(vectors: Tensor) -> Tensor:
    lengths = vectors.norm(dim=1, keepdim=True)
    return vectors.mul_(_SPREAD * vectors.shape[1] ** 0.5 / lengths.where(lengths > 0, 1))


class Vocabulary:
    """Numbers a table's rows: the mask, the unknown word, the words, then the endings."""

    def __init__(self, words: Sequence[str], endings: Sequence[str] = ()):
        self.words, self.endings = list(words), list(endings)
        self._words = {word: row for row, word in enumerate(words, _FIRST_WORD_ROW)}
        self._words.update({MASK: _MASK_ROW, UNKNOWN: _UNKNOWN_ROW})
        self._endings = {ending: row for row, ending in enumerate(endings, _FIRST_WORD_ROW + len(words))}

    def __len__(self) -> int:
        return _FIRST_WORD_ROW + len(self.words) + len(self.endings)

    def row(self, word: str) -> int:
        """The row of the word, else of its lower case, else of its longest known ending, else unknown."""
        if word in self._words:
            return self._words[word]
        if (usual := composed(word)) in self._words:
            return self._words[usual]
        if (lowered := word.lower()) in self._words:
            return self._words[lowered]
        plain = usual.lower().replace(" ", "\xa0")
        if plain in self._words:
            return self._words[plain]
        return next((self._endings[end] for end in _endings(plain) if end in self._endings), _UNKNOWN_ROW)

    def rows(self, words: Iterable[str]) -> Indices:
        """Each word's row in the table of vectors."""
        return np.fromiter(map(self.row, as_texts(words)), np.int64)

    def unknown_share(self, corpus: Corpus) -> float:
        """The share of a corpus's words, masks aside, that have no row of their own."""
        rows, counts = self.rows(corpus.types), corpus.counts()
        unknown = (rows == _UNKNOWN_ROW) | (rows >= _FIRST_WORD_ROW + len(self.words))
        return float(counts[unknown].sum() / max(1, counts[rows != _MASK_ROW].sum()))


class Embedding(nn.Module):
    """A vocabulary's vectors. A trainable table gets sparse gradients, so its size does not slow a step."""

    def __init__(self, vocabulary: Vocabulary, table: Tensor, trainable: bool = False):
        super().__init__()
        self.vocabulary = vocabulary
        self.table = nn.Parameter(table, requires_grad=trainable)

    @property
    def width(self) -> int:
        """The size of a word's vector."""
        return self.table.shape[1]

    @property
    def device(self) -> torch.device:
        """Where the vectors are kept."""
        return self.table.device

    @property
    def trainable(self) -> bool:
        """Whether training changes the vectors."""
        return self.table.requires_grad

    @property
    def can_mask(self) -> bool:
        """Whether ``MASK`` has a vector."""
        return True

    def in_context(self, corpus: Corpus) -> Callable[[Indices], Tensor] | None:
        """If a word's vector depends on its sentence: a function from sentence numbers to their words' vectors."""
        return None

    def names(self) -> dict[str, Any]:
        """With its state dict, all that ``restored`` needs."""
        return {"words": self.vocabulary.words, "endings": self.vocabulary.endings}

    @classmethod
    def restored(cls, names: Mapping[str, Any], state: Mapping[str, Tensor]) -> "Embedding":
        """The embedding that a run stored, from its vocabulary and its tensors."""
        vocabulary = Vocabulary(names["words"], names["endings"])
        if len(vocabulary) != len(state["table"]):
            raise ValueError("the vocabulary and the vectors differ in length")
        return cls(vocabulary, state["table"])

    def forward(self, rows: Indices) -> Tensor:
        table = self.table
        if table.is_cpu and not table.requires_grad:
            return torch.from_numpy(table.numpy().take(rows, 0))  # a fifth of the time, for a sentence
        return nn.functional.embedding(send(table.device, rows)[0], table, sparse=True)

    @classmethod
    def pretrained(
        cls, vectors: WordVectors, *, backoff: bool = True, rescale: bool = True, ending_weight: float = 1.0
    ) -> "Embedding":
        """A frozen table in which the mask is all ones, and an unknown word all zeros.

        Args:
            backoff: first try the unknown word's ending: the mean vector of the known words that end
                in the same three, two or one letters.
            rescale: centre the vectors, and give them all one length.
            ending_weight: with ``backoff``, add this much of its ending to each known word too. A rare
                word's own vector says little about its inflection.
        """
        lowered = [word.lower() for word in vectors.words] if backoff else []
        ids: dict[str, int] = {}
        members = np.full((len(_ENDING_LENGTHS), len(vectors.words)), -1)  # each word's endings, longest first
        for row, length in zip(members, _ENDING_LENGTHS):
            row[: len(lowered)] = [ids.setdefault(w[-length:], len(ids)) if len(w) > length else -1 for w in lowered]
        counts = np.bincount(members[members >= 0], minlength=len(ids))
        common = counts >= _WORDS_PER_ENDING
        vocabulary = Vocabulary(vectors.words, [ending for ending, kept in zip(ids, common) if kept])
        # Rare endings, and none at all, go to a spare row after the last.
        members = np.append(np.where(common, common.cumsum() - 1, common.sum()), common.sum())[members]

        table = torch.zeros(len(vocabulary) + 1, vectors.table.shape[1])
        words, means = table[_FIRST_WORD_ROW:].tensor_split([len(vectors.words)])
        words.numpy()[:] = vectors.table
        if rescale:
            _normalise(words).sub_(words.mean(0))
            _normalise(words)
        for row in members:
            means.index_add_(0, torch.from_numpy(row), words)
        means[:-1] /= torch.from_numpy(counts[common])[:, None]
        means[-1] = 0
        if backoff and ending_weight:
            longest = members[(members < common.sum()).argmax(0), np.arange(len(words))]
            words.add_(means[torch.from_numpy(longest)], alpha=ending_weight)
            if rescale:
                _normalise(words)
        table[_MASK_ROW] = 1
        return cls(vocabulary, table[:-1])

    @classmethod
    def from_scratch(cls, counts: Mapping[str, int], width: int = 100, *, backoff: bool = True) -> "Embedding":
        """Random trainable vectors for the lower-cased words that occur twice.

        The rarer words train the rows of their endings, and of the unknown word, for unseen words to use.
        """
        totals: Counter[str] = Counter()
        for word, count in counts.items():
            if word not in (MASK, UNKNOWN):
                totals[word.lower().replace(" ", "\xa0")] += count
        rare = Counter(end for word, count in totals.items() if count < 2 and backoff for end in _endings(word))
        vocabulary = Vocabulary(
            sorted(word for word, count in totals.items() if count >= 2),
            sorted(ending for ending, count in rare.items() if count >= _WORDS_PER_ENDING),
        )
        table = torch.randn(len(vocabulary), width) * 0.1
        table[_MASK_ROW], table[_UNKNOWN_ROW] = 1, 0
        return cls(vocabulary, table, trainable=True)
