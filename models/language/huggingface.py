"""Hugging Face causal models, opened from safetensors and without any code of their own."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.errors import InputError, is_out_of_memory, quote
from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.scoring import ROWS, LanguageModel, Reporter, WordScores, equal_lengths

_SPACE_MARKS = ("\u0120", "\u2581")
"""How byte-level BPE and SentencePiece write the space that starts a word."""

_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")

Pieces = tuple[int, ...]


class SubwordModel(LanguageModel):
    def __init__(self, model: Any, tokenizer: Any):
        self.model, self.tokenizer, self.device = model.eval(), tokenizer, model.device
        marks = (tokenizer.bos_token_id, getattr(model.config, "bos_token_id", None), tokenizer.eos_token_id)
        if (start := next((mark for mark in marks if mark is not None), None)) is None:
            raise InputError("has no token that begins a text; choose a causal language model, such as GPT-2")
        self._start: int = start
        self._longest = getattr(model.config, "max_position_embeddings", None) or float("inf")
        accepted = signature(model.forward).parameters
        self._last_only = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self.cache_name = next((name for name in ("cache", "past_key_values") if name in accepted), None)
        """What this release of transformers calls a model's state. With None, each text is read from its start."""

    def _tokens(self, text: str) -> list[int]:
        encoded = self.tokenizer(composed(text), add_special_tokens=False, split_special_tokens=True, verbose=False)
        return list(encoded["input_ids"])

    def _pieces(self, word: str) -> Pieces:
        # Tokenizers differ in what they make of a space that opens a text, so the word is given one to follow.
        return tuple(self._tokens(f"a {word.strip()}")[len(self._tokens("a")) :])

    def pieces(self, word: str) -> int:
        return 0 if self.tokenizer.unk_token_id in (found := self._pieces(word)) else len(found)

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in text.split() if not self.pieces(word)]

    def encode(self, text: str) -> list[int]:
        tokens = [self._start, *self._tokens(text)]
        self._check_length(len(tokens))
        return tokens

    def _check_length(self, tokens: int) -> None:
        if tokens > self._longest:
            raise InputError(f"a text takes {tokens:,} tokens, and the model reads {self._longest:,}; shorten it")

    def token_scores(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.model(tokens[:, :-1], use_cache=False).logits
        return logits.gather(2, tokens[:, 1:, None])[..., 0] - logits.logsumexp(2)

    @torch.inference_mode()
    def looks_ahead(self) -> bool:
        """Whether a token's scores depend on the next one, as they do in BERT."""
        first, second = self.model(torch.tensor([[self._start, 0], [self._start, 1]], device=self.device)).logits[:, 0]
        return not torch.allclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True)

    @torch.inference_mode()
    def shares_state(self) -> bool:
        """Whether branching from a kept state gives what reading each text whole does. Architectures differ."""
        texts = torch.tensor(
            [[self._start, 0, 2, 3], [self._start, 0, 3, 2], [self._start, 1, 2, 3]], device=self.device
        )
        try:
            branched = self._walk(texts[::2, :2], [(2, 3), (3, 2)], corrected=False)[0].flatten()[:3]
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            return False
        return torch.allclose(branched, self.token_scores(texts)[:, 1:].sum(1), rtol=0, atol=1e-3)

    @cached_property
    def _word_starts(self) -> Tensor:
        starts = [token for piece, token in self.tokenizer.get_vocab().items() if piece.startswith(_SPACE_MARKS)]
        if not starts:
            raise InputError("the model's tokens do not mark the start of a word; leave out --corrected")
        return torch.tensor(sorted(starts), device=self.device)

    def _score_words(
        self, contexts: list[list[int]], words: Sequence[str], corrected: bool, report: Reporter
    ) -> WordScores:
        spelled = [self._pieces(word) for word in words]
        self._check_length(max(map(len, contexts), default=0) + max(map(len, spelled), default=0))
        scores, done = np.empty((2, len(contexts), len(words))), 0
        for start in range(0, len(words), ROWS):
            some = spelled[start : start + ROWS]
            branches = len({pieces[0] for pieces in some if len(pieces) + corrected > 1})
            for places in equal_lengths(contexts, ROWS, branches):
                tokens = torch.tensor([contexts[place] for place in places], device=self.device)
                scores[:, places, start : start + ROWS] = self._walk(tokens, some, corrected).cpu().numpy()
                report(done := done + len(places) * len(some), scores[0].size)
        return WordScores(scores[0], scores.sum(0) if corrected else None)

    def _walk(self, tokens: Tensor, words: list[Pieces], corrected: bool) -> Tensor:
        """[2, contexts, words]: the raw scores and their corrections.

        The words form a tree of shared beginnings, which is read a level at a time from the contexts' one state.
        """
        contexts, cache = len(tokens), None
        found = torch.zeros(2, contexts, len(words), device=self.device)
        level: dict[Pieces, int] = {(): 0}
        for depth in range(max(map(len, words)) + corrected):
            if depth:
                above = level
                onward = dict.fromkeys(word[:depth] for word in words if len(word) + corrected > depth)
                level = {beginning: place for place, beginning in enumerate(onward)}
                parents = torch.tensor([above[beginning[:-1]] for beginning in level], device=self.device)
                rows = (len(above) * torch.arange(contexts, device=self.device)[:, None] + parents).flatten()
                latest = torch.tensor([beginning[-1:] for beginning in level], device=self.device)
                tokens = torch.cat([tokens[rows], latest.repeat(contexts, 1)], 1)
            logits, cache = self._next(tokens, cache, rows if depth else None)
            following = logits.log_softmax(1).view(contexts, len(level), -1)
            if going := [place for place, word in enumerate(words) if len(word) > depth]:
                nodes = [level[words[place][:depth]] for place in going]
                found[0][:, going] += following[:, nodes, [words[place][depth] for place in going]]
            if corrected:
                boundary = following[..., self._word_starts].logsumexp(2)
                ended = [place for place, word in enumerate(words) if len(word) == depth]
                found[1][:, ended] += boundary[:, [level[words[place]] for place in ended]]
                found[1] -= 0 if depth else boundary
        return found

    def _next(self, tokens: Tensor, cache: Any, rows: Tensor | None) -> tuple[Tensor, Any]:
        """The logits after each sequence. Those ``rows`` of the cache have read all but its last token."""
        state = {}
        if self.cache_name and hasattr(cache, "reorder_cache"):
            cache.reorder_cache(rows)
            tokens, state = tokens[:, -1:], {self.cache_name: cache}
        output = self.model(tokens, use_cache=self.cache_name is not None, **state, **self._last_only)
        return output.logits[:, -1], output.get(self.cache_name) if self.cache_name else None


@contextmanager
def _quietly(logging: Any) -> Iterator[None]:
    """Its warnings are checked for below, and its bars belong on a terminal."""
    level, hides_bars = logging.get_verbosity(), logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    logging.set_verbosity_error()
    if hides_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if hides_bars:
            logging.enable_progress_bar()


def _require_safetensors(name: str) -> None:
    """Given a Hub model without them, transformers would ask an outside service to convert it."""
    import huggingface_hub as hub

    if os.path.isdir(name):
        return
    cached = any(isinstance(hub.try_to_load_from_cache(name, file), str) for file in _WEIGHT_FILES)
    if not cached and not any(hub.file_exists(name, file) for file in _WEIGHT_FILES):
        cause = "has no safetensors weights, and other formats can run code"
        raise InputError(f"{cause}; choose another model, or save this one as safetensors and name that folder", name)


def open_pretrained(name: str, kind: str) -> tuple[Any, Any]:
    """A "causal" or a "masked" model and its tokenizer, from a folder or by its name on the Hub."""
    try:
        import transformers
    except ImportError:
        cause = "is no run or checkpoint, and a Hugging Face model needs transformers"
        raise InputError(f'{cause}; check the path, or run `pip install ".[lm]"` in the checkout', name) from None
    try:
        with _quietly(transformers.logging):
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            _require_safetensors(name)
            model, loading = getattr(transformers, f"AutoModelFor{kind.title()}LM").from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
    except Exception as error:  # transformers, tokenizers, safetensors and the Hub's client share no base class
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        cause = f"cannot be opened as a {kind} model with safetensors weights ({quote(str(error), 160)})"
        raise InputError(f"{cause}; check the path, or the name and the network", name) from None
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"has no weights for {missing[0]}; choose a whole {kind} language model", name)
    if broken := next((key for key, weight in model.named_parameters() if not weight.isfinite().all()), None):
        raise InputError(f"holds a weight that is not a finite number, in {broken}; get it again", name)
    if len(tokenizer) > model.get_input_embeddings().num_embeddings or not tokenizer.tokenize("a"):
        raise InputError("has no tokenizer that fits it; save the model's own tokenizer beside it", name)
    return model, tokenizer


def load_huggingface(name: str, device: torch.device) -> SubwordModel:
    """Open a causal model in float32."""
    model, tokenizer = open_pretrained(name, "causal")
    try:
        opened = SubwordModel(model.to(device, torch.float32), tokenizer)
    except InputError as error:
        raise InputError(str(error), name) from None
    if opened.looks_ahead():
        raise InputError("reads in both directions; choose a causal language model, such as GPT-2", name)
    if not opened.shares_state():
        opened.cache_name = None
    return opened
