"""Hugging Face masked language models: a text's pseudo-log-likelihood, and which of two sets of words fills a gap."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treeprobe.graphs.errors import InputError
from treeprobe.models.language.pretrained import Pretrained, equal_lengths, longest_input
from treeprobe.models.language.regions import Passage
from treeprobe.models.language.scoring import Reporter, Scores
from treeprobe.models.language.subwords import PretrainedModel

Gap = tuple[Sequence[str | None], Sequence[str | None]]
"""The words before a gap and after it. None is a word that is not known."""


class MaskedModel(PretrainedModel):
    """Scores each token with it and its word's later pieces masked (Kauf and Ivanova 2023)."""

    kind = "masked"

    def __init__(self, opened: Pretrained):
        super().__init__(opened)
        if self.tokenizer.mask_token_id is None:
            raise InputError("has no mask token; choose a masked language model, such as BERT", self.name)
        marked = self.tokenizer(self.tokenizer.mask_token)["input_ids"]
        place = marked.index(self.tokenizer.mask_token_id)
        self._opening, self._closing = marked[:place], marked[place + 1 :]
        self.start_token = "".join(self.tokenizer.convert_ids_to_tokens(self._opening))
        self._room = longest_input(opened) - len(marked)
        self.longest = self._room + 1

    def _logits(self, texts: Sequence[Sequence[int]], places: Sequence[int]) -> Tensor:
        """[texts, vocabulary]: the logits at one place in each. The output layer is spared the other places."""
        at = torch.arange(len(texts), device=self.device), torch.tensor(places, device=self.device)
        layer = self.model.get_output_embeddings() or torch.nn.Identity()
        with layer.register_forward_pre_hook(lambda _, inputs: inputs[0][at][:, None]):
            logits: Tensor = self.model(torch.tensor(texts, device=self.device)).logits
        logits = logits[:, 0] if logits.shape[1] == 1 else logits[at]
        return logits.to(torch.promote_types(logits.dtype, torch.float32))

    def _masked(self, passage: Passage, place: int) -> list[int]:
        tokens = list(passage.tokens)
        for later in range(place, len(tokens)):
            if passage.words[later] != passage.words[place]:
                break
            tokens[later] = self.tokenizer.mask_token_id
        return [*self._opening, *tokens, *self._closing]

    def _score_passages(self, asked: list[Passage], corrected: bool, report: Reporter) -> list[Scores]:
        found = {passage: np.empty((1, passage.last - passage.first)) for passage in asked}
        gaps, done = [(passage, place) for passage in found for place in range(passage.first, passage.last)], 0
        for chosen in equal_lengths([len(passage.tokens) + 2 for passage, _ in gaps]):
            batch = [gaps[number] for number in chosen]
            logits = self._logits([self._masked(*gap) for gap in batch], [len(self._opening) + at for _, at in batch])
            scores = logits.log_softmax(1)[range(len(batch)), [passage.tokens[place] for passage, place in batch]]
            for (passage, place), score in zip(batch, scores.tolist()):
                found[passage][0, place - passage.first] = score
            report(done := done + len(batch), len(gaps))
        return [found[passage] for passage in asked]

    def _pieces(self, word: str | None) -> list[int]:
        if word is None:
            return [] if self.tokenizer.unk_token_id is None else [self.tokenizer.unk_token_id]
        return self._tokens(f" {word}")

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
        answers, done = np.empty(len(gaps)), 0
        for chosen in equal_lengths([len(pieces) for pieces, _ in encoded]):
            logits = self._logits([encoded[n][0] for n in chosen], [encoded[n][1] for n in chosen])
            answers[chosen] = logits[:, choices].logsumexp(1).diff()[:, 0].cpu().numpy()
            report(done := done + len(chosen))
        return answers
