"""The steps that train and score each model with each seed. A task adds those that make its items."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

from treeprobe.models.encoders.registry import split_name
from treeprobe.models.words.vectors import vector_files, write_vectors
from treeprobe.models.words.word2vec import train_vectors
from treeprobe.tasks.classification import runs
from treeprobe.tasks.classification.model import WORD_INPUT
from treeprobe.tasks.classification.study.config import Study, Vectors
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.training import train
from treeprobe.tasks.running.runs import CHECKPOINT, RECORD
from treeprobe.tasks.running.steps import Job, Output, Step

ITEMS, VECTORS, RUN, ANSWERS = "items.jsonl", "vectors.txt", "run", "log-odds.npy"


class Trained(TypedDict):
    """What reports read of a training job's result, which is its run's ``training`` record with the parameters."""

    parameters: int
    items: int
    sentences_seen: int
    seconds: float
    history: list[dict[str, float]]
    best_check: int | None


def item_files(steps: Sequence[Step]) -> list[Output]:
    return [step / ITEMS for step in steps]


def own_encoder(encoder_file: Sequence[Path | str]) -> str | None:
    """The name of a user's encoder, from its file and class."""
    return ":".join(map(str, encoder_file)) or None


def _make_vectors(job: Job, text: list[Path]) -> None:
    write_vectors(train_vectors(text), job.folder / VECTORS, overwrite=True)


def _train(task: Task, job: Job, choices: dict[str, Any], **sources: Any) -> Trained:
    out, own = job.folder / RUN, own_encoder(sources.pop("encoder_file", ()))
    vectors = next(iter(sources.pop("vectors", ())), None)  # the others are the files that the first is read with
    if (out / RECORD).exists():  # perhaps from another device, which ``train`` would count as another recipe
        (out / CHECKPOINT).unlink(missing_ok=True)
        run = runs.load_run(task, out, encoder=own)
    else:
        sources |= {"encoder": own, **choices}
        run = train(task, out=out, vectors=vectors, device=job.device, threads=job.threads, overwrite=True, **sources)
    weights = (weight for name, weight in run.model.named_parameters() if not name.startswith(WORD_INPUT))
    return cast(Trained, {**run.record["training"], "parameters": sum(weight.numel() for weight in weights)})


class Condition(NamedTuple):
    """A model, or a baseline, as trained on one set and then fine-tuned on ``size`` generated sentences."""

    training: str
    model: str
    size: int = 0

    def __str__(self) -> str:
        return f"{self.model} on {self.training}" + (f" and {self.size:,} generated" if self.size else "")


@dataclass
class Plan:
    study: Study[Any, Any]
    vectors: list[Step] = field(default_factory=list)
    sets: dict[tuple[str, str], list[Step]] = field(default_factory=dict)
    """By role (train, valid or test) and name."""
    runs: dict[tuple[Condition, int], Step] = field(default_factory=dict)
    """By seed."""
    answers: dict[tuple[Condition, int | None, str], Step] = field(default_factory=dict)
    """By seed, which a baseline lacks, and test."""

    def steps(self) -> list[Step]:
        """The longest work comes first, so that no worker is left with it at the end."""
        ordered = sorted(self.runs, key=lambda key: (key[0].size > 0, -key[0].size))
        sets = (step for steps in self.sets.values() for step in steps)
        baselines = (step for (_, seed, _), step in self.answers.items() if seed is None)
        return [*self.vectors, *sets, *baselines, *map(self.runs.__getitem__, ordered), *self.answers.values()]

    def _encoder_file(self, model: str) -> dict[str, Any]:
        """A user's encoder file is an input of every step that runs it, so an edit reruns just those."""
        file, name = split_name(self.study.settings_of(self.study.models()[model]).encoder)
        return {"encoder_file": [file, name]} if file else {}

    def add_run(self, kind: str, trained: Condition, seed: int, sources: dict[str, Any], choices: Any) -> None:
        title = f"training {trained}, seed {seed}"
        arguments = {**sources, "choices": {**choices, "seed": seed}, **self._encoder_file(trained.model)}
        self.runs[trained, seed] = Step(kind, title, partial(_train, self.study.task), arguments)

    def add_runs(self, training: str, train: list[Output], valid: list[Output], vectors: Vectors | None) -> None:
        """Train every model with every seed."""
        study, files = self.study, list[Path | Output]()
        if vectors and vectors.file:
            files += map(Path, vector_files(vectors.file))
        elif vectors:
            self.vectors.append(Step("vectors", "training word vectors", _make_vectors, {"text": vectors.text}))
            files.append(self.vectors[-1] / VECTORS)
        for name, model in study.models().items():
            sources = {"items": train, "valid": valid, "vectors": files, "preset": model.preset or study.preset}
            # Only what differs from the preset, so that a setting which a later release adds changes no key.
            usual = asdict(study.task.choose_settings(model.preset or study.preset))
            choices = {key: value for key, value in asdict(study.settings_of(model)).items() if value != usual[key]}
            if self._encoder_file(name):
                del choices["encoder"]
            for seed in study.seeds:
                self.add_run("train", Condition(training, name), seed, sources, choices)

    def add_scoring(self, answer: Callable[..., Any]) -> None:
        """Score every run on every test, with a function that writes the file ``ANSWERS``."""
        for (trained, seed), run in self.runs.items():
            for test in self.study.tests:
                arguments = {"run": run / RUN, "items": item_files(self.sets["test", test])}
                title = f"scoring {trained}, seed {seed}, on {test}"
                step = Step("score", title, answer, arguments | self._encoder_file(trained.model))
                self.answers[trained, seed, test] = step
