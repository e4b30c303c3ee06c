"""A stack-only recurrent neural network grammar (Dyer et al. 2016; Kuncoro et al. 2017), as two sweeps over trees."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from treeprobe.models.devices import send
from treeprobe.models.language.actions import GENERATE, OPEN, REDUCE, allowed_actions
from treeprobe.models.language.derivations import Derivations
from treeprobe.models.language.softmax import new_decoder, target_scores
from treeprobe.models.layers import BinaryTreeLSTM, ChildSumTreeLSTM


class RNNG(nn.Module):
    """log P(words, tree) is the sum over the tree's actions of log P(action | stack), with each word's own::

        leaf(w)       = compose(encoder(w), no children)
        phrase_0      = 0
        phrase_k      = compose(labels(X), phrase_k-1, child_k)     a binary Tree-LSTM, upwards
        entry         = encoder(w) | labels(X) | phrase_n.h         for a word, an open bracket, a finished phrase
        stack         = LSTM(entry, the stack beneath the entry)    a Tree-LSTM with one message, downwards
        P(action)     = softmax(actions(stack.h)), over the allowed actions
        P(w|GENERATE) = softmax(decoder(stack.h)), over all words but <eos>

    The vector of ``<eos>``, whose number is ``end``, is the entry of the empty stack.
    """

    def __init__(
        self,
        words: int,
        end: int,
        labels: Sequence[str],
        embedding_size: int,
        hidden_size: int,
        layers: int,
        stack_size: int,
        dropout: float = 0,
        adaptive: bool = False,
    ):
        super().__init__()
        self.words, self.end, self.label_names, self.stack_size = words, end, tuple(labels), stack_size
        self.drop = nn.Dropout(dropout)
        self.encoder = nn.Embedding(words, embedding_size)
        self.labels = nn.Embedding(len(labels), embedding_size)
        for table in (self.encoder, self.labels):
            nn.init.uniform_(table.weight, -0.5, 0.5)  # wider than the LSTM's, as each composition weakens a word
        self.compose = BinaryTreeLSTM(embedding_size, embedding_size)
        widths = [embedding_size, *[hidden_size] * (layers - 1)]
        self.stack = nn.ModuleList(ChildSumTreeLSTM(width, hidden_size) for width in widths)
        self.actions = nn.Linear(hidden_size, OPEN + len(labels))
        self.decoder = new_decoder(hidden_size, words - 1, adaptive)

    def decoded(self, words: Tensor) -> Tensor:
        """The words' numbers in the decoder, which lacks ``<eos>``."""
        return words - (words > self.end).long()

    def action_scores(self, outputs: Tensor, size: Tensor, opens: Tensor, just_opened: Tensor) -> Tensor:
        """The log-probability of each action [stacks, actions], which is -inf for one that a stack does not allow."""
        logits = self.actions(outputs)
        kinds = torch.arange(logits.shape[1], device=logits.device).clamp(max=OPEN)
        allowed = allowed_actions(size, opens, just_opened, self.stack_size)[:, kinds]
        return functional.log_softmax(logits.masked_fill(~allowed, -torch.inf), 1)

    def _read(self, batch: Derivations, words: Tensor) -> Tensor:
        """The output of the stack on which each symbol is predicted. ``words`` are the symbols that are words."""
        symbols, labels = batch.symbols, len(self.label_names)
        is_word, is_reduce = symbols < self.words, symbols == self.words
        # The inputs' rows are the labels, the words and then the phrases. Nodes that share a row share its products.
        rows = np.where(is_word, labels + is_word.cumsum() - 1, symbols - self.words - 1)
        rows[is_reduce] = labels + len(words) + np.arange(len(batch.reduced))
        x = torch.cat([self.labels.weight, self.drop(self.encoder(words))])
        phrases = self.compose(batch.phrases, x, rows=rows[batch.phrase_inputs], at=batch.reduced)
        # Each symbol pushes the entry on which the next is predicted, and the last <eos> serves the first sentence.
        first, *others = self.stack
        outputs: Tensor = first(batch.stacks, torch.cat([x, self.drop(phrases)]), rows=np.roll(rows, 1), downward=True)
        for layer in others:
            outputs = layer(batch.stacks, self.drop(outputs), downward=True)
        return outputs

    def forward(self, batch: Derivations) -> Tensor:
        """The log-probability of each of the batch's symbols."""
        device, symbols = self.encoder.weight.device, batch.symbols
        is_word = symbols < self.words
        generated = np.flatnonzero(is_word & (symbols != self.end))
        taken = np.where(is_word, GENERATE, symbols - self.words + REDUCE)
        arrays = (symbols[is_word], generated, symbols[generated], taken, np.roll(taken, 1), batch.size, batch.opens)
        words, places, targets, actions, before, size, opens = send(device, *arrays)
        with torch.autocast(device.type, enabled=False):  # the compiled sweeps are float32
            outputs = self.drop(self._read(batch, words))
            scores = self.action_scores(outputs, size, opens, before >= OPEN).gather(1, actions[:, None])[:, 0]
        chosen = target_scores(self.decoder, outputs.index_select(0, places), self.decoded(targets))
        return scores.index_add(0, places, chosen.to(scores.dtype))
