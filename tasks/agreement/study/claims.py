"""The paper's claims, each put to a fixed rule."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from treeprobe.models.encoders import PAPER_ENCODERS
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.agreement.study.results import FEWEST_JUDGED, Results
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.results import MEASURE_NAMES
from treeprobe.tasks.classification.study.tables import shown, shown_lead
from treeprobe.tasks.classification.study.uncertainty import Estimate
from treeprobe.tasks.reporting.pages import Entry, Grid

MARGIN = 0.02
"""A smaller gain counts as none. The paper itself reads a gain of 1.7 points as no clear effect."""

MEASURES = {measure: MEASURE_NAMES[measure] for measure in Study.measures}

_LEVELS = (
    "A predicted score is judged by the mean alone, as in the paper: “near 75%” is within 5 points, and chance is "
    "within 10 points of 50%. "
)
RULES = (
    "A predicted gain holds if its 95% interval lies above zero, and fails if it lies below. A prediction of no gain "
    f"holds if the interval lies under {100 * MARGIN:.0f} points, and otherwise fails if it lies above zero. Any other "
    f"result is undecided. {_LEVELS}A claim holds if all of its evidence does, and does not hold if any of it fails. "
    "Accuracy is the paper's measure, but where most verbs have one number, a mere lean towards that answer raises it. "
    f"Only sets of at least {FEWEST_JUDGED} items count, and the intervals are not corrected for how many there are."
)


@dataclass(frozen=True)
class Evidence:
    what: str
    where: str
    figures: dict[str, Estimate | None]
    verdicts: dict[str, str]
    """By measure, as the figures are."""
    show: Callable[[Estimate | None], Entry] = shown


@dataclass(frozen=True)
class Claim:
    text: str
    evidence: list[Evidence]

    def verdict(self, measure: str) -> Entry:
        counts = Counter(each.verdicts[measure] for each in self.evidence)
        verdict = "does not hold" if counts["fails"] else "not established" if counts["undecided"] else "holds"
        return Entry(
            verdict, f"{counts['holds']} for, {counts['fails']} against, {counts['undecided']} undecided", True
        )

    def row(self, training: str) -> dict[str, str]:
        return {"training": training, "claim": self.text, **{f"by_{m}": self.verdict(m).text for m in MEASURES}}


def judge_lead(lead: Estimate | None, expected: bool) -> str:
    if lead is None or lead.low is None or lead.high is None:
        return "undecided"
    if expected:
        return "holds" if lead.low > 0 else "fails" if lead.high < 0 else "undecided"
    return "holds" if lead.high < MARGIN else "fails" if lead.low > 0 else "undecided"


class _Judge:
    def __init__(self, results: Results, training: str):
        self.results, self.training = results, training
        self.constructed: list[tuple[str, str]] = []
        self.natural: list[tuple[str, str]] = []
        for test, group in results.hard_columns():
            generated = results.study.tests[test].constructed
            if results.tests[test].count("all" if generated else "any") >= FEWEST_JUDGED:
                (self.constructed if generated else self.natural).append((test, group))

    def _condition(self, encoder: str, size: int = 0) -> Condition:
        return Condition(self.training, self.results.paper_models[encoder], size)

    def lead(
        self, columns: list[tuple[str, str]], model: str, other: str | None, expected: bool = True
    ) -> Iterator[Evidence]:
        """Of a model over another or, with none, over itself before augmentation."""
        first = self._condition(model, 0 if other else self.results.study.sizes[1])
        second, cause = self._condition(other or model), f"over {other}" if other else "by augmentation"
        what = f"{model} {'gains' if expected else 'gains nothing'} {cause}"
        for column in columns:
            leads = {measure: self.results.estimate(first, *column, measure, second) for measure in MEASURES}
            # Nothing gains over nothing, which is no evidence for the paper.
            skill = self.results.estimate(second, *column, "balanced_accuracy")
            telling = expected or (skill is not None and (skill.low or 0) > 0.5)
            verdicts = {measure: judge_lead(lead if telling else None, expected) for measure, lead in leads.items()}
            yield Evidence(what, self.results.column_name(*column), leads, verdicts, shown_lead)

    def level(self, model: str, size: int, low: float, high: float, group: str = "all") -> Iterator[Evidence]:
        what = f"{model}{' after augmentation' * (size > 0)} scores {100 * low:.0f} to {100 * high:.0f}"
        for test, _ in self.constructed:
            scores = {m: self.results.estimate(self._condition(model, size), test, group, m) for m in MEASURES}
            verdicts = dict.fromkeys(MEASURES, "undecided")
            for measure, score in scores.items():
                if score and score.low is not None and self.results.tests[test].count(group) >= FEWEST_JUDGED:
                    verdicts[measure] = "holds" if low < score.value <= high else "fails"
            yield Evidence(what, self.results.column_name(test, group), scores, verdicts)


def judge_claims(results: Results, training: str) -> list[Claim]:
    """The claims that this study has the encoders and the tests for."""
    if not set(PAPER_ENCODERS) <= results.paper_models.keys():
        return []
    judge, sizes = _Judge(results, training), results.study.sizes[:2]
    natural, constructed = judge.natural, judge.constructed
    claims = {
        "Tree models resist attractors better than the BiLSTM": [
            judge.lead(natural, model, "bilstm") for model in PAPER_ENCODERS[1:]
        ],
        "Constituency generalises to constructed sentences better than dependency": [
            judge.lead(constructed, "constituency", "dependency")
        ],
        "Dependency stays near 75% on constructed sentences, as it cannot tell subject from object": [
            judge.level("dependency", size, *band)
            for size in sizes
            for band in ((0.7, 0.8, "all"), (0.4, 0.6, "object"))
        ],
        "Adding heads to constituency gains nothing": [
            judge.lead(natural + constructed, "head", "constituency", expected=False)
        ],
        "Constituency and head pass 99% on constructed sentences after augmentation": [
            judge.level(model, size, 0.99, 1) for size in sizes[1:] for model in ("constituency", "head")
        ],
        "On natural attractors, augmentation helps bilstm and head but not the others": [
            judge.lead(natural, model, None, model in ("bilstm", "head")) for _ in sizes[1:] for model in PAPER_ENCODERS
        ],
    }
    found = (Claim(text, [each for part in parts for each in part]) for text, parts in claims.items())
    return [claim for claim in found if claim.evidence]


def rules_for(claims: list[Claim]) -> str:
    """Without the rule for levels where the evidence has only leads."""
    levels = any(each.show is not shown_lead for claim in claims for each in claim.evidence)
    return RULES if levels else RULES.replace(_LEVELS, "")


def claim_grids(claims: list[Claim], suffix: str) -> tuple[Grid, Grid]:
    """The verdicts, and their evidence."""
    verdicts: list[list[str | Entry]] = []
    evidence: list[list[str | Entry]] = []
    for number, claim in enumerate(claims, 1):
        verdicts.append([f"{number}. {claim.text}", *map(claim.verdict, MEASURES)])
        for each in claim.evidence:
            evidence.append([str(number), each.what, each.where])
            for measure in MEASURES:
                evidence[-1] += [each.show(each.figures[measure]), each.verdicts[measure]]
    by_measure = [f"By {name.lower()}" for name in MEASURES.values()]
    header = ["Claim", "What it predicts", "Where", *(text for name in MEASURES.values() for text in (name, "Verdict"))]
    caption = "The evidence for each claim, with 95% intervals. A figure with a sign is a gain in percentage points."
    return (
        Grid(f"claims{suffix}", "Whether each claim holds here.", ["Claim", *by_measure], verdicts, 3),
        Grid(f"evidence{suffix}", caption, header, evidence, 3),
    )


def gap_grid(results: Results, training: str, name: str) -> Grid | None:
    """The paper's open question: whether more augmentation lets the BiLSTM catch up."""
    sizes, rows = sorted(results.study.sizes), list[list[str | Entry]]()
    if not {"bilstm", "constituency"} <= results.paper_models.keys():
        return None
    bilstm, tree = (partial(Condition, training, results.paper_models[each]) for each in ("bilstm", "constituency"))
    for column, measure, alike in product(results.hard_columns(), MEASURES, (False, True)):
        leads = (results.estimate(bilstm(size), *column, measure, tree(size if alike else 0)) for size in sizes)
        rival = "augmented alike" if alike else "not augmented"
        rows.append([results.column_name(*column), MEASURES[measure], rival, *map(shown_lead, leads)])
    caption = (
        "How far bilstm leads constituency, in percentage points with 95% intervals. Each column gives the number of "
        "generated sentences with which bilstm was augmented."
    )
    return Grid(name, caption, ["Test", "Measure", "constituency is", *(f"{size:,}" for size in sizes)], rows, 3)
