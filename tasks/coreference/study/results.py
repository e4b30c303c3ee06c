"""What a study found, as the entries of results.json."""

from collections.abc import Sequence
from typing import TypedDict, cast

from treeprobe.tasks.coreference.analysis import Change, Comparison
from treeprobe.tasks.coreference.changes import changes
from treeprobe.tasks.coreference.evidence import Evidence
from treeprobe.tasks.coreference.jobs import read_scores
from treeprobe.tasks.coreference.materials import Item, Names
from treeprobe.tasks.coreference.probing import compare
from treeprobe.tasks.coreference.rewriting import Edits
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpus_jobs import Size
from treeprobe.tasks.coreference.study.plan import CONTROL, EDITED, SHAM, Plan
from treeprobe.tasks.running.steps import Outcome

_TRAINING = ("parameters", "train_tokens", "tokens_seen", "perplexity", "cpu_seconds")


class Text(Evidence):
    text: str


class Rewrite(Edits):
    arm: str
    seed: int


class Training(TypedDict):
    architecture: str
    arm: str
    seed: int
    parameters: int
    train_tokens: int
    tokens_seen: int
    perplexity: float | None
    cpu_seconds: float


class Results(Comparison):
    beam: int | None
    """That of the search, if any model is an RNNG."""
    candidates: Size | None
    background: Size | None
    rewrites: list[Rewrite]
    corpus: list[Text]
    runs: list[Training]
    differences: list[Change]


def collect(plan: Plan, outcome: Outcome, items: Sequence[Item], names: Names, study: Study) -> Results:
    """The results of whatever finished."""
    done = {step: finished.result for step, finished in outcome.finished.items()}
    arms = {plan.title(*group): read_scores(steps, outcome) for group, steps in plan.scores.items()}
    compared = [(EDITED, CONTROL), *[(SHAM, CONTROL), (EDITED, SHAM)] * study.rewrite.sham]
    pairs = [(plan.title(each, arm), plan.title(each, less)) for each in plan.architectures for arm, less in compared]
    return {
        "beam": study.beam if "rnng" in plan.architectures else None,
        "candidates": done.get(plan.candidates),
        "background": done.get(plan.background) if plan.background else None,
        "rewrites": [
            cast(Rewrite, {"arm": arm, "seed": seed, **done[step]})
            for (arm, seed), step in plan.rewrites.items()
            if step in done
        ],
        "corpus": [cast(Text, {"text": title, **done[step]}) for title, step in plan.audits.items() if step in done],
        "runs": [
            cast(
                Training,
                {"architecture": kind, "arm": arm, "seed": seed, **{key: done[step][key] for key in _TRAINING}},
            )
            for ((kind, arm), seed), step in plan.models.items()
            if step in done
        ],
        **compare({arm: list(seeds.values()) for arm, seeds in arms.items() if seeds}, items, names, bound=study.bound),
        "differences": list(changes(arms, pairs, items, names)),
    }
