"""From a config to its steps."""

from pathlib import Path

import numpy as np

from treeprobe.models.encoders import find_encoder
from treeprobe.tasks.classification.baselines import BAG_OF_WORDS, Bags, bag_of_words
from treeprobe.tasks.classification.study.jobs import save_answers
from treeprobe.tasks.classification.study.plan import Condition, Plan, item_files
from treeprobe.tasks.labels.classes import find_classes
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.labels.study.config import Study
from treeprobe.tasks.labels.study.sets import make_set, read_sets
from treeprobe.tasks.running.steps import Job, Output, Step


def _answer_by_words(job: Job, train: list[Path], valid: list[Path], items: list[Path]) -> dict[str, list[str]]:
    entries = read_sets(train)
    numbers = {name: number for number, name in enumerate(find_classes(entries, node_labels=False))}

    def words(entry: Entry) -> list[str]:
        return [word.lower() for word in entry.sentence.words]

    def bags(entries: list[Entry]) -> Bags:
        known = [entry for entry in entries if entry.label in numbers]
        return list(map(words, known)), [numbers[entry.label] for entry in known]

    scores = bag_of_words(bags(entries), bags(read_sets(valid)), map(words, read_sets(items)))
    save_answers(job, scores if scores.ndim > 1 else np.stack([np.zeros_like(scores), scores], 1))
    return {"classes": list(numbers)}


def make_plan(study: Study) -> Plan:
    plan = Plan(study)
    recipes = (candidate.settings for model in study.encoders for candidate in study.candidates(model))
    graphs = {graph for each in recipes if each.control == "none" for graph in find_encoder(each.encoder).graphs}
    shared = {"reading": study.reading, "graphs": sorted(graphs), "parser": study.parser}

    def add_set(role: str, name: str, files: list[Path]) -> list[Output]:
        sources = ({"source": file, "name": file.name, **shared} for file in files)
        plan.sets[role, name] = [Step("sentences", f"reading {each['name']}", make_set, each) for each in sources]
        return item_files(plan.sets[role, name])

    tests = {name: add_set("test", name, test.items) for name, test in study.tests.items()}
    for name, training in study.training.items():
        valid, train = add_set("valid", name, training.valid), add_set("train", name, training.train)
        for test, items in tests.items():
            title, arguments = f"scoring {BAG_OF_WORDS} on {test}", {"train": train, "valid": valid, "items": items}
            plan.answers[Condition(name, BAG_OF_WORDS), None, test] = Step(
                BAG_OF_WORDS, title, _answer_by_words, arguments
            )
        plan.add_runs(name, train, valid, training.vectors or study.vectors)
    plan.add_scoring()
    return plan
