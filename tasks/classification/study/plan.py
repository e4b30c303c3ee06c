"""The steps that train, choose and score each model with each seed. A task adds those that make its items."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from treeprobe.graphs.errors import InputError
from treeprobe.models.encoders.options import once_ignored
from treeprobe.models.encoders.registry import split_name
from treeprobe.models.words.vectors import vector_files
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.study import jobs
from treeprobe.tasks.classification.study.config import Study, Vectors
from treeprobe.tasks.classification.study.grid import Candidate
from treeprobe.tasks.classification.study.jobs import ANSWERS, ITEMS, REVISION, RUN, VECTORS
from treeprobe.tasks.running.steps import Branch, Output, Step


def item_files(steps: Sequence[Step]) -> list[Output]:
    return [step / ITEMS for step in steps]


class Condition(NamedTuple):
    """A model, or a baseline, as trained on one set and then fine-tuned on ``size`` generated sentences."""

    training: str
    model: str
    size: int = 0

    def __str__(self) -> str:
        return f"{self.model} on {self.training}" + (f" and {self.size:,} generated" if self.size else "")


def best_candidate(measure: str, scores: Sequence[Sequence[dict[str, Any]]]) -> int:
    """From each candidate's validation scores by seed. A tie goes to the lower loss, and then to the earlier one."""
    if any(seed[measure] is None for seeds in scores for seed in seeds):
        raise InputError(f"the validation items give no {measure.replace('_', ' ')}; add items of another class")

    def merit(place: int) -> tuple[float, float]:
        value, loss = (fmean(seed[key] for seed in scores[place]) for key in (measure, "loss"))
        return -loss if measure == "loss" else round(value, 12), -loss

    return max(range(len(scores)), key=merit)


@dataclass(frozen=True)
class Search:
    """One model's candidates on one training set."""

    candidates: list[Candidate]
    validations: list[list[Step]]
    """By candidate and seed. There are none if there is only one candidate."""


def _encoder_file(settings: Settings) -> dict[str, Any]:
    """A user's encoder file is an input of every step that runs it, so an edit reruns just those."""
    file, name = split_name(settings.encoder)
    return {"encoder_file": [file, name]} if file else {}


def _departures(settings: Settings, usual: Settings, *but: str) -> dict[str, Any]:
    """Only what differs from the usual, so that a setting which a later release adds changes no job's key."""
    return {key: value for key, value in asdict(settings).items() if value != getattr(usual, key) and key not in but}


def _transformer_input(settings: Settings) -> tuple[object, ...]:
    """Recipes that agree in these share their cached vectors."""
    return settings.contextual, settings.contextual_dtype, settings.hide_punctuation


@dataclass
class Plan:
    study: Study[Any, Any]
    vectors: list[Step] = field(default_factory=list)
    sets: dict[tuple[str, str], list[Step]] = field(default_factory=dict)
    """By role (train, valid or test) and name."""
    searches: dict[Condition, Search] = field(default_factory=dict)
    runs: dict[tuple[Condition, int], Step] = field(default_factory=dict)
    """By seed. Of a grid, only the chosen candidate's."""
    answers: dict[tuple[Condition, int | None, str], Step] = field(default_factory=dict)
    """By seed, which a baseline lacks, and test."""
    passes: dict[tuple[object, ...], Step] = field(default_factory=dict)
    """Each pass of a transformer over a set."""

    def steps(self) -> list[Step]:
        """The longest work comes first, so that no worker is left with it at the end."""
        ordered = sorted(self.runs, key=lambda key: (key[0].size > 0, -key[0].size))
        sets = (step for steps in self.sets.values() for step in steps)
        baselines = (step for (_, seed, _), step in self.answers.items() if seed is None)
        return [*self.vectors, *sets, *baselines, *map(self.runs.__getitem__, ordered), *self.answers.values()]

    def _for_the_chosen(self, trained: Condition, step_for: Callable[[Settings], Step]) -> Step:
        """Only the validation steps decide which candidate's step is done, and they read no test."""
        search = self.searches[trained._replace(size=0)]
        steps = [step_for(candidate.settings) for candidate in search.candidates]
        if len(steps) == 1:
            return steps[0]
        evidence = {"scores": [[step / ANSWERS for step in seeds] for seeds in search.validations]}
        title, choose = f"choosing the settings of {trained}", partial(best_candidate, self.study.choose_by)
        return Branch("choose", title, choose, evidence, steps)

    @cached_property
    def _recipes(self) -> list[Settings]:
        return [candidate.settings for model in self.study.encoders for candidate in self.study.candidates(model)]

    def _cached(self, settings: Settings, *sets: list[Output], training: bool = False) -> dict[str, Any]:
        """The argument by which a step waits until its transformer has read the sets, for all the study's layers."""
        if not settings.contextual:
            return {}
        steps = []
        for place, items in enumerate(filter(None, sets)):
            if (key := (_transformer_input(settings), *items)) not in self.passes:
                alike = [each for each in self._recipes if _transformer_input(each) == _transformer_input(settings)]
                model = settings.contextual
                arguments = {
                    **_departures(
                        settings, self.study.task.settings(), "encoder", "encoder_options", "contextual", "layer"
                    ),
                    "model": Path(model) if Path(model).is_absolute() else model,
                    "layers": list(dict.fromkeys(each.layer for each in alike)),
                    "items": items,
                    "training": training and place == 0,
                }
                work = partial(jobs.cache_layers, type(self.study))
                self.passes[key] = Step("contextual", f"reading sentences with {model}", work, arguments)
            steps.append(self.passes[key] / REVISION)
        return {"cached": steps}

    def _training(
        self, kind: str, title: str, seed: int, sources: dict[str, Any], choices: dict[str, Any], settings: Settings
    ) -> Step:
        arguments = {**sources, "choices": {**choices, "seed": seed}, **_encoder_file(settings)}
        return Step(kind, f"training {title}, seed {seed}", partial(jobs.train, self.study.task), arguments)

    def _scoring(self, kind: str, title: str, run: Step, items: list[Output], settings: Settings) -> Step:
        work = jobs.validate if kind == "validate" else jobs.answer
        arguments = {"run": run / RUN, "items": items, **_encoder_file(settings), **self._cached(settings, items)}
        return Step(kind, title, partial(work, self.study.task, self.study.predict), arguments)

    def _from_scratch(self, title: str, seed: int, sources: dict[str, Any], settings: Settings) -> Step:
        choices = _departures(settings, self.study.task.choose_settings(sources["preset"]))
        if _encoder_file(settings):
            del choices["encoder"]
        if applied := once_ignored(settings.encoder, settings.encoder_options):
            sources = sources | {"applied_options": applied}  # so that a job which ignored them is not used again
        if settings.contextual:
            cached = self._cached(settings, sources["items"], sources["valid"], training=True)
            sources = {**sources, "vectors": [], **cached}
        return self._training("train", title, seed, sources, choices, settings)

    def _validation(self, trained: Condition, seed: int, sources: dict[str, Any], candidate: Candidate) -> Step:
        title = f"{trained} with {candidate}"
        run = self._from_scratch(title, seed, sources, candidate.settings)
        return self._scoring("validate", f"validating {title}, seed {seed}", run, sources["valid"], candidate.settings)

    def add_runs(self, training: str, train: list[Output], valid: list[Output], vectors: Vectors | None) -> None:
        """Train every model with every seed, after choosing among its candidates if it has several."""
        study, files = self.study, list[Path | Output]()
        if vectors and vectors.file:
            files += map(Path, vector_files(vectors.file))
        elif vectors:
            self.vectors.append(Step("vectors", "training word vectors", jobs.make_vectors, {"text": vectors.text}))
            files.append(self.vectors[-1] / VECTORS)
        for name, model in study.models().items():
            sources = {"items": train, "valid": valid, "vectors": files, "preset": model.preset or study.preset}
            trained, candidates = Condition(training, name), study.candidates(model)
            seeds = study.seeds_searched if len(candidates) > 1 else []
            validations = [[self._validation(trained, seed, sources, each) for seed in seeds] for each in candidates]
            self.searches[trained] = Search(candidates, validations)
            for seed in study.seeds:
                run_for = partial(self._from_scratch, str(trained), seed, sources)
                self.runs[trained, seed] = self._for_the_chosen(trained, run_for)

    def add_fine_tuning(self, trained: Condition, seed: int, items: list[Output], choices: dict[str, Any]) -> None:
        sources = {"items": items, "init": self.runs[trained._replace(size=0), seed] / RUN}
        run_for = partial(self._training, "tune", str(trained), seed, sources, choices)
        self.runs[trained, seed] = self._for_the_chosen(trained, run_for)

    def add_scoring(self) -> None:
        """Score every run on every test."""
        for (trained, seed), run in self.runs.items():
            for test in self.study.tests:
                title, items = f"scoring {trained}, seed {seed}, on {test}", item_files(self.sets["test", test])
                score_for = partial(self._scoring, "score", title, run, items)
                self.answers[trained, seed, test] = self._for_the_chosen(trained, score_for)
