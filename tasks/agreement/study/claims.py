"""The paper's claims, each put to a fixed rule."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from treeprobe.tasks.agreement.study.plan import Condition
from treeprobe.tasks.agreement.study.published import ENCODERS
from treeprobe.tasks.agreement.study.results import MEASURES, Results, column_name
from treeprobe.tasks.agreement.study.tables import shown, shown_lead
from treeprobe.tasks.agreement.study.uncertainty import Estimate
from treeprobe.tasks.studies.pages import Cell, Grid

MARGIN = 0.02
"""A smaller gain counts as none. The paper itself reads a gain of 1.7 points as no clear effect."""

FEWEST = 100
RULES = (
    "A lead holds if its 95% interval lies above zero, and fails if it lies below. No gain holds if the interval lies "
    f"under {100 * MARGIN:.0f} points, and otherwise fails if it lies above zero. A level is judged by the mean, as in "
    "the paper: near 75% is within 5 points, and chance within 10 points of 50%. A claim holds if all of its evidence "
    "does, and does not hold if any fails. Verdicts go by accuracy, the paper's measure, on sets of at least "
    f"{FEWEST} items; the intervals are not corrected for their number."
)


@dataclass(frozen=True)
class Evidence:
    what: str
    where: str
    figures: list[Cell]
    verdict: str


@dataclass(frozen=True)
class Claim:
    text: str
    evidence: list[Evidence]

    @property
    def verdict(self) -> str:
        verdicts = {each.verdict for each in self.evidence}
        return "does not hold" if "fails" in verdicts else "holds" if verdicts == {"holds"} else "not established"

    @property
    def tally(self) -> str:
        counts = Counter(each.verdict for each in self.evidence)
        return f"{counts['holds']} for, {counts['fails']} against, {counts['undecided']} undecided"


def judge_lead(lead: Estimate | None, expected: bool) -> str:
    if lead is None or lead.low is None or lead.high is None:
        return "undecided"
    if expected:
        return "holds" if lead.low > 0 else "fails" if lead.high < 0 else "undecided"
    return "holds" if lead.high < MARGIN else "fails" if lead.low > 0 else "undecided"


class _Judge:
    def __init__(self, results: Results, training: str):
        self.results, self.training = results, training
        columns = list(results.hard_columns(FEWEST))
        self.constructed = [column for column in columns if results.study.tests[column[0]].constructed]
        self.natural = [column for column in columns if column not in self.constructed]

    def lead(
        self, columns: list[tuple[str, str]], model: str, other: str | None, expected: bool = True
    ) -> Iterator[Evidence]:
        """Of a model over another or, with none, over itself before augmentation."""
        first = Condition(self.training, model, 0 if other else self.results.study.sizes[1])
        second, what = Condition(self.training, other or model), f"over {other}" if other else "gain from augmentation"
        for column in columns:
            leads = [self.results.estimate(first, *column, measure, second) for measure in MEASURES]
            verdict = judge_lead(leads[0], expected)
            yield Evidence(f"{model} {what}", column_name(*column), list(map(shown_lead, leads)), verdict)

    def level(self, model: str, size: int, low: float, high: float, group: str = "all") -> Iterator[Evidence]:
        for test, _ in self.constructed:
            if self.results.tests[test].count(group):
                scores = [
                    self.results.estimate(Condition(self.training, model, size), test, group, m) for m in MEASURES
                ]
                verdict = "undecided" if not scores[0] else "holds" if low < scores[0].value <= high else "fails"
                what = model + " after augmentation" * (size > 0)
                yield Evidence(what, column_name(test, group), list(map(shown, scores)), verdict)


def judge_claims(results: Results, training: str) -> list[Claim]:
    """The claims that this study has the encoders and the tests for."""
    if not set(ENCODERS) <= results.study.models().keys():
        return []
    judge, sizes = _Judge(results, training), results.study.sizes[:2]
    natural, constructed = judge.natural, judge.constructed
    claims = {
        "Tree models resist attractors better than the BiLSTM": [
            judge.lead(natural, model, "bilstm") for model in ENCODERS[1:]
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
            judge.lead(natural, model, None, model in ("bilstm", "head")) for _ in sizes[1:] for model in ENCODERS
        ],
    }
    found = (Claim(text, [each for part in parts for each in part]) for text, parts in claims.items())
    return [claim for claim in found if claim.evidence]


def claim_grids(claims: list[Claim], suffix: str) -> Iterator[Grid]:
    verdicts: list[list[str | Cell]] = [
        [f"{number}. {claim.text}", Cell(claim.verdict, claim.tally, strong=True)]
        for number, claim in enumerate(claims, 1)
    ]
    yield Grid(f"claims{suffix}", "Whether each claim holds here.", ["Claim", "Verdict"], verdicts, text_columns=2)
    rows: list[list[str | Cell]] = [
        [str(number), each.what, each.where, each.verdict, *each.figures]
        for number, claim in enumerate(claims, 1)
        for each in claim.evidence
    ]
    header = ["Claim", "What", "Where", "Verdict", *MEASURES.values()]
    yield Grid(f"evidence{suffix}", "The evidence: leads in points, and levels in percent.", header, rows, 4)


def gap_grid(results: Results, training: str, name: str) -> Grid | None:
    """The paper's open question: whether more augmentation lets the BiLSTM catch up."""
    sizes = sorted(results.study.sizes)
    if not {"bilstm", "constituency"} <= results.study.models().keys():
        return None
    rows: list[list[str | Cell]] = []
    for column in results.hard_columns(FEWEST):
        for measure, label in MEASURES.items():
            for rival, alike in (("not augmented", False), ("augmented alike", True)):
                leads = (
                    results.estimate(
                        Condition(training, "bilstm", size), *column, measure,
                        Condition(training, "constituency", size * alike),
                    )
                    for size in sizes
                )  # fmt: skip
                rows.append([column_name(*column), label, rival, *map(shown_lead, leads)])
    caption = "The lead of bilstm over constituency (points), by the number of sentences that bilstm was fine-tuned on."
    return Grid(name, caption, ["Test", "Measure", "constituency is", *(f"{size:,}" for size in sizes)], rows, 3)
