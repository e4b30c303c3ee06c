"""What every encoder must do, as checks that anyone can run on their own.

Each check takes an encoder (a name, ``file.py:Class`` or the class) and its options, and raises AssertionError.
"""

import tempfile
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.models.batch import Batcher
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import Choice, source_of
from treeprobe.models.words.embedding import Embedding
from treeprobe.tasks.agreement.dataset import DatasetBuilder
from treeprobe.tasks.agreement.evaluation import predict
from treeprobe.tasks.agreement.generation import generate_items
from treeprobe.tasks.agreement.grammar import load_grammar
from treeprobe.tasks.agreement.items import Item, write_items
from treeprobe.tasks.agreement.model import Classifier
from treeprobe.tasks.agreement.runs import load_run
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.agreement.training import train

Options = Mapping[str, Any] | None


def _items() -> list[Item]:
    """Eight ordinary sentences, then one of a single word and one of seventy."""
    lone = Sentence(("go",), Dependencies((-1,), ("root",)), Constituency((-1,), ()))
    flat = Sentence(
        tuple(f"w{word % 9}" for word in range(70)),
        Dependencies((-1, *(word // 2 for word in range(69))), ("root", *["dep"] * 69)),
        Constituency((*[70] * 70, -1), ("S",)),
    )
    return [*generate_items(load_grammar("clauses"), 8), Item("lone", lone, 0, True), Item("flat", flat, 40, False)]


def _build(encoder: Choice, options: Options, items: list[Item]) -> tuple[Classifier, Batcher]:
    kind = find_encoder(encoder)
    settings = Settings(encoder_options=complete_options(kind, options or {}))
    builder = DatasetBuilder(kind, settings)
    for item in items:
        builder.add(item)
    corpus = builder.build().corpus
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 10)
        embedding.table.detach().normal_()
        model = Classifier(settings, embedding, corpus.labels, encoder=kind).eval()
    return model, model.batcher(corpus)


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)


def check_shapes(encoder: Choice, options: Options = None) -> None:
    """One finite vector a sentence, and if it gives node states, one for each node of its first graph."""
    model, batcher = _build(encoder, options, items := _items())
    batch, found = batcher(np.arange(len(items))), model.encoder
    vectors, expected = found(batch), (len(items), found.output_size)
    _require(vectors.shape == expected, f"forward gives {tuple(vectors.shape)}, not {expected}; set self.output_size")
    _require(vectors.isfinite().all(), "forward gives a value that is not finite")
    try:
        states = found.node_states(batch)
    except NotImplementedError:
        return
    nodes = len(batch.forest(found.graphs[0])) if found.graphs else len(batch.tokens)
    _require(states.dim() == 2 and len(states) == nodes, f"node_states gives {tuple(states.shape)} for {nodes} nodes")


def check_batching(encoder: Choice, options: Options = None) -> None:
    """A sentence's vector is the same alone, among others, in any order and at a second call."""
    model, batcher = _build(encoder, options, _items())
    order = np.array([5, 2, 7, 0, 2, 8, 1])
    alone = torch.cat([model.encoder(batcher([sentence])) for sentence in order])
    _require(_same(model.encoder(batcher(order)), alone), "a sentence's vector depends on the rest of its batch")


def check_padding(encoder: Choice, options: Options = None) -> None:
    """Nor does a much longer sentence beside it change it."""
    model, batcher = _build(encoder, options, _items())
    padded, alone = model.encoder(batcher([0, 9, 8]))[::2], torch.cat([model.encoder(batcher([n])) for n in (0, 8)])
    _require(_same(padded, alone), "a short sentence's vector changes beside a long one; mask the padding")


def check_gradients(encoder: Choice, options: Options = None) -> None:
    """Every parameter and the word vectors get a finite gradient, which predicts the effect of a small step."""
    model, batcher = _build(encoder, options, items := _items())

    def loss() -> Tensor:
        out: Tensor = model(batcher(np.arange(len(items)))).square().sum()
        return out

    model.readout.requires_grad_(False)
    loss().backward()
    gradients = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            gradients[weight] = torch.zeros(1) if weight.grad is None else weight.grad.to_dense()
            _require(gradients[weight].isfinite().all(), f"the gradient of {name} is not finite")
            _require(gradients[weight].any(), f"{name} gets no gradient; use it in forward, or remove it")
    length, step, losses = float(sum(each.square().sum() for each in gradients.values()) ** 0.5), 1e-3, []
    with torch.no_grad():
        for move in (step, -2 * step):
            for weight, gradient in gradients.items():
                weight.add_(gradient, alpha=move / length)
            losses.append(float(loss()))
    slope = (losses[0] - losses[1]) / (2 * step)
    _require(abs(slope / length - 1) < 0.05, f"the gradient has length {length:.4g}, but the slope is {slope:.4g}")


def check_saving(encoder: Choice, options: Options = None) -> None:
    """A trained run answers the same once it has been written and opened again."""
    with tempfile.TemporaryDirectory() as folder:
        write_items(_items(), items := Path(folder, "items.jsonl"))
        choices: dict[str, Any] = {"encoder": encoder, "encoder_options": dict(options or {})}
        run = train(items, Path(folder, "run"), epochs=2, batch_size=4, **choices)
        before, after = (predict(each, items).log_odds for each in (run, load_run(run.folder, encoder=encoder)))
    fault = "the run answers differently once reopened; keep all of its state in parameters or buffers"
    _require(np.allclose(before, after, atol=1e-5), fault)


def check_blindness(encoder: Choice, options: Options = None) -> None:
    """Neither the masked verb's form, nor the label, nor any tag or lemma changes a vector."""
    items = _items()[:8]
    for item in list(items):
        tags = ("VBZ" if item.plural else "VBP",) * len(item.sentence.words)
        sentence = replace(
            item.sentence, words=item.masked_words("is" if item.plural else "are"), xpos=tags, lemmas=tags
        )
        items.append(replace(item, sentence=sentence, plural=not item.plural))
    model, batcher = _build(encoder, options, items)
    vectors = model.encoder(batcher(np.arange(16)))
    _require(_same(vectors[:8], vectors[8:]), "two items that differ only in their answer get different vectors")


CONTRACT: dict[str, Callable[..., None]] = {
    "shapes": check_shapes,
    "batching": check_batching,
    "padding": check_padding,
    "gradients": check_gradients,
    "saving": check_saving,
    "blindness": check_blindness,
}


def _described(error: Exception, source: Path | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    if frames[-1].name == _require.__name__:
        return str(error)
    own = [f"{source}:{frame.lineno}: " for frame in frames if source and frame.filename == str(source.absolute())]
    return f"{''.join(own[-1:])}{type(error).__name__}: {error}"


def check_encoder(encoder: Choice, options: Options = None) -> dict[str, str | None]:
    """Run every check, and give each one's fault, or None where it passes."""
    complete_options(find_encoder(encoder), options or {})
    faults: dict[str, str | None] = dict.fromkeys(CONTRACT)
    for name, check in CONTRACT.items():
        try:
            check(encoder, options)
        except Exception as error:  # whatever the encoder raises is its fault under that check
            faults[name] = _described(error, source_of(encoder))
    return faults
