"""From a config to its steps."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from treeprobe.models.encoders.registry import split_name
from treeprobe.models.words.vectors import vector_files
from treeprobe.tasks.agreement.settings import choose_settings
from treeprobe.tasks.agreement.study import jobs
from treeprobe.tasks.agreement.study.config import BASELINES, Source, Study, Training, Vectors
from treeprobe.tasks.running.steps import Output, Step

_FIRST_AUGMENTATION_SEED = 2**32
"""Above any seed that a config can give, so that an augmentation set never retraces another set's draws."""


class Condition(NamedTuple):
    """A model, or a baseline, as trained on one set and then fine-tuned on ``size`` generated sentences."""

    training: str
    model: str
    size: int = 0

    def __str__(self) -> str:
        return f"{self.model} on {self.training}" + (f" and {self.size:,} generated" if self.size else "")


@dataclass
class Plan:
    vectors: list[Step] = field(default_factory=list)
    sets: dict[tuple[str, str], list[Step]] = field(default_factory=dict)
    """By role (train, valid or test) and name."""
    runs: dict[tuple[Condition, int], Step] = field(default_factory=dict)
    """By seed."""
    answers: dict[tuple[Condition, int | None, str], Step] = field(default_factory=dict)
    """By seed, which a baseline lacks, and test."""

    def steps(self) -> list[Step]:
        """The longest work comes first, so that no worker is left with it at the end."""
        runs = sorted(self.runs, key=lambda key: (key[0].size > 0, -key[0].size))
        sets = (step for steps in self.sets.values() for step in steps)
        baselines = (step for (_, seed, _), step in self.answers.items() if seed is None)
        return [*self.vectors, *sets, *baselines, *map(self.runs.__getitem__, runs), *self.answers.values()]


def _items(title: str, sources: Sequence[Source], avoid: Sequence[Output] = ()) -> list[Step]:
    """A source that is generated draws none of the sentences to ``avoid``."""
    steps = []
    for number, source in enumerate(sources, 1):
        arguments = {key: value for key, value in source if value != Source.model_fields[key].default}
        arguments |= {"exclude": avoid} if source.grammar else {}
        part = f", source {number}" * (len(sources) > 1)
        steps.append(Step("items", f"making the {title}{part}", jobs.make_items, arguments))
    return steps


def _files(steps: Sequence[Step]) -> list[Output]:
    return [step / jobs.ITEMS for step in steps]


def _vectors(plan: Plan, vectors: Vectors | None) -> Sequence[Path | Output]:
    if vectors is None:
        return []
    if vectors.file:
        return list(map(Path, vector_files(vectors.file)))
    plan.vectors.append(Step("vectors", "training word vectors", jobs.make_vectors, {"text": vectors.text}))
    return [plan.vectors[-1] / jobs.VECTORS]


def _own_encoder(study: Study, model: str) -> dict[str, Any]:
    """A user's encoder file is an input of every step that runs it, so an edit reruns just those."""
    file, name = split_name(study.settings_of(study.models()[model]).encoder)
    return {"encoder_file": [file, name]} if file else {}


def _add_training(plan: Plan, study: Study, name: str, training: Training, tests: dict[str, list[Output]]) -> None:
    held_out = [file for files in tests.values() for file in files]
    plan.sets["valid", name] = _items(f"validation items of {name}", training.valid, held_out)
    valid = _files(plan.sets["valid", name])
    plan.sets["train", name] = _items(f"training items of {name}", training.train, held_out + valid)
    train, vectors = _files(plan.sets["train", name]), _vectors(plan, training.vectors or study.vectors)

    nouns = _files(_items("items that mark nouns", study.nouns)) or train
    work: list[tuple[Callable[..., None], dict[str, Any]]] = [
        (jobs.answer_by_words, {"train": train, "valid": valid}),
        (jobs.answer_by_nearest_noun, {"nouns": nouns}),
    ]
    work += [(jobs.answer_by_masked_model, {"model": model}) for model in study.yardsticks]
    for baseline, (function, arguments) in zip(study.baselines, work):
        for test, items in tests.items():
            step = Step(
                baseline if baseline in BASELINES else "yardstick",
                f"scoring {baseline} on {test}",
                function,
                {**arguments, "items": items},
            )
            plan.answers[Condition(name, baseline), None, test] = step

    for label, model in study.models().items():
        preset = model.preset or study.preset
        # Only what differs from the preset, so that a setting which a later release adds changes no key.
        usual = asdict(choose_settings(preset))
        choices = {key: value for key, value in asdict(study.settings_of(model)).items() if value != usual[key]}
        sources: dict[str, Any] = {"items": train, "valid": valid, "vectors": vectors, "preset": preset}
        sources |= _own_encoder(study, label)
        if "encoder_file" in sources:
            del choices["encoder"]
        for seed in study.seeds:
            condition, seeded = Condition(name, label), {**sources, "choices": {**choices, "seed": seed}}
            plan.runs[condition, seed] = Step("train", f"training {condition}, seed {seed}", jobs.train_model, seeded)


def _add_fine_tuning(plan: Plan, study: Study, held_out: list[Output]) -> None:
    """Each seed has augmentation sets of its own, so that the intervals cover the luck of the draw too."""
    if study.augmentation is None:
        return
    choices, bases = study.augmentation.settings.model_dump(exclude_none=True), dict(plan.runs)
    for size in study.augmentation.sizes:
        source = {"grammar": study.augmentation.grammar, "count": size, "exclude": held_out}
        drawn = {
            seed: Step(
                "items", f"generating {size:,} sentences, seed {seed}", jobs.make_items,
                {**source, "seed": _FIRST_AUGMENTATION_SEED + seed},
            )
            for seed in study.seeds
        }  # fmt: skip
        for (condition, seed), base in bases.items():
            tuned = condition._replace(size=size)
            arguments = {"items": _files([drawn[seed]]), "init": base / jobs.RUN, "choices": {**choices, "seed": seed}}
            arguments |= _own_encoder(study, condition.model)
            plan.runs[tuned, seed] = Step("tune", f"training {tuned}, seed {seed}", jobs.train_model, arguments)


def make_plan(study: Study) -> Plan:
    plan = Plan()
    for name, test in study.tests.items():
        plan.sets["test", name] = _items(f"test items of {name}", test.items)
    tests = {name: _files(plan.sets["test", name]) for name in study.tests}
    for name, training in study.training.items():
        _add_training(plan, study, name, training, tests)
    _add_fine_tuning(plan, study, [file for files in tests.values() for file in files])
    for (condition, seed), run in plan.runs.items():
        for name, items in tests.items():
            title, arguments = f"scoring {condition}, seed {seed}, on {name}", {"run": run / jobs.RUN, "items": items}
            arguments |= _own_encoder(study, condition.model)
            plan.answers[condition, seed, name] = Step("score", title, jobs.answer, arguments)
    return plan
