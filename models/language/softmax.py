"""The output layer of a word-level language model: a full softmax, or the adaptive one of Grave et al. (2017)."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

Decoder = nn.Linear | nn.AdaptiveLogSoftmaxWithLoss

_FIRST_CLUSTER, _NARROWING = 500, 1.15
_LOGITS_AT_ONCE, _ROWS = 1 << 19, 16


def new_decoder(hidden_size: int, words: int, adaptive: bool) -> Decoder:
    """``adaptive`` needs words numbered from the most frequent, and splits them at 500, 1,000, 2,000 and so on."""
    cutoffs = [_FIRST_CLUSTER << step for step in range(32) if 1.5 * (_FIRST_CLUSTER << step) <= words]
    if adaptive and cutoffs and hidden_size >= _NARROWING ** len(cutoffs):
        return nn.AdaptiveLogSoftmaxWithLoss(hidden_size, words, cutoffs, _NARROWING, head_bias=True)
    decoder = nn.Linear(hidden_size, words)
    nn.init.uniform_(decoder.weight, -0.1, 0.1)
    nn.init.zeros_(decoder.bias)
    return decoder


def _padded_losses(layer: nn.Module, outputs: Tensor, targets: Tensor) -> Tensor:
    """A CPU compiles its bfloat16 product anew for each shape, so the rows are padded to few shapes."""
    padded = functional.pad(outputs, (0, 0, 0, -len(outputs) % _ROWS))
    entries = functional.pad(targets, (0, len(padded) - len(outputs)))
    return functional.cross_entropy(layer(padded), entries, reduction="none")[: len(outputs)]


def _autocast_scores(decoder: Decoder, outputs: Tensor, targets: Tensor) -> Tensor:
    """``target_scores`` under a CPU's autocast, where the softmax is most of the work that bfloat16 can save."""
    if isinstance(decoder, nn.Linear):
        return -_padded_losses(decoder, outputs, targets)
    clusters = torch.bucketize(targets, targets.new_tensor(decoder.cutoffs), right=True)
    entries = torch.where(clusters > 0, decoder.shortlist_size - 1 + clusters, targets)
    losses = _padded_losses(decoder.head, outputs, entries)
    frequent, *sizes = clusters.bincount(minlength=len(decoder.cutoffs)).tolist()
    rare = clusters.argsort(stable=True)[frequent:]
    parts = zip(decoder.tail, decoder.cutoffs, outputs.index_select(0, rare).split(sizes), targets[rare].split(sizes))
    within = [_padded_losses(tail, rows, words - first) for tail, first, rows, words in parts if len(words)]
    return -(losses.index_add(0, rare, torch.cat(within)) if within else losses)


def target_scores(decoder: Decoder, outputs: Tensor, targets: Tensor) -> Tensor:
    """The log-probability of each target [n], after its own output [n, hidden]."""
    if outputs.is_cpu and torch.is_autocast_enabled("cpu"):
        return _autocast_scores(decoder, outputs, targets)
    if isinstance(decoder, nn.Linear):
        return -functional.cross_entropy(decoder(outputs), targets, reduction="none")
    with torch.autocast(outputs.device.type, enabled=False):  # it mixes types under autocast
        scores: Tensor = decoder(outputs.to(decoder.head.weight.dtype), targets).output
    return scores


def _entry_scores(layer: nn.Module, width: int, outputs: Tensor, rows: Tensor, entries: Tensor) -> Tensor:
    """``log_softmax(layer(outputs))[rows, entries]``, in which each row that is asked for is computed once."""
    asked, places = rows.unique(return_inverse=True)
    scores, size = outputs.new_empty(len(rows)), max(64, _LOGITS_AT_ONCE // width)
    for start in range(0, len(asked), size):
        here = ((start <= places) & (places < start + size)).nonzero()[:, 0]
        distributions = functional.log_softmax(layer(outputs[asked[start : start + size]]), 1)
        scores[here] = distributions[places[here] - start, entries[here]]
    return scores


class WordLookup:
    """log P(word) = log P(its cluster) + log P(word | cluster), for a few words after many outputs.

    A frequent word, and any word of a full softmax, is a cluster of its own. The second term is the costly one, and
    ``ceilings`` bounds it cheaply. ``asked`` are places among the words, each with its row of the outputs in ``rows``.
    """

    def __init__(self, decoder: Decoder, words: Tensor):
        self.head: nn.Module = decoder if isinstance(decoder, nn.Linear) else decoder.head
        self.tails = [] if isinstance(decoder, nn.Linear) else list(decoder.tail)
        self.edges = [decoder.out_features] if isinstance(decoder, nn.Linear) else decoder.cutoffs
        self.words, self.clusters = words, torch.bucketize(words, words.new_tensor(self.edges), right=True) - 1
        self.entries = torch.where(self.clusters < 0, words, self.edges[0] + self.clusters)
        weight = self.head.get_parameter("weight")
        self.slopes, self.offsets = weight.new_zeros(len(words), weight.shape[1]), weight.new_zeros(len(words))
        for here, tail, first, size in self._by_cluster(self.clusters):
            narrowing, vectors = tail.parameters()
            self.slopes[here] = (vectors[words[here] - first] - vectors.mean(0)) @ narrowing
            self.offsets[here] = -math.log(size)

    def _by_cluster(self, clusters: Tensor) -> Iterator[tuple[Tensor, nn.Module, int, int]]:
        """For each cluster of rare words that occurs: where it does, its layers, its first word and its size."""
        for cluster in clusters[clusters >= 0].unique().tolist():
            first, stop = self.edges[cluster : cluster + 2]
            yield (clusters == cluster).nonzero()[:, 0], self.tails[cluster], first, stop - first

    def cluster_scores(self, outputs: Tensor, rows: Tensor, asked: Tensor) -> Tensor:
        return _entry_scores(self.head, self.edges[0] + len(self.tails), outputs, rows, self.entries[asked])

    def scores_in_cluster(self, outputs: Tensor, rows: Tensor, asked: Tensor) -> Tensor:
        scores = outputs.new_zeros(len(rows))
        for here, tail, first, size in self._by_cluster(self.clusters[asked]):
            scores[here] = _entry_scores(tail, size, outputs, rows[here], self.words[asked[here]] - first)
        return scores

    def ceilings(self, outputs: Tensor) -> Tensor:
        """[words, outputs]: no less than ``scores_in_cluster``, as a mean of exponentials is no less than exp(mean)."""
        return torch.addmm(self.offsets[:, None], self.slopes, outputs.T).clamp_(max=0)
