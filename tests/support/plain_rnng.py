"""An RNNG run one action at a time on an explicit stack, from its weights and equations alone."""

import torch

from treeprobe.models.language.rnng import RNNG

CLOSE = ")"


def small_rnng(words=5, end=2, labels=("X", "NP"), stack_size=5, layers=1, adaptive=False, seed=0, sizes=(3, 4)):
    torch.manual_seed(seed)
    model = RNNG(words, end, labels, *sizes, layers, stack_size, adaptive=adaptive)
    with torch.no_grad():
        for weight in model.parameters():
            weight.uniform_(-1, 1)
    return model.eval()


def symbols_of(model, actions):
    """An action is a word's number, a label to open, or CLOSE."""
    brackets = [CLOSE, *model.label_names]
    return [action if isinstance(action, int) else model.words + brackets.index(action) for action in actions]


def _composed(model, x, left, right):
    cell = model.compose.cell
    i, o, u, f = (cell.W @ x + cell.b).chunk(4)
    di, do, du, first, second = (cell.U @ torch.cat([left[0], right[0]])).chunk(5)
    c = (i + di).sigmoid() * (u + du).tanh() + (f + first).sigmoid() * left[1] + (f + second).sigmoid() * right[1]
    return (o + do).sigmoid() * c.tanh(), c


def _pushed(model, stack, x, label=None, child=None):
    """An entry is the LSTM's state in each layer, its label if it is an open bracket, and else its h and c."""
    states = []
    for number, layer in enumerate(model.stack):
        h, c = stack[-1][0][number] if stack else [x.new_zeros(layer.hidden_size)] * 2
        i, o, u, f = (layer.cell.W @ x + layer.cell.U @ h + layer.cell.b).chunk(4)
        c = i.sigmoid() * u.tanh() + f.sigmoid() * c
        states.append((x := o.sigmoid() * c.tanh(), c))
    return [*stack, (states, label, child)]


def empty_stack(model):
    return _pushed(model, [], model.encoder.weight[model.end])


def after(model, stack, action):
    blank = [model.encoder.weight.new_zeros(model.encoder.embedding_dim)] * 2
    if action == model.end:
        return empty_stack(model)
    if isinstance(action, int):
        x = model.encoder.weight[action]
        return _pushed(model, stack, x, child=_composed(model, x, blank, blank))
    if action != CLOSE:
        return _pushed(model, stack, model.labels.weight[model.label_names.index(action)], label=action)
    place = max(place for place, entry in enumerate(stack) if entry[1])
    phrase = blank
    for *_, child in stack[place + 1 :]:
        phrase = _composed(model, model.labels.weight[model.label_names.index(stack[place][1])], phrase, child)
    return _pushed(model, stack[:place], phrase[0], child=phrase)


def choices(model, stack):
    """The log-probability of each action that the stack allows."""
    size, inside, h = len(stack) - 1, any(entry[1] for entry in stack), stack[-1][0][-1][0]
    if size and not inside:
        return {model.end: h.new_zeros(())}
    logits = dict(zip(["word", CLOSE, *model.label_names], model.actions(h)))
    allowed = ["word"] * (inside and size < model.stack_size) + [CLOSE] * (inside and not stack[-1][1])
    allowed += list(model.label_names) * (size + 2 <= model.stack_size)
    found = dict(zip(allowed, torch.stack([logits[name] for name in allowed]).log_softmax(0)))
    if "word" in found:
        decoder, generate = model.decoder, found.pop("word")
        words = decoder(h).log_softmax(0) if isinstance(decoder, torch.nn.Linear) else decoder.log_prob(h[None])[0]
        found |= dict(zip([word for word in range(model.words) if word != model.end], generate + words, strict=True))
    return found


def action_scores(model, actions):
    stack, scores = empty_stack(model), []
    for action in actions:
        scores.append(choices(model, stack)[action])
        stack = after(model, stack, action)
    return torch.stack(scores)


@torch.no_grad()
def derivations(model, words=None):
    """Every sequence of actions, with its log-probability, up to the last of these words or else up to <eos>."""
    found, waiting = [], [([], empty_stack(model), 0.0, 0)]
    for actions, stack, total, done in waiting:
        for action, score in choices(model, stack).items():
            is_word = isinstance(action, int)
            if is_word and words is not None and action != words[done]:
                continue
            if is_word and (action == model.end if words is None else done + 1 == len(words)):
                found.append(([*actions, action], total + float(score)))
            else:
                waiting.append(([*actions, action], after(model, stack, action), total + float(score), done + is_word))
    return found
