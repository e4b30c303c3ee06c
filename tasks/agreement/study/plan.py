"""From a config to its steps."""

from collections.abc import Callable, Sequence
from typing import Any

from treeprobe.tasks.agreement.extraction import RULES_VERSION
from treeprobe.tasks.agreement.study import jobs
from treeprobe.tasks.agreement.study.config import BASELINES, Source, Study, Training
from treeprobe.tasks.classification.study.plan import Condition, Plan, item_files
from treeprobe.tasks.running.steps import Output, Step

_FIRST_AUGMENTATION_SEED = 2**32
"""Above any seed that a config can give, so that an augmentation set never retraces another set's draws."""


def _items(title: str, sources: Sequence[Source], avoid: Sequence[Output] = ()) -> list[Step]:
    """A source that is generated draws none of the sentences to ``avoid``."""
    steps = []
    for number, source in enumerate(sources, 1):
        arguments = {key: value for key, value in source if value != Source.model_fields[key].default}
        arguments |= {"exclude": avoid} if source.grammar else {}
        arguments |= {"rules": RULES_VERSION} if source.conllu or source.trees else {}
        part = f", source {number}" * (len(sources) > 1)
        steps.append(Step("items", f"making the {title}{part}", jobs.make_items, arguments))
    return steps


def _add_training(plan: Plan, study: Study, name: str, training: Training, tests: dict[str, list[Output]]) -> None:
    held_out = [file for files in tests.values() for file in files]
    plan.sets["valid", name] = _items(f"validation items of {name}", training.valid, held_out)
    valid = item_files(plan.sets["valid", name])
    plan.sets["train", name] = _items(f"training items of {name}", training.train, held_out + valid)
    train = item_files(plan.sets["train", name])

    nouns = item_files(_items("items that mark nouns", study.nouns)) or train
    work: list[tuple[Callable[..., None], dict[str, Any]]] = [
        (jobs.answer_by_words, {"train": train, "valid": valid}),
        (jobs.answer_by_nearest_noun, {"nouns": nouns}),
    ]
    work += [(jobs.answer_by_language_model, {"model": model}) for model in study.yardsticks]
    for baseline, (function, given) in zip(study.baselines, work):
        for test, items in tests.items():
            kind, title = baseline if baseline in BASELINES else "yardstick", f"scoring {baseline} on {test}"
            plan.answers[Condition(name, baseline), None, test] = Step(kind, title, function, {**given, "items": items})

    plan.add_runs(name, train, valid, training.vectors or study.vectors)


def _add_fine_tuning(plan: Plan, study: Study, held_out: list[Output]) -> None:
    """Each seed has augmentation sets of its own, so that the intervals cover the luck of the draw too."""
    if study.augmentation is None:
        return
    choices, bases = study.augmentation.settings.given(), list(plan.runs)
    for size in study.augmentation.sizes:
        source, drawn = {"grammar": study.augmentation.grammar, "count": size, "exclude": held_out}, {}
        for seed in study.seeds:
            arguments = {**source, "seed": _FIRST_AUGMENTATION_SEED + seed}
            drawn[seed] = Step("items", f"generating {size:,} sentences, seed {seed}", jobs.make_items, arguments)
        for condition, seed in bases:
            plan.add_fine_tuning(condition._replace(size=size), seed, item_files([drawn[seed]]), choices)


def make_plan(study: Study) -> Plan:
    plan = Plan(study)
    for name, test in study.tests.items():
        plan.sets["test", name] = _items(f"test items of {name}", test.items)
    tests = {name: item_files(plan.sets["test", name]) for name in study.tests}
    for name, training in study.training.items():
        _add_training(plan, study, name, training, tests)
    _add_fine_tuning(plan, study, [file for files in tests.values() for file in files])
    plan.add_scoring()
    return plan
