"""What every encoder must do, as checks that anyone can run on their own.

Each check takes an encoder (a name, ``file.py:Class`` or the class) and its options, and raises AssertionError.
"""

import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from treeprobe.graphs.corpus import NO_FOCUS
from treeprobe.models.batch import Batcher
from treeprobe.models.cells import Fields, TreeCell
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import Choice, is_built_in, source_of
from treeprobe.models.layers import TreeLayer, using_backend
from treeprobe.models.words.embedding import Embedding
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.runs import load_run
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.training import train

Options = Mapping[str, Any] | None


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)


def _watch_fields(cell: TreeCell, stack: ExitStack) -> None:
    prepared: set[str] = set()

    def watched(name: str, method: Callable[[Any], Fields]) -> Callable[[Any], Fields]:
        def call(argument: Any) -> Fields:
            fields = method(argument)
            prepared.update(fields if name == "prepare" else ())
            for field in ("h", *fields):
                fault = f'{type(cell).__name__}.prepare omits "{field}", which the dgl back end needs; add it as zeros'
                _require(field in prepared, fault)
            return fields

        return call

    for name in ("prepare", "reduce", "apply_node"):
        stack.enter_context(mock.patch.object(cell, name, watched(name, getattr(cell, name))))


@contextmanager
def _checking_fields(encoder: torch.nn.Module) -> Iterator[None]:
    """Only DGL minds a field that ``prepare`` lacks, and DGL may not be installed."""
    with ExitStack() as stack:
        for layer in encoder.modules():
            if isinstance(layer, TreeLayer) and not getattr(layer, "has_stock_cell", False):
                stack.enter_context(using_backend(layer, "torch"))  # compiled code would not call the watchers
        for cell in encoder.modules():
            if isinstance(cell, TreeCell):
                _watch_fields(cell, stack)
        yield


@dataclass(frozen=True)
class Contract:
    task: Task
    write_sample: Callable[[Path, bool], None]
    """Writes a file of eight ordinary sentences, then one of a single word and a long one. Given True, it gives the
    same sentences the other answers."""

    @contextmanager
    def _sample(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            self.write_sample(path := Path(folder, "sample.jsonl"), False)
            yield path

    def _build(self, encoder: Choice, options: Options) -> tuple[Classifier, Batcher]:
        kind = find_encoder(encoder)
        settings = self.task.settings(encoder_options=complete_options(kind, options or {}))
        with self._sample() as path:
            corpus = self.task.examples([path], kind, settings).corpus
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            embedding = Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 10)
            for weight in embedding.parameters():
                weight.detach().normal_()
            model = Classifier(settings, embedding, corpus.labels, encoder=kind, head=self.task.head).eval()
        return model, model.batcher(corpus)

    def shapes(self, encoder: Choice, options: Options = None) -> None:
        """One finite vector a sentence, and if it gives node states, one for each node of its first graph.

        A cell's ``prepare`` gives every field that its other functions write.
        """
        model, batcher = self._build(encoder, options)
        batch, found = batcher(np.arange(len(batcher.corpus))), model.encoder
        with _checking_fields(found):
            vectors, expected = found(batch), (len(batcher.corpus), found.output_size)
        _require(
            vectors.shape == expected, f"forward gives {tuple(vectors.shape)}, not {expected}; set self.output_size"
        )
        _require(vectors.isfinite().all(), "forward gives a value that is not finite")
        try:
            states = found.node_states(batch)
        except NotImplementedError:
            return
        nodes = len(batch.forest(found.graphs[0])) if found.graphs else len(batch.tokens)
        _require(
            states.dim() == 2 and len(states) == nodes, f"node_states gives {tuple(states.shape)} for {nodes} nodes"
        )

    def batching(self, encoder: Choice, options: Options = None) -> None:
        """A sentence's vector is the same alone, among others, in any order and at a second call.

        If the encoder takes sentences without a focus word, the same holds where some have none.
        """
        model, batcher = self._build(encoder, options)
        order = np.array([5, 2, 7, 0, 2, 8, 1])
        alone = torch.cat([model.encoder(batcher([sentence])) for sentence in order])
        _require(_same(model.encoder(batcher(order)), alone), "a sentence's vector depends on the rest of its batch")
        if is_built_in(kind := type(model.encoder)) or kind.focus_optional:
            corpus = batcher.corpus
            mixed = model.batcher(replace(corpus, focus=np.where(np.arange(len(corpus)) % 2, corpus.focus, NO_FOCUS)))
            alone = torch.cat([model.encoder(mixed([sentence])) for sentence in order])
            fault = "without a focus word, a sentence's vector depends on the rest of its batch, or is not a number"
            _require(_same(model.encoder(mixed(order)), alone), fault)

    def padding(self, encoder: Choice, options: Options = None) -> None:
        """Nor does a much longer sentence beside it change it."""
        model, batcher = self._build(encoder, options)
        padded, alone = model.encoder(batcher([0, 9, 8]))[::2], torch.cat([model.encoder(batcher([n])) for n in (0, 8)])
        _require(_same(padded, alone), "a short sentence's vector changes beside a long one; mask the padding")

    def gradients(self, encoder: Choice, options: Options = None) -> None:
        """Every parameter and the word vectors get a finite gradient, which predicts the effect of a small step."""
        model, batcher = self._build(encoder, options)

        def loss() -> Tensor:
            out: Tensor = model(batcher(np.arange(len(batcher.corpus)))).square().sum()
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

    def saving(self, encoder: Choice, options: Options = None) -> None:
        """A trained run answers the same once it has been written and opened again."""
        choices: dict[str, Any] = {"encoder": encoder, "encoder_options": dict(options or {})}
        with self._sample() as path:
            run = train(self.task, path, path.with_name("run"), epochs=2, batch_size=4, **choices)
            corpus = self.task.examples([path], type(run.model.encoder), run.settings).corpus
            models = run.model, load_run(self.task, run.folder, encoder=encoder).model
            before, after = (model.log_odds(model.batcher(corpus)) for model in models)
        fault = "the run answers differently once reopened; keep all of its state in parameters or buffers"
        _require(np.allclose(before, after, atol=1e-5), fault)

    def blindness(self, encoder: Choice, options: Options = None) -> None:
        """Changing the answers in a file changes neither the words that the encoder is given, nor what it gives."""
        model, words, vectors = self._build(encoder, options)[0], [], []
        with self._sample() as path:
            for changed in (False, True):
                self.write_sample(path, changed)
                examples = self.task.examples([path], type(model.encoder), self.task.settings())
                corpus = examples.corpus
                words.append([corpus.types[token] for token in corpus.tokens])
                vectors.append(model.encoder(model.batcher(corpus)(np.arange(len(corpus)))))
        _require(words[0] == words[1], "the words that reach the encoder give the answer away")
        _require(
            _same(*vectors), "sentences get other vectors when only their answers change; read nothing but the batch"
        )

    def checks(self) -> dict[str, Callable[..., None]]:
        checks = self.shapes, self.batching, self.padding, self.gradients, self.saving, self.blindness
        return {check.__name__: check for check in checks}


def _described(error: Exception, source: Path | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    if frames[-1].name == _require.__name__:
        return str(error)
    own = [f"{source}:{frame.lineno}: " for frame in frames if source and frame.filename == str(source.absolute())]
    return f"{''.join(own[-1:])}{type(error).__name__}: {error}"


def find_faults(
    checks: Mapping[str, Callable[..., None]], encoder: Choice, options: Options = None
) -> dict[str, str | None]:
    """Run every check, and give each one's fault, or None where it passes."""
    complete_options(find_encoder(encoder), options or {})
    faults: dict[str, str | None] = dict.fromkeys(checks)
    for name, check in checks.items():
        try:
            check(encoder, options)
        except Exception as error:  # whatever the encoder raises is its fault under that check
            faults[name] = _described(error, source_of(encoder))
    return faults
