"""Hugging Face masked language models, asked which of two sets of words fills a gap."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.huggingface import open_pretrained

_BATCH_PIECES = 2048

Gap = tuple[Sequence[str | None], Sequence[str | None]]
"""The words before a gap and after it. None is a word that is not known."""


class MaskedModel:
    def __init__(self, name: str, device: torch.device):
        self.name, (model, self.tokenizer) = name, open_pretrained(name, "masked")
        if self.tokenizer.mask_token_id is None:
            raise InputError("has no mask token; choose a masked language model, such as BERT", name)
        self.model = model.to(device, torch.float32).eval()
        marked = self.tokenizer(self.tokenizer.mask_token)["input_ids"]
        place = marked.index(self.tokenizer.mask_token_id)
        self._opening, self._closing = marked[:place], marked[place + 1 :]
        # Two are kept back, since RoBERTa counts its positions from two.
        self._room = min(self.tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512) - 2)
        self._room -= len(marked)

    def _pieces(self, word: str | None) -> list[int]:
        if word is None:
            return [] if self.tokenizer.unk_token_id is None else [self.tokenizer.unk_token_id]
        encoded = self.tokenizer(
            f" {composed(word)}", add_special_tokens=False, split_special_tokens=True, verbose=False
        )
        return list(encoded["input_ids"])

    def _encode(self, gap: Gap, known: dict[str | None, list[int]]) -> tuple[list[int], int]:
        """The pieces, and the gap's place. What does not fit is cut from the end, and then from the start."""
        for word in {*gap[0], *gap[1]} - known.keys():
            known[word] = self._pieces(word)
        before, after = ([piece for word in side for piece in known[word]] for side in gap)
        before = self._opening + before[-self._room :]
        after = after[: self._room + len(self._opening) - len(before)] + self._closing
        return [*before, self.tokenizer.mask_token_id, *after], len(before)

    @torch.inference_mode()
    def log_odds(
        self, gaps: Sequence[Gap], pairs: Sequence[tuple[str, str]], report: Callable[[int], None] = lambda _: None
    ) -> NDArray[np.float64]:
        """For each gap, the log-odds of the pairs' second words over their first. Only one-piece pairs count."""
        spelled = [(*self._pieces(first), *self._pieces(second)) for first, second in pairs]
        usable = [pair for pair in spelled if len(pair) == 2 and self.tokenizer.unk_token_id not in pair]
        if not usable:
            raise InputError("has none of the words to choose from as one piece; choose another model", self.name)
        choices, known = torch.tensor(usable, device=self.model.device), dict[str | None, list[int]]()
        encoded = [self._encode(gap, known) for gap in gaps]
        lengths, answers, done = np.array([len(pieces) for pieces, _ in encoded]), np.empty(len(gaps)), 0
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for chosen in np.array_split(alike, min(len(alike), 1 + len(alike) * length // _BATCH_PIECES)):
                pieces, places = (
                    torch.tensor(part, device=choices.device) for part in zip(*(encoded[n] for n in chosen))
                )
                logits = self.model(pieces).logits[torch.arange(len(chosen)), places]
                answers[chosen] = logits[:, choices].logsumexp(1).diff()[:, 0].cpu().numpy()
                report(done := done + len(chosen))
        return answers
