"""One resumable training loop for the tagger and both parsers, which stanza's own loops are not."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from treeprobe.graphs.io.files import write_bytes

CHECKS = 8


class DenseLSTM(nn.LSTM):
    """Takes torch's fused path, which packed input never does, when a batch's sentences are equally long."""

    def forward(self, input: Any, hx: Any = None) -> Any:
        if not isinstance(input, PackedSequence) or input.batch_sizes[0] != input.batch_sizes[-1]:
            return super().forward(input, hx)
        steps = input.data.view(len(input.batch_sizes), int(input.batch_sizes[0]), -1)
        output, state = super().forward(steps.transpose(0, 1) if self.batch_first else steps, hx)
        output = output.transpose(0, 1) if self.batch_first else output
        return input._replace(data=output.flatten(0, 1)), state


def batches(lengths: Sequence[int], sources: Sequence[Hashable], words: int) -> Iterator[list[int]]:
    """Endless batches of about ``words`` words, each of one length and from one source."""
    groups = defaultdict(list)
    for index, key in enumerate(zip(lengths, sources)):
        groups[key].append(index)
    for epoch in count():
        chance, found = random.Random(epoch), []
        for (length, _), members in groups.items():
            chance.shuffle(members)
            parts = max(1, round(len(members) * (length + 2) / words))
            found += [members[part::parts] for part in range(min(parts, len(members)))]
        chance.shuffle(found)
        yield from found


def earlier_seconds(checkpoint: Path) -> float:
    """The CPU time of the processes that led to a checkpoint."""
    return torch.load(checkpoint, weights_only=True)["cpu_seconds"] if checkpoint.exists() else 0.0


def descend(
    model: nn.Module,
    order: Iterator[list[int]],
    loss: Callable[[list[int]], torch.Tensor],
    score: Callable[[], float],
    steps: int,
    rate: float,
    checkpoint: Path,
    warmup: float | None = None,
) -> None:
    """Train with Adam at a falling rate, and leave in ``model`` the weights that scored best on dev."""
    for module in model.modules():
        if type(module) is nn.LSTM:
            module.__class__ = DenseLSTM
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(weights.values(), rate, (0.9, 0.95), weight_decay=0.02, fused=True)
    state: dict[str, Any] = {"step": 0, "score": -1.0}
    earlier, warmup = earlier_seconds(checkpoint), warmup or steps / 50
    if checkpoint.exists():
        state = torch.load(checkpoint, weights_only=True)
        model.load_state_dict(state["weights"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
    for step, batch in islice(enumerate(order, 1), state["step"], steps):
        # Seeded by the step, so that a resumed run goes on as if it had never stopped.
        torch.manual_seed(step)
        random.seed(step)
        optimiser.param_groups[0]["lr"] = rate * min(step / (1 + warmup), 1.0, 1.5 * (1 - (step - 1) / steps))
        model.train()
        optimiser.zero_grad()
        loss(batch).backward()
        nn.utils.clip_grad_norm_(weights.values(), 1.0, foreach=True)
        optimiser.step()
        if step % max(steps // CHECKS, 200) == 0 or step == steps:
            model.eval()
            with torch.no_grad():
                found = score()
            current = {name: weight.detach().clone() for name, weight in weights.items()}
            if found > state["score"]:
                state |= {"score": found, "best": current}
            state |= {"step": step, "weights": current, "optimiser": optimiser.state_dict()}
            state["cpu_seconds"] = earlier + time.process_time()
            with write_bytes(checkpoint, overwrite=True) as stream:
                torch.save(state, stream)
            print(
                f"{checkpoint.stem}: step {step}/{steps}, dev {found:.4f}, {time.process_time():.0f} CPU s", flush=True
            )
    model.load_state_dict(state["best"], strict=False)
