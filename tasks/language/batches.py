"""How each architecture reads a corpus: an LSTM in windows of running text, and an RNNG in whole sentences."""

from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor, nn

from treeprobe.models.language.derivations import derive
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.rnng import RNNG
from treeprobe.tasks.language.corpus import Sentences, Tokens, Windows, count_words
from treeprobe.tasks.language.settings import Network, Settings
from treeprobe.tasks.language.team import Team

_VALIDATION_ROWS, _VALIDATION_STEPS = 10, 100


class Batches(Protocol):
    def __len__(self) -> int:
        """The steps in an epoch."""

    def steps_for(self, tokens: int) -> int:
        """The steps that it takes to read so many tokens."""

    def shuffle(self, *seed: int) -> None: ...

    def score(self, model: nn.Module, index: int) -> tuple[Tensor, int]:
        """The log-probabilities of this process's share of a batch, and how many tokens the whole batch has."""

    def state_dict(self) -> dict[str, Tensor]:
        """What passes from one batch to the next. Every process must call this."""

    def restore(self, tensors: Mapping[str, Tensor]) -> None: ...


class WindowBatches:
    """Truncated back-propagation through time."""

    def __init__(self, model: WordLSTM, settings: Settings, tokens: Tokens, end: int, team: Team):
        self.model, self.shuffled, self.end, self.team = model, settings.shuffle, end, team
        self.windows = Windows(tokens, end, settings.batch_size, settings.steps)
        self.rows = team.share(self.windows.rows)
        self.state = model.blank_state(self.rows.stop - self.rows.start)

    def __len__(self) -> int:
        return len(self.windows)

    def steps_for(self, tokens: int) -> int:
        epochs, rest = divmod(-(-tokens // self.windows.rows), self.windows.length)
        return epochs * len(self) - (-rest // self.windows.steps)

    def shuffle(self, *seed: int) -> None:
        self.windows.shuffle(*seed)

    def score(self, model: nn.Module, index: int) -> tuple[Tensor, int]:
        words = torch.from_numpy(self.windows.window(index, self.rows)).to(self.team.device)
        h, c = self.state if index else self.model.blank_state(words.shape[1])
        if self.shuffled:
            goes_on = (words[0] != self.end)[:, None]
            h, c = h * goes_on, c * goes_on
        scores, (h, c) = model(words[:-1], words[1:], (h, c))
        self.state = h.detach().float(), c.detach().float()
        return scores, (len(words) - 1) * self.windows.rows

    def state_dict(self) -> dict[str, Tensor]:
        carried = torch.stack(self.model.blank_state(self.windows.rows))
        carried[:, :, self.rows] = torch.stack(self.state)
        return {"carried": self.team.total(carried)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        h, c = tensors["carried"][:, :, self.rows].to(self.team.device).contiguous()
        self.state = h, c


class TreeBatches:
    """Equal numbers of whole sentences, with about ``size`` tokens in each batch."""

    def __init__(self, model: RNNG, size: int, symbols: Tokens, team: Team):
        self.words, self.end, self.team = model.words, model.end, team
        self.sentences, self.tokens = Sentences(symbols, model.end), count_words(symbols, model.words)
        self.count = min(-(-self.tokens // size), len(self.sentences))

    def __len__(self) -> int:
        return self.count

    def steps_for(self, tokens: int) -> int:
        return -(-tokens * self.count // self.tokens)

    def shuffle(self, *seed: int) -> None:
        self.sentences.shuffle(*seed)

    def score(self, model: nn.Module, index: int) -> tuple[Tensor, int]:
        first, stop = (len(self.sentences) * place // self.count for place in (index, index + 1))
        own = range(first, stop)[self.team.share(stop - first)]
        # A process without a sentence reads one for nothing, since the others wait for its gradients.
        scores = model(derive(self.sentences.read(own or range(first, first + 1)), self.words, self.end))
        return scores if own else scores * 0, int((self.sentences.read(range(first, stop)) < self.words).sum())

    def state_dict(self) -> dict[str, Tensor]:
        return {}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        pass


def batches_for(model: Network, settings: Settings, tokens: Tokens, end: int, team: Team) -> Batches:
    if isinstance(model, RNNG):
        return TreeBatches(model, settings.batch_size * settings.steps, tokens, team)
    return WindowBatches(model, settings, tokens, end, team)


@torch.no_grad()
def perplexity(model: Network, tokens: Tokens, end: int, team: Team) -> float:
    """exp of the mean loss for a token, ``<eos>`` and ``<unk>`` included.

    An LSTM reads the text in order as ten streams. An RNNG's loss is that of the words and their trees together.
    """
    total = torch.zeros((), device=team.device)
    model.eval()
    if isinstance(model, RNNG):
        trees = TreeBatches(model, _VALIDATION_ROWS * _VALIDATION_STEPS, tokens, team)
        for index in range(len(trees)):
            total -= trees.score(model, index)[0].sum() / trees.tokens
    else:
        windows = Windows(tokens, end, _VALIDATION_ROWS, _VALIDATION_STEPS)
        rows, state = team.share(windows.rows), None
        for index in range(len(windows) if rows.stop > rows.start else 0):
            words = torch.from_numpy(windows.window(index, rows)).to(team.device)
            scores, state = model(words[:-1], words[1:], state)
            total -= scores.sum() / (windows.rows * windows.length)
    return float(team.total(total).exp())
