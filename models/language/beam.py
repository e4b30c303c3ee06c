"""Word-synchronous beam search (Stern et al. 2017) for an RNNG, over many prefixes at once.

A *hypothesis* is a sequence of actions, with its stack and log-probability. From one word to the next, each *round*
extends the hypotheses by one action and keeps the best. Those that generate the word compete for the *word beam*.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from treeprobe.models.language.actions import GENERATE, OPEN, REDUCE, Bracket, is_finished
from treeprobe.models.language.rnng import RNNG
from treeprobe.models.language.softmax import WordLookup
from treeprobe.models.language.stacks import Stacks, Transitions, joined

_IMPOSSIBLE = -torch.inf


@dataclass(frozen=True)
class Beams:
    """The word beam of each of several prefixes: [prefixes, hypotheses], best first."""

    scores: Tensor
    """-inf where a beam has no more hypotheses."""
    tops: Tensor
    """The row in ``stacks`` on which a hypothesis generated its last word. That is pushed only if another follows."""
    origins: Tensor
    """Which hypothesis it continues, in the beam of the prefix without that word."""
    words: Tensor
    """[prefixes]: the last word."""
    stacks: Stacks
    """``outer`` gives rows of this."""


@dataclass(frozen=True)
class _Round:
    """Hypotheses that have taken equally many actions since the last word. Searches after one prefix share them."""

    stacks: Stacks
    scores: Tensor
    origins: Tensor
    members: Tensor
    """[searches, at most the action beam]: the rows that each search holds, and -1 for none."""


class BeamSearch:
    """``size`` is the action beam. The word beam is a tenth of it, and a hundredth is fast-tracked.

    It computes in float64. Rounding depends on a batch's shape, and in float32 could change what a beam keeps.
    """

    def __init__(self, model: RNNG, size: int):
        self.size, self.word_beam, self.fast_track = size, -(-size // 10), -(-size // 100)
        device = model.encoder.weight.device
        self.device = torch.device("cpu") if device.type == "mps" else device  # which has no float64
        self.model = copy.deepcopy(model).to(self.device).double().requires_grad_(False).eval()
        self.transitions = Transitions(self.model)

    def start(self) -> Beams:
        """The beam of the empty prefix."""
        blank = self.transitions.blank()
        zero = blank.size[None]
        return Beams(zero.double(), zero, zero, blank.size + self.model.end, blank)

    def advance(self, beams: Beams, prefixes: Tensor, words: Tensor) -> Beams:
        """The beam of each of these prefixes with its word added. Each is what a search for it alone would find."""
        now, tables = self._first_round(beams, prefixes), [beams.stacks]
        scores = now.scores.new_empty(len(words), 0)
        tops = origins = scores.long()
        floors, generated = scores.new_full((len(words), 1), _IMPOSSIBLE), torch.zeros_like(words)
        ends = words == self.model.end
        lookup = WordLookup(self.model.decoder, self.model.decoded(words).masked_fill(ends, 0))
        while len(now.scores):
            first_number = sum(len(table.size) for table in tables)
            tables.append(now.stacks)
            candidates = self._candidates(now, ends)
            self._add_words(candidates, now, ends, lookup, floors)
            kept, places = _best(candidates.flatten(1), self.size)

            # The best that generate the word are fast-tracked: they pass even if the action beam has no room.
            lexical = candidates[:, :, GENERATE]
            cut = torch.minimum(kept[:, -1:], _best(lexical, self.fast_track)[0][:, -1:])
            lexical = lexical.masked_fill(lexical < cut, _IMPOSSIBLE)
            generated += (lexical > _IMPOSSIBLE).sum(1)
            scores, order = _best(torch.cat([scores, lexical], 1), self.word_beam)
            tops = torch.cat([tops, first_number + now.members], 1).gather(1, order)
            origins = torch.cat([origins, now.origins[now.members]], 1).gather(1, order)

            # Actions only lower a score, so what is not above a full word beam's worst can never enter it.
            if scores.shape[1] == self.word_beam:
                floors = scores[:, -1:]
            rows, actions = now.members.gather(1, places // candidates.shape[2]), places % candidates.shape[2]
            goes_on = (actions != GENERATE) & (kept > floors) & (generated < self.size)[:, None]
            now = self._next_round(now, goes_on, rows, actions, kept, beams.stacks, first_number)
        stacks, tops = _reachable(tables, tops.masked_fill(scores == _IMPOSSIBLE, -1))
        return Beams(scores, tops, origins, words, stacks)

    def _first_round(self, beams: Beams, prefixes: Tensor) -> _Round:
        distinct, places = prefixes.unique(return_inverse=True)
        alive = beams.scores[distinct] > _IMPOSSIBLE
        owners, origins = alive.nonzero().unbind(1)
        owners = distinct[owners]
        stacks = self.transitions.generate(beams.stacks.take(beams.tops[owners, origins]), beams.words[owners])
        rows = torch.arange(len(owners), device=self.device)
        return _Round(stacks, beams.scores[owners, origins], origins, _in_rows(alive, rows)[places])

    def _candidates(self, now: _Round, ends: Tensor) -> Tensor:
        """[searches, members, actions]: each extension's log-probability. ``ends`` marks the searches for ``<eos>``."""
        stacks = now.stacks
        actions = self.model.action_scores(stacks.h[:, -1], stacks.size, stacks.opens, stacks.new_opens > 0)
        candidates = (now.scores[:, None] + actions)[now.members]
        candidates.masked_fill_((now.members < 0)[:, :, None], _IMPOSSIBLE)
        candidates[ends, :, OPEN:] = _IMPOSSIBLE  # an open bracket needs a word
        fits = is_finished(stacks.size, stacks.opens)[now.members] == ends[:, None]
        candidates[:, :, GENERATE].masked_fill_(~fits, _IMPOSSIBLE)
        return candidates

    def _add_words(self, candidates: Tensor, now: _Round, ends: Tensor, lookup: WordLookup, floors: Tensor) -> None:
        """Add each search's word to its candidates that GENERATE. Those that could not be kept become -inf."""
        outputs, lexical = now.stacks.h[:, -1], candidates[:, :, GENERATE]

        def add(term: Callable[[Tensor, Tensor, Tensor], Tensor], chosen: Tensor) -> None:
            searches, members = (chosen & (lexical > floors) & ~ends[:, None]).nonzero().unbind(1)
            lexical[searches, members] += term(outputs, now.members[searches, members], searches)

        add(lookup.cluster_scores, now.members >= 0)
        # The most promising are scored first. They and the other actions set a bar that most of the rest cannot reach.
        ceilings = lexical + lookup.ceilings(outputs).gather(1, now.members.clamp(min=0))
        lexical.masked_fill_(ceilings <= floors, _IMPOSSIBLE)
        leaders = _best(ceilings, self.fast_track)[1]
        leads = torch.zeros_like(lexical, dtype=torch.bool).scatter_(1, leaders, True)
        add(lookup.scores_in_cluster, leads)
        others = candidates[:, :, REDUCE:].flatten(1)
        if others.shape[1] >= self.size:
            bar = torch.minimum(_best(others, self.size)[0][:, -1:], lexical.gather(1, leaders).amin(1, keepdim=True))
            lexical.masked_fill_((ceilings < bar) & ~leads, _IMPOSSIBLE)
        add(lookup.scores_in_cluster, ~leads)
        lexical.masked_fill_(lexical <= floors, _IMPOSSIBLE)

    def _next_round(
        self, now: _Round, chosen: Tensor, rows: Tensor, actions: Tensor, scores: Tensor, earlier: Stacks, first: int
    ) -> _Round:
        """Take the ``chosen`` actions, each once however many searches chose it.

        No REDUCE follows an OPEN before the next word, so each uncovers one of the ``earlier`` stacks.
        """
        count = len(now.scores)
        keys, places = (actions * count + rows)[chosen].unique(return_inverse=True)
        actions, rows = keys // count, keys % count
        reducing = int((actions == REDUCE).sum())
        parts = [self.transitions.open(now.stacks, rows[reducing:], actions[reducing:] - OPEN, first)]
        if reducing:
            parts.insert(0, self.transitions.reduce(now.stacks, rows[:reducing], earlier))
        totals = scores.new_empty(len(keys)).index_put_((places,), scores[chosen])
        return _Round(joined(parts) if reducing else parts[0], totals, now.origins[rows], _in_rows(chosen, places))

    def brackets(self, history: list[Beams]) -> list[list[Bracket]]:
        """The brackets before each word in the best hypothesis of one prefix, given its beam after each word."""
        found, hypothesis, opens = list[list[Bracket]](), 0, list[int]()
        for beams in reversed(history):
            stacks, row, opened = beams.stacks, int(beams.tops[0, hypothesis]), list[Bracket]()
            opens.append(int(stacks.opens[row]))
            for _ in range(int(stacks.new_opens[row])):
                opened.insert(0, Bracket(self.model.label_names[int(stacks.label[row])]))
                row = int(stacks.outer[row])
            found.append(opened)
            hypothesis = int(beams.origins[0, hypothesis])
        opens.reverse()
        steps = zip([0, *opens], opens, reversed(found))
        return [[Bracket()] * (before + len(opened) - after) + opened for before, after, opened in steps]


def _best(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's highest scores, best first, and their places."""
    values, places = scores.topk(min(count, scores.shape[1]), 1)
    return values, places


def _in_rows(chosen: Tensor, values: Tensor) -> Tensor:
    """The values of a matrix's chosen entries, moved to the left of their rows, with -1 after them."""
    counts = chosen.sum(1, keepdim=True)
    filled = torch.arange(int(counts.max()), device=chosen.device) < counts
    return torch.full_like(filled, -1, dtype=torch.long).masked_scatter_(filled, values)


def _reachable(tables: list[Stacks], tops: Tensor) -> tuple[Stacks, Tensor]:
    """Of stacks that are numbered through these tables, the tops and all beneath them; and the tops' new rows."""
    outer = torch.cat([table.outer for table in tables])
    needed, reached = torch.zeros_like(outer, dtype=torch.bool), tops.flatten()
    while len(reached := reached[reached >= 0].unique()):
        needed[reached] = True
        reached = outer[reached]
    rows = torch.cat([needed.cumsum(0) - 1, outer.new_full((1,), -1)])  # so that -1 stays -1
    masks = needed.split([len(table.size) for table in tables])
    stacks = joined([table.take(mask.nonzero()[:, 0]) for table, mask in zip(tables, masks)])
    return stacks._replace(outer=rows[stacks.outer]), rows[tops]
