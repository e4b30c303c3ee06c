"""What a study found, as the entries of results.json."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict, cast

import numpy as np

from treeprobe.tasks.coreference.analysis import Change, Comparison, contrasts, match_advantage, measure
from treeprobe.tasks.coreference.evidence import Evidence
from treeprobe.tasks.coreference.jobs import read_scores
from treeprobe.tasks.coreference.materials import STRUCTURES, Item, Names
from treeprobe.tasks.coreference.probing import by_construction, compare, shared_names
from treeprobe.tasks.coreference.rewriting import Edits
from treeprobe.tasks.coreference.scores import Scored
from treeprobe.tasks.coreference.study.corpus_jobs import Size
from treeprobe.tasks.coreference.study.plan import CONTROL, EDITED, Plan
from treeprobe.tasks.running.steps import Outcome

_TRAINING = ("parameters", "train_tokens", "tokens_seen", "perplexity", "cpu_seconds")


class Text(Evidence):
    text: str


class Rewrite(Edits):
    seed: int


class Training(TypedDict):
    arm: str
    seed: int
    parameters: int
    train_tokens: int
    tokens_seen: int
    perplexity: float | None
    cpu_seconds: float


class Results(Comparison):
    candidates: Size | None
    background: Size | None
    rewrites: list[Rewrite]
    corpus: list[Text]
    runs: list[Training]
    differences: list[Change]


def _differences(arms: Mapping[str, Mapping[int, Scored]], items: Sequence[Item], names: Names) -> Iterator[Change]:
    """Edited less control, paired by seed, item and name."""
    if not (seeds := [seed for seed in arms[EDITED] if seed in arms[CONTROL]]):
        return
    shared, male = shared_names([scored for arm in arms.values() for scored in arm.values()], names)
    change = np.stack([arms[EDITED][seed].raw - arms[CONTROL][seed].raw for seed in seeds])[..., shared]
    for construction, chosen in by_construction(items).items():
        advantage = match_advantage(change[:, chosen], male)
        edited = match_advantage(np.stack([arms[EDITED][seed].raw[chosen][..., shared] for seed in seeds]), male)
        yield {
            "construction": construction,
            "seeds": len(seeds),
            "informative": measure(edited[:, :, 0], male)["sign"] > 0,
            "match_advantage": {name: measure(advantage[:, :, place], male) for place, name in enumerate(STRUCTURES)},
            "interaction": measure(contrasts(change[:, chosen], male), male),
        }


def collect(plan: Plan, outcome: Outcome, items: Sequence[Item], names: Names, bound: float) -> Results:
    """The results of whatever finished."""
    done = {step: finished.result for step, finished in outcome.finished.items()}
    arms = {arm: read_scores(steps, outcome) for arm, steps in plan.scores.items()}
    return {
        "candidates": done.get(plan.candidates),
        "background": done.get(plan.background) if plan.background else None,
        "rewrites": [
            cast(Rewrite, {"seed": seed, **done[step]}) for seed, step in plan.rewrites.items() if step in done
        ],
        "corpus": [cast(Text, {"text": title, **done[step]}) for title, step in plan.audits.items() if step in done],
        "runs": [
            cast(Training, {"arm": arm, "seed": seed, **{key: done[step][key] for key in _TRAINING}})
            for (arm, seed), step in plan.models.items()
            if step in done
        ],
        **compare({arm: list(seeds.values()) for arm, seeds in arms.items() if seeds}, items, names, bound=bound),
        "differences": list(_differences(arms, items, names)),
    }
