"""The word-level LSTM language model of Gulordava et al. (2018), with a cheaper softmax for a CPU."""

from torch import Tensor, nn
from torch.nn import functional

from treeprobe.models.language.softmax import new_decoder, target_scores

State = tuple[Tensor, Tensor]
"""The LSTM's h and c, each [layers, batch, hidden]."""


class WordLSTM(nn.Module):
    """log P(word t+1 | words up to t) = log softmax(decoder(LSTM(encoder(words)))), with untied weights.

    ``adaptive`` takes the softmax of Grave et al. (2017), whose probabilities also sum to one.
    """

    def __init__(
        self, words: int, embedding_size: int, hidden_size: int, layers: int, dropout: float = 0, adaptive: bool = False
    ):
        super().__init__()
        self.drop = nn.Dropout(dropout)
        self.encoder = nn.Embedding(words, embedding_size)
        self.rnn = nn.LSTM(embedding_size, hidden_size, layers, dropout=dropout if layers > 1 else 0)
        nn.init.uniform_(self.encoder.weight, -0.1, 0.1)
        self.decoder = new_decoder(hidden_size, words, adaptive)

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
        return target_scores(self.decoder, outputs.flatten(0, 1), targets.flatten()).view_as(targets), after
