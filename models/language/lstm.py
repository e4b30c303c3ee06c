"""The word-level LSTM language model of Gulordava et al. (2018), with a cheaper softmax for a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional

State = tuple[Tensor, Tensor]
"""The LSTM's h and c, each [layers, batch, hidden]."""

_FIRST_CLUSTER, _NARROWING = 500, 1.15


class WordLSTM(nn.Module):
    """log P(word t+1 | words up to t) = log softmax(decoder(LSTM(encoder(words)))), with untied weights.

    ``adaptive`` takes the softmax of Grave et al. (2017), whose probabilities also sum to one. It needs words
    numbered from the most frequent, and splits them at 500, 1,000, 2,000 and so on.
    """

    def __init__(
        self, words: int, embedding_size: int, hidden_size: int, layers: int, dropout: float = 0, adaptive: bool = False
    ):
        super().__init__()
        self.drop = nn.Dropout(dropout)
        self.encoder = nn.Embedding(words, embedding_size)
        self.rnn = nn.LSTM(embedding_size, hidden_size, layers, dropout=dropout if layers > 1 else 0)
        nn.init.uniform_(self.encoder.weight, -0.1, 0.1)
        cutoffs = [_FIRST_CLUSTER << step for step in range(32) if 1.5 * (_FIRST_CLUSTER << step) <= words]
        self.decoder: nn.Linear | nn.AdaptiveLogSoftmaxWithLoss
        if adaptive and cutoffs and hidden_size >= _NARROWING ** len(cutoffs):
            self.decoder = nn.AdaptiveLogSoftmaxWithLoss(hidden_size, words, cutoffs, _NARROWING, head_bias=True)
        else:
            self.decoder = nn.Linear(hidden_size, words)
            nn.init.uniform_(self.decoder.weight, -0.1, 0.1)
            nn.init.zeros_(self.decoder.bias)

    def blank_state(self, batch: int) -> State:
        zeros = self.encoder.weight.new_zeros(self.rnn.num_layers, batch, self.rnn.hidden_size)
        return zeros, zeros.clone()

    def read(self, words: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The top layer's output [steps, batch, hidden] for words [steps, batch], and the state after them."""
        outputs, after = self.rnn(self.drop(self.encoder(words)), state)
        return self.drop(outputs), after

    def distribution(self, outputs: Tensor) -> Tensor:
        """The log-probability of every word [n, words], after each of the outputs [n, hidden]."""
        if isinstance(self.decoder, nn.Linear):
            return functional.log_softmax(self.decoder(outputs), -1)
        return self.decoder.log_prob(outputs)

    def forward(self, words: Tensor, targets: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The log-probability of each target [steps, batch], and the state after the words."""
        outputs, after = self.read(words, state)
        flat = outputs.flatten(0, 1)
        if isinstance(self.decoder, nn.Linear):
            scores = -functional.cross_entropy(self.decoder(flat), targets.flatten(), reduction="none")
        else:
            with torch.autocast(flat.device.type, enabled=False):  # it mixes types under autocast
                scores = self.decoder(flat.float(), targets.flatten()).output
        return scores.view_as(targets), after
