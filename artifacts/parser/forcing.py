"""The constituency parser's scores for whole gold derivations at once.

stanza's trainer takes one transition at a time. Given the derivation, the same network can be run by levels:
phrases by height and stack entries by depth. This holds for in-order transitions and MAX composition.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import torch
from stanza.models.common.vocab import UNK_ID
from stanza.models.constituency.lstm_model import LSTMModel
from stanza.models.constituency.parse_transitions import OpenConstituent, Shift
from torch import Tensor
from torch.nn.functional import dropout

FORGOTTEN = 0.05
"""The share of words, and apart from them of tags, that training hides."""


@dataclass(frozen=True)
class Derivation:
    words: tuple[str, ...]
    tags: tuple[str, ...]
    transitions: list[Any]


Node = tuple[int, int]


@dataclass
class _Plan:
    """A node is a (height, index) pair. Height 0 holds the words and the open labels."""

    children: dict[int, list[list[Node]]] = field(default_factory=lambda: defaultdict(list))
    """By height: for each phrase, its children."""
    pushes: dict[int, list[tuple[Node, int]]] = field(default_factory=lambda: defaultdict(list))
    """By depth: for each stack entry, its node and the index of the entry beneath it."""
    states: list[tuple[int, int, int]] = field(default_factory=list)
    """Before each transition: the next word, and the depth and index of the stack's top."""


def _plan(model: LSTMModel, batch: list[Derivation]) -> _Plan:
    plan, width = _Plan(), len(batch[0].words) + 2
    for row, derivation in enumerate(batch):
        stack: list[tuple[Any, int]] = [(None, 0)]
        opens, word = list[int](), row * width + 1
        for transition in derivation.transitions:
            plan.states.append((word, len(stack) - 1, stack[-1][1]))
            if isinstance(transition, Shift):
                node, word = (0, word), word + 1
            elif isinstance(transition, OpenConstituent):
                node = (0, len(batch) * width + model.constituent_open_map[transition.label])
                opens.append(len(stack))
            else:
                start = opens.pop() - 1
                children = [child for child, _ in (stack[start], *stack[start + 2 :])]
                del stack[start:]
                height = max(children)[0] + 1
                node = (height, len(plan.children[height]))
                plan.children[height].append(children)
            level = plan.pushes[len(stack)]
            level.append((node, stack[-1][1]))
            stack.append((node, len(level) - 1))
    return plan


def _words(model: LSTMModel, batch: list[Derivation]) -> Tensor:
    def pretrained(word: str) -> int:
        found = model.emb_vocab.unit2id(word)
        return int(model.emb_vocab.unit2id(word.lower()) if found == UNK_ID else found)

    def forgetting(rows: list[list[int]]) -> Tensor:
        ids = torch.tensor(rows)
        return ids.masked_fill(torch.rand(ids.shape) < FORGOTTEN * model.training, UNK_ID)

    parts = [
        model.embedding(forgetting([[pretrained(word) for word in each.words] for each in batch])),
        model.delta_embedding(
            forgetting([[model.delta_word_map.get(word, UNK_ID) for word in each.words] for each in batch])
        ),
        model.tag_embedding(forgetting([[model.tag_map.get(tag, UNK_ID) for tag in each.tags] for each in batch])),
    ]
    start, end = (edge.expand(len(batch), 1, -1) for edge in (model.word_start_embedding, model.word_end_embedding))
    inputs = model.word_dropout(torch.cat([start, torch.cat(parts, 2), end], 1))
    states = model.word_lstm(inputs.transpose(0, 1))[0].transpose(0, 1)
    words: Tensor = model.nonlinearity(model.word_to_constituent(states))
    return words.flatten(0, 1)


def _nodes(model: LSTMModel, words: Tensor, plan: _Plan) -> tuple[Tensor, list[int]]:
    """Every node's vector, and the row at which each height starts."""
    nodes, starts = torch.cat([words, model.dummy_embedding.weight]), [0]
    for _, phrases in sorted(plan.children.items()):
        widest = max(map(len, phrases))
        # A repeated child leaves the maximum as it is.
        rows = [[starts[height] + i for height, i in each + each[:1] * (widest - len(each))] for each in phrases]
        pooled = nodes.index_select(0, torch.tensor(rows).flatten()).view(len(rows), widest, -1).max(1).values
        starts.append(len(nodes))
        nodes = torch.cat([nodes, model.nonlinearity(model.reduce_linear(model.lstm_input_dropout(pooled)))])
    return nodes, starts


def _stack_tops(model: LSTMModel, words: Tensor, plan: _Plan) -> Tensor:
    nodes, starts = _nodes(model, words, plan)
    levels = [level for _, level in sorted(plan.pushes.items())]
    rows = torch.tensor([starts[height] + index for level in levels for (height, index), _ in level])
    inputs = model.lstm_input_dropout(nodes.index_select(0, rows)).split([len(level) for level in levels])
    lstm = model.constituent_stack.lstm
    _, (h, c) = lstm(model.constituent_stack.start_embedding.view(1, 1, -1))
    states = list(zip(h, c))
    outputs, firsts = [h[-1]], [0]
    for level, x in zip(levels, inputs):
        beneath = torch.tensor([index for _, index in level])
        for layer, weights in enumerate(lstm.all_weights):
            x = dropout(x, lstm.dropout, model.training) if layer else x
            states[layer] = torch.lstm_cell(x, [part.index_select(0, beneath) for part in states[layer]], *weights)
            x = states[layer][0]
        firsts.append(firsts[-1] + len(outputs[-1]))
        outputs.append(x)
    return torch.cat(outputs).index_select(0, torch.tensor([firsts[depth] + i for _, depth, i in plan.states]))


def forced_scores(model: LSTMModel, batch: list[Derivation]) -> tuple[Tensor, Tensor]:
    """The scores before each gold transition, and those transitions. The sentences are equally long."""
    plan, words = _plan(model, batch), _words(model, batch)
    gold = [torch.tensor([model.transition_map[step] for step in each.transitions]) for each in batch]
    padded = torch.nn.utils.rnn.pad_sequence(gold, padding_value=-1)
    history = model.lstm_input_dropout(model.transition_embedding(padded[:-1].clamp(min=0)))
    history = torch.cat([model.transition_stack.start_embedding.expand(1, len(batch), -1), history])
    history = model.transition_stack.lstm(history)[0].transpose(0, 1)[padded.T >= 0]
    upcoming = words.index_select(0, torch.tensor([word for word, _, _ in plan.states]))
    scores = torch.cat([upcoming, history, _stack_tops(model, words, plan)], 1)
    for layer in model.output_layers:
        scores = layer(model.nonlinearity(model.predict_dropout(scores)))
    return scores, torch.cat(gold)
