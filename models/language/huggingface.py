"""Scoring with a Hugging Face causal model, which reads a tree of prefixes as one sequence under an attention mask."""

import math
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError, is_out_of_memory, quote
from treeprobe.models.language.left_to_right import LeftToRightModel
from treeprobe.models.language.prefixes import Pack
from treeprobe.models.language.pretrained import Pretrained
from treeprobe.models.language.scoring import NO_START
from treeprobe.models.language.subwords import PretrainedModel

_SPACE_MARKS = ("\u0120", "\u2581")
"""How byte-level BPE and SentencePiece write the space that starts a word."""

_LOCAL_ATTENTION = ("sliding_window", "window_size", "attention_chunk_size", "original_max_position_embeddings")
"""Settings that change how a model attends beyond so many tokens, which a pack's own mask would not follow."""

_NORMALISED_AT_ONCE = 8
"""So few rows of logits stay in the processor's cache."""


def _separator(tokenizer: Any) -> int | None:
    """The token that stood between documents in training. A chat model's ``bos_token`` may open a turn instead."""
    if tokenizer.bos_token_id is not None and tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id:
        return int(tokenizer.bos_token_id)
    marks = (tokenizer.get_added_vocab().get("<|endoftext|>"), tokenizer.bos_token_id, tokenizer.eos_token_id)
    return next((mark for mark in marks if mark is not None), None)


class SubwordModel(PretrainedModel, LeftToRightModel):
    kind, corrects, pack_size = "causal", True, 384

    def __init__(self, opened: Pretrained, start_token: str | None = None):
        super().__init__(opened)
        config = self.model.config.get_text_config()
        self.longest = getattr(config, "max_position_embeddings", None) or math.inf
        self._accepted = signature(self.model.forward).parameters
        if start_token != NO_START:
            self.start = (self._find_start(start_token),)
            self.start_token = start_token or self.tokenizer.convert_ids_to_tokens(self.start[0])
        if self.looks_ahead():
            cause = "reads in both directions, and has no mask token"
            raise InputError(f"{cause}; choose a causal or a masked language model, such as GPT-2 or BERT", self.name)
        limits = [limit for name in _LOCAL_ATTENTION if isinstance(limit := getattr(config, name, None), int) and limit]
        self.widest_pack = min([self.longest, *limits]) if self.shares_state() else 0

    def _find_start(self, text: str | None) -> int:
        if text is None:
            if (separator := _separator(self.tokenizer)) is None:
                raise InputError("has no token that begins a text; name one with --start-token, or none", self.name)
            return separator
        if (token := self.tokenizer.get_vocab().get(text)) is not None:
            return int(token)
        if len(tokens := self._tokens(text)) != 1 or tokens[0] == self.tokenizer.unk_token_id:
            raise InputError(f"has no single token {quote(text)}; give --start-token one token, or none", self.name)
        return tokens[0]

    def token_scores(self, tokens: Tensor) -> Tensor:
        following: Tensor = self.model(tokens[:, :-1], use_cache=False).logits.log_softmax(2)
        return following.gather(2, tokens[:, 1:, None])[..., 0]

    @torch.inference_mode()
    def looks_ahead(self) -> bool:
        """Whether a token's scores depend on the next one, as they do in BERT."""
        first, second = (self.model(torch.tensor([[2, last]], device=self.device)).logits[0, 0] for last in (0, 1))
        slack = max(1e-4, 4 * torch.finfo(self.model.dtype).eps)
        return not torch.allclose(first, second, rtol=slack, atol=slack, equal_nan=True)

    @torch.inference_mode()
    def shares_state(self) -> bool:
        """Whether a branch of a pack gets the scores that it gets alone. A recurrent model's does not, for one."""
        if "position_ids" not in self._accepted:
            return False
        tokens = np.array(self._tokens("The old man who saw the two dogs was not at home") * 12)[:12]
        branching = Pack(tokens, np.r_[0:10, 2:4], np.r_[-1:9, 1, 10], np.r_[10:12])
        alone = Pack(tokens[[0, 1, 10, 11]], np.r_[0:4], np.r_[-1:3], np.r_[2:4])
        slack = max(5e-3, 16 * torch.finfo(self.model.dtype).eps)
        try:
            return bool((self._read(branching) - self._read(alone)).abs().mean() < slack)
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if is_out_of_memory(error):
                raise
            return False

    def _read(self, pack: Pack) -> Tensor:
        """The log-probability of every token, after each asked row."""
        tokens, asked = (torch.as_tensor(column, device=self.device) for column in (pack.tokens, pack.asked))
        options = {"logits_to_keep": asked} if "logits_to_keep" in self._accepted else {}
        if pack.branches:
            hidden = torch.as_tensor(~pack.ancestry(), device=self.device)
            mask = torch.zeros_like(hidden, dtype=self.model.dtype)
            options["attention_mask"] = mask.masked_fill(hidden, torch.finfo(mask.dtype).min)[None, None]
            options["position_ids"] = torch.as_tensor(pack.depths, device=self.device)[None]
        logits: Tensor = self.model(tokens[None], use_cache=False, **options).logits[0]
        return _log_softmax(logits if "logits_to_keep" in options else logits[asked])

    def _choose(self, outputs: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        return outputs[rows, tokens]

    @cached_property
    def _spaced(self) -> Tensor:
        """The tokens that open with a space."""
        starts = [token for piece, token in self.tokenizer.get_vocab().items() if piece.startswith(_SPACE_MARKS)]
        if not starts:
            raise InputError("the model's tokens do not mark the start of a word; leave out --corrected")
        return torch.tensor(sorted(starts), device=self.device)

    @cached_property
    def _word_starts(self) -> Tensor:
        """Those, and the tokens that end a text."""
        ends = [end for end in (self.tokenizer.eos_token_id, _separator(self.tokenizer)) if end is not None]
        return self._spaced.new_tensor(sorted({*self._spaced.tolist(), *ends}))

    def _boundary(self, outputs: Tensor) -> Tensor:
        return outputs[:, self._word_starts].logsumexp(1)

    @cached_property
    def _openings(self) -> tuple[float, float]:
        """After the start token, the log-probability of a token without a space, and of a word boundary."""
        following = self._read(Pack(np.array(self.start), np.array([0]), np.array([-1]), np.array([0])))
        return float(following.index_fill(1, self._spaced, -math.inf).logsumexp(1)), float(self._boundary(following))

    def _opening(self, token: int) -> float:
        # SentencePiece puts a space before a text's first word too.
        unspaced, spaced = self._openings
        return spaced if self.tokenizer.convert_ids_to_tokens(token).startswith(_SPACE_MARKS) else unspaced


def _log_softmax(logits: Tensor) -> Tensor:
    """In float32 at least, and in place, since the logits are the largest thing in memory after the weights."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    if logits.device.type != "cpu":
        return logits.log_softmax(-1)
    for rows in logits.split(_NORMALISED_AT_ONCE):
        rows.copy_(rows.log_softmax(-1))
    return logits
