"""A frozen Hugging Face model, which gives each word of a sentence a vector at any of its layers."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError
from treeprobe.models.devices import using_precision
from treeprobe.models.internals import cpu_has_bfloat16
from treeprobe.models.language.pretrained import equal_lengths, longest_input, open_pretrained
from treeprobe.models.words.pieces import Splitter


class _DeepEnoughError(Exception):
    """Ends a forward pass."""


def windows(count: int, room: int) -> list[tuple[int, int, int]]:
    """Where to read ``count`` pieces, at most ``room`` at once: each window's start, and the span that it answers for.

    Windows overlap by half, and a piece belongs to the one in which it is most central.
    """
    starts = [*range(0, count - room, max(1, room // 2)), max(0, count - room)]
    borders = [(first + room + second) // 2 for first, second in pairwise(starts)]
    return list(zip(starts, [0, *borders], [*borders, count]))


class Transformer:
    """Layer 0 is the model's embeddings, and layer N the output of its Nth block."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype):
        self._dtype = dtype
        if device.type == "cpu" and not cpu_has_bfloat16():  # where its products take several times as long
            dtype = torch.float32
        with torch.random.fork_rng([]):  # a run must not depend on whether its vectors were already cached
            opened = open_pretrained(name, device, dtype, kind="bare")
        model, self._split = opened.model, Splitter(opened.tokenizer)
        self._model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.name, self.device, self.revision = name, device, opened.revision
        self.has_mask = opened.tokenizer.mask_token_id is not None
        self._room = longest_input(opened) - len(self._split.opening) - len(self._split.closing)
        sample = self._marked([piece for word in self._split(("a", "a", "a")) for piece in word][: self._room])
        self._blocks: Sequence[nn.Module] = ()
        try:
            states = self._whole_pass(torch.tensor([sample], device=device))
        except (AttributeError, TypeError, ValueError):
            raise InputError("cannot read text alone; choose a text model, such as roberta-base", name) from None
        self.depth, self.width = len(states) - 1, states[0].shape[-1]
        if any(state.shape != (1, len(sample), self.width) for state in states):
            raise InputError("has layers that differ in shape; choose another model, such as roberta-base", name)
        self._find_blocks(torch.tensor([sample], device=device), states)

    def _marked(self, pieces: list[int]) -> list[int]:
        return [*self._split.opening, *pieces, *self._split.closing]

    @torch.no_grad()
    def _whole_pass(self, pieces: Tensor) -> Sequence[Tensor]:
        states: Sequence[Tensor] = self._model(input_ids=pieces, output_hidden_states=True).hidden_states
        return states

    @torch.no_grad()
    def _partial_pass(self, pieces: Tensor, deepest: int) -> Sequence[Tensor]:
        """The inputs of the blocks, up to the first block that is not needed."""
        states: list[Tensor] = []

        def keep(layer: int, _: nn.Module, inputs: tuple[Any, ...], named: dict[str, Any]) -> None:
            states.append(inputs[0] if inputs else next(iter(named.values())))
            if layer == deepest:
                raise _DeepEnoughError

        with ExitStack() as hooks, suppress(_DeepEnoughError):
            for layer, block in enumerate(self._blocks):
                hooks.enter_context(block.register_forward_pre_hook(partial(keep, layer), with_kwargs=True))
            self._model(input_ids=pieces)
        return states

    def _find_blocks(self, sample: Tensor, states: Sequence[Tensor]) -> None:
        """A pass can stop early only if the model has a list of blocks whose inputs are its layers."""
        lists = (each for each in self._model.modules() if isinstance(each, nn.ModuleList))
        self._blocks = next((list(each) for each in lists if len(each) == self.depth), [])
        found = self._partial_pass(sample, self.depth - 1)
        if len(found) != self.depth or not all(map(torch.equal, found, states)):
            self._blocks = ()

    def __call__(self, sentences: Sequence[Sequence[str]], layers: Sequence[int]) -> Tensor:
        """[layers, words, width], on the CPU: the mean of each word's pieces, with the sentences end to end."""
        texts, spans, owners, sizes = [], [], [], list[int]()
        for words in map(self._split, sentences):
            pieces = [piece for word in words for piece in word]
            word_of_piece = [number for number, word in enumerate(words, len(sizes)) for _ in word]
            sizes += map(len, words)
            for start, first, last in windows(len(pieces), self._room):
                texts.append(self._marked(pieces[start : start + self._room]))
                shift = len(self._split.opening) - start
                spans.append(range(first + shift, last + shift))
                owners.append(word_of_piece[first:last])
        sums, deepest = torch.zeros(len(layers), len(sizes), self.width), max(layers)
        for chosen in equal_lengths(list(map(len, texts))):
            batch = torch.tensor([texts[number] for number in chosen], device=self.device)
            with using_precision("float32", self.device):
                states = self._partial_pass(batch, deepest) if deepest < len(self._blocks) else self._whole_pass(batch)
            places = [row * batch.shape[1] + place for row, number in enumerate(chosen) for place in spans[number]]
            kept, rows = torch.tensor(places), torch.tensor([word for number in chosen for word in owners[number]])
            for total, layer in zip(sums, layers):
                total.index_add_(0, rows, states[layer].flatten(0, 1).cpu()[kept].float())
        vectors = sums.div_(torch.tensor(sizes)[:, None]).to(self._dtype)
        if not vectors.isfinite().all():
            raise InputError("gives a vector that is not finite; choose another model or number format", self.name)
        return vectors
