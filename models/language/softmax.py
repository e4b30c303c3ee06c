"""The output layer of a word-level language model: a full softmax, or the adaptive one of Grave et al. (2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Decoder = nn.Linear | nn.AdaptiveLogSoftmaxWithLoss

_FIRST_CLUSTER, _NARROWING = 500, 1.15
_LOGITS_AT_ONCE = 1 << 19


def new_decoder(hidden_size: int, words: int, adaptive: bool) -> Decoder:
    """``adaptive`` needs words numbered from the most frequent, and splits them at 500, 1,000, 2,000 and so on."""
    cutoffs = [_FIRST_CLUSTER << step for step in range(32) if 1.5 * (_FIRST_CLUSTER << step) <= words]
    if adaptive and cutoffs and hidden_size >= _NARROWING ** len(cutoffs):
        return nn.AdaptiveLogSoftmaxWithLoss(hidden_size, words, cutoffs, _NARROWING, head_bias=True)
    decoder = nn.Linear(hidden_size, words)
    nn.init.uniform_(decoder.weight, -0.1, 0.1)
    nn.init.zeros_(decoder.bias)
    return decoder


def target_scores(decoder: Decoder, outputs: Tensor, targets: Tensor) -> Tensor:
    """The log-probability of each target [n], after its own output [n, hidden]."""
    if isinstance(decoder, nn.Linear):
        return -functional.cross_entropy(decoder(outputs), targets, reduction="none")
    with torch.autocast(outputs.device.type, enabled=False):  # it mixes types under autocast
        scores: Tensor = decoder(outputs.to(decoder.head.weight.dtype), targets).output
    return scores


def entry_scores(layer: nn.Module, width: int, outputs: Tensor, rows: Tensor, entries: Tensor) -> Tensor:
    """``log_softmax(layer(outputs))[rows, entries]``, in which each row that is asked for is computed once."""
    asked, places = rows.unique(return_inverse=True)
    scores, size = outputs.new_empty(len(rows)), max(64, _LOGITS_AT_ONCE // width)
    for start in range(0, len(asked), size):
        here = ((start <= places) & (places < start + size)).nonzero()[:, 0]
        distributions = functional.log_softmax(layer(outputs[asked[start : start + size]]), 1)
        scores[here] = distributions[places[here] - start, entries[here]]
    return scores


def scores_above(decoder: Decoder, outputs: Tensor, rows: Tensor, words: Tensor, floors: Tensor) -> Tensor:
    """The log-probability of each word after its row of the outputs, or -inf where that is not above its floor.

    A rare word costs the most, and is not looked up where its whole cluster is already too improbable.
    """
    if isinstance(decoder, nn.Linear):
        scores = entry_scores(decoder, decoder.out_features, outputs, rows, words)
    else:
        edges = decoder.cutoffs
        clusters = torch.bucketize(words, words.new_tensor(edges), right=True) - 1  # -1 for a frequent word
        heads = torch.where(clusters < 0, words, decoder.shortlist_size + clusters)
        scores = entry_scores(decoder.head, decoder.head_size, outputs, rows, heads)
        clusters = clusters.masked_fill(scores <= floors, -1)
        for cluster in clusters[clusters >= 0].unique().tolist():
            here, (first, stop) = (clusters == cluster).nonzero()[:, 0], edges[cluster : cluster + 2]
            scores[here] += entry_scores(decoder.tail[cluster], stop - first, outputs, rows[here], words[here] - first)
    return scores.masked_fill(scores <= floors, -torch.inf)
