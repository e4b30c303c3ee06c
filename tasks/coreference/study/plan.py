"""A config as steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.jobs import MODEL, Source, score_step, train_step, vocabulary_of
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpora import CorpusSteps, TextSteps, TreeSteps
from treeprobe.tasks.language.runs import Run
from treeprobe.tasks.language.settings import Settings
from treeprobe.tasks.running.steps import Step

BASE, CONTROL, EDITED, SHAM = "base", "control", "edited", "sham"

Group = tuple[str, str]
"""An architecture and an arm."""


@dataclass
class Plan:
    architectures: list[str]
    candidates: Step
    audits: dict[str, Step]
    """The corpus as it was, and after rewrites."""
    background: Step | None = None
    rewrites: dict[tuple[str, int], Step] = field(default_factory=dict)
    """By arm and seed."""
    models: dict[tuple[Group, int], Step] = field(default_factory=dict)
    """By group and seed, as the scores are."""
    scores: dict[Group, dict[int, Step]] = field(default_factory=dict)

    def title(self, architecture: str, arm: str) -> str:
        return f"{architecture.upper()}, {arm}" if len(self.architectures) > 1 else arm

    def steps(self) -> list[Step]:
        """Seed by seed, so that an interrupted study has whole comparisons."""
        scores = [(seed, step) for group in self.scores.values() for seed, step in group.items()]
        return [*self.audits.values(), *(step for _, step in sorted(scores, key=lambda each: each[0]))]


def _from_scratch(study: Study, corpus: CorpusSteps, names: Path) -> dict[str, dict[str, Any]]:
    """Each architecture's options for a model of the whole corpus."""
    vocabulary: Source | None = study.corpus.vocabulary
    if not (vocabulary or study.continuation):
        # With a numbering of its own, each arm would start its words from other weights, whatever the seed.
        options = study.options(study.training)
        options.pop("control", None)  # which changes no word, and is for an RNNG alone
        options |= corpus.inputs(corpus.original.whole) | {"text": study.corpus.text}
        vocabulary = vocabulary_of(names=names, valid=corpus.valid, **options)
    return {
        architecture or Settings.architecture: {
            **study.train_options(study.training, architecture), "valid": corpus.valid, "vocabulary": vocabulary
        }
        for architecture in study.training.architectures()
    }  # fmt: skip


def make_plan(study: Study, bases: Mapping[str, Run]) -> Plan:
    """``bases`` are the runs that the config names, by architecture."""
    stacks = [base.settings.stack_size for base in bases.values()] or [study.training.stack_size or Settings.stack_size]
    corpus, more = TreeSteps(study, min(stacks)) if study.corpus.trees else TextSteps(study), study.continuation
    items, names = study.items or materials.ITEMS, study.names or materials.NAMES
    options, original = _from_scratch(study, corpus, names), corpus.original
    plan = Plan(list(bases or options), original.step, dict(original.audits))

    def add(group: Group, seed: int, files: list[Source], chosen: dict[str, Any], given: Path | None = None) -> Source:
        """Score the ``given`` model, or else a new one."""
        title = f"{plan.title(*group)}, seed {seed}"
        model: Source | None = given
        if model is None:
            plan.models[group, seed] = train_step(title, names=names, **corpus.inputs(files), **chosen)
            model = plan.models[group, seed] / MODEL
        plan.scores.setdefault(group, {})[seed] = score_step(title, model, items, names, study.beam)
        return model

    others: list[Source] = []
    if more:
        background = corpus.background(more.background)
        plan.background, others = background.step, [background.sentences] if more.background else []
        for each in plan.architectures:
            base = add((each, BASE), 0, original.whole, options.get(each, {}), bases[each].folder if bases else None)
            options[each] = {**study.train_options(more.training), "init": base, "valid": background.valid}

    for seed in study.seeds:
        versions = {CONTROL: original}
        for arm in [EDITED, *[SHAM] * study.rewrite.sham]:
            versions[arm] = corpus.rewritten(seed, arm == SHAM)
            plan.rewrites[arm, seed] = versions[arm].step
            plan.audits |= versions[arm].audits
        for each in plan.architectures:
            for arm, version in versions.items():
                files = [*others, *[version.candidates] * more.repeats] if more else version.whole
                add((each, arm), seed, files, {**options[each], "seed": seed})
    plan.scores = dict(sorted(plan.scores.items(), key=lambda entry: plan.architectures.index(entry[0][0])))
    return plan
