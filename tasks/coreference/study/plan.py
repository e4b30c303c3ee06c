"""A config as steps."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treeprobe.graphs.text.parser_models import find_models
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.jobs import MODEL, Source, score_step, train_step, vocabulary_of
from treeprobe.tasks.coreference.study import corpus_jobs as jobs
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpus_jobs import CANDIDATES, HELD_OUT, SENTENCES, TEXT
from treeprobe.tasks.running.steps import Output, Step

BASE, CONTROL, EDITED = "base", "control", "edited"


@dataclass
class Plan:
    candidates: Step
    audits: dict[str, Step]
    """The corpus as it was, and after each rewrite."""
    background: Step | None = None
    rewrites: dict[int, Step] = field(default_factory=dict)
    models: dict[tuple[str, int], Step] = field(default_factory=dict)
    """By arm and seed, as the scores are."""
    scores: dict[str, dict[int, Step]] = field(default_factory=lambda: {BASE: {}, CONTROL: {}, EDITED: {}})

    def steps(self) -> list[Step]:
        return [*(step for arm in self.scores.values() for step in arm.values()), *self.audits.values()]


class _Corpus:
    """Makes the steps that concern the text."""

    def __init__(self, study: Study):
        corpus, self.rewrite = study.corpus, study.rewrite
        search = {"names": study.names or materials.NAMES, "pronouns": sorted(self.rewrite.pronouns)}
        self.reading = {**search, **corpus.reading(), "hold_out": 0 if corpus.valid else corpus.hold_out}
        self.judging = {**search, "command": self.rewrite.command}
        self.parsing: dict[str, Any] = {
            **self.rewrite.model_dump(include={"shards", "max_words"}),
            "parser": self.rewrite.parser and str(self.rewrite.parser),
            "digests": find_models(self.rewrite.parser).digests(),
        }

    def gather(self, title: str, text: Source) -> Step:
        return Step("candidates", f"finding the candidates of {title}", jobs.gather, {"text": text, **self.reading})

    def parse(self, title: str, found: Step, known: list[Output]) -> list[Output]:
        parts = []
        for shard in range(self.rewrite.shards):
            arguments = {"candidates": found / CANDIDATES, "shard": shard, "known": known[shard : shard + 1]}
            parts.append(Step("trees", f"parsing {title}, part {shard + 1}", jobs.parse, arguments | self.parsing))
        return [part / CANDIDATES for part in parts]

    def audit_again(self, title: str, before: list[Output], after: list[Output]) -> Step:
        return Step(
            "second audit", f"auditing {title}", jobs.audit_again, {"before": before, "after": after, **self.judging}
        )


def make_plan(study: Study) -> Plan:
    text, corpus, more = study.corpus.text, _Corpus(study), study.continuation
    items, names = study.items or materials.ITEMS, study.names or materials.NAMES
    found = corpus.gather("the corpus", text)
    parsed = corpus.parse("the corpus", found, [])
    plan = Plan(
        found, {"original": Step("audit", "auditing the corpus", jobs.audit, {"parsed": parsed, **corpus.judging})}
    )

    valid: list[Source] = [study.corpus.valid] if study.corpus.valid else []
    options: dict[str, Any] = {**study.options(study.training), "valid": valid, "vocabulary": study.corpus.vocabulary}
    others: list[Source] = []
    if more:
        base: Path | Output | None = more.base
        if base is None:
            plan.models[BASE, 0] = train_step("the base", [text], names, **options)
            base = plan.models[BASE, 0] / MODEL
        plan.scores[BASE][0] = score_step("the base", base, items, names)
        arguments = {"text": text, **corpus.reading, "share": more.background}
        plan.background = Step("background", "sampling the other sentences", jobs.sample, arguments)
        options = {**study.options(more.training), "init": base, "valid": valid or [plan.background / HELD_OUT]}
        others = [plan.background / SENTENCES] if more.background else []
    elif not study.corpus.vocabulary:
        # With a numbering of its own, each arm would start its words from other weights, whatever the seed.
        options["vocabulary"] = vocabulary_of(text, names, valid=valid, **study.options(study.training))

    for seed in study.seeds:
        title, arguments = f"rewritten, seed {seed}", {"text": text, "parsed": parsed, **corpus.judging, "seed": seed}
        plan.rewrites[seed] = rewritten = Step("rewrite", f"rewriting, seed {seed}", jobs.substitute, arguments)
        again = corpus.gather(title, rewritten / TEXT)
        plan.audits[title] = corpus.audit_again(title, parsed, [again / CANDIDATES])
        if seed == study.seeds[0]:
            title += ", parsed anew"
            plan.audits[title] = corpus.audit_again(title, parsed, corpus.parse(title, again, parsed))
        arms: dict[str, tuple[Source, Step]] = {CONTROL: (text, found), EDITED: (rewritten / TEXT, again)}
        for arm, (whole, candidates) in arms.items():
            texts = [*others, *[candidates / SENTENCES] * more.repeats] if more else [whole]
            plan.models[arm, seed] = model = train_step(f"{arm}, seed {seed}", texts, names, seed=seed, **options)
            plan.scores[arm][seed] = score_step(f"{arm}, seed {seed}", model / MODEL, items, names)
    return plan
