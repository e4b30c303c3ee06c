"""A model's surprisals on test suites, and its accuracy by suite, by circuit and as the SG score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from treeprobe.models.language.scoring import LanguageModel, Reporter, UnscorableText, to_bits
from treeprobe.tasks.probing.formulas import Reference
from treeprobe.tasks.probing.inference import ALPHA, Flags, Floats
from treeprobe.tasks.probing.suites import Suite
from treeprobe.tasks.reporting.results import frame

if TYPE_CHECKING:
    from pandas import DataFrame

_CIRCUITS = {
    "agreement": "number_orc number_prep number_src",
    "licensing": "npi_orc_any npi_orc_ever npi_src_any npi_src_ever reflexive_orc_fem reflexive_orc_masc "
    "reflexive_prep_fem reflexive_prep_masc reflexive_src_fem reflexive_src_masc",
    "garden-path effects": "mvrr mvrr_mod npz_ambig npz_ambig_mod npz_obj npz_obj_mod",
    "gross syntactic expectation": "subordination subordination_orc-orc subordination_pp-pp subordination_src-src",
    "center embedding": "center_embed center_embed_mod",
    "long-distance dependencies": "cleft cleft_modifier fgd_hierarchy fgd_object fgd_pp fgd_subject",
}
SG_SUITES = {suite: circuit for circuit, suites in _CIRCUITS.items() for suite in suites.split()}
"""The circuit of each of the 31 suites whose mean accuracy is the SG score of Hu et al. (2020)."""


class Accuracy(TypedDict):
    accuracy: float
    low: float
    high: float
    """The 95% interval."""


class Outcome(Accuracy):
    formula: str
    correct: list[bool]


class SuiteResult(Outcome):
    """Its own figures are those of the suite's first prediction."""

    suite: str
    circuit: str | None
    items: int
    items_with_unknown_words: int
    predictions: list[Outcome]


class MeanAccuracy(Accuracy):
    suites: int


class Summary(TypedDict):
    sg_score: MeanAccuracy | None
    """None unless all 31 of its suites were scored."""
    circuits: dict[str, MeanAccuracy]


@dataclass(frozen=True)
class ScoredSuite:
    suite: Suite
    surprisals: Mapping[tuple[int | str, str], Floats]
    """By item and condition: the surprisal of each of the sentence's regions, in bits."""
    unknown_words: Mapping[tuple[int | str, str], Sequence[str]]
    """For the sentences that have any: the words that the model scores as <unk>."""

    def values(self, reference: Reference) -> Floats:
        """Each item's surprisal in a region and condition, or NaN if it has no such region."""

        def value(number: int | str) -> float:
            surprisals = self.surprisals[number, reference.condition]
            if reference.region is None:
                return float(surprisals.sum())
            by_region = dict(zip(self.suite.items[number][reference.condition], surprisals))
            return float(by_region.get(reference.region, np.nan))

        return np.array([value(number) for number in self.suite.items])

    def to_frame(self) -> "DataFrame":
        """A row for each region of each sentence, with its surprisal."""
        return frame(self.regions())

    def regions(self) -> Iterator[dict[str, object]]:
        suite = self.suite
        for number, condition, regions in suite.sentences():
            for (region, text), bits in zip(regions.items(), self.surprisals[number, condition].round(6).tolist()):
                place = {"suite": suite.name, "item": number, "condition": condition, "region": region}
                yield {**place, "region_name": suite.region_names.get(region, ""), "content": text, "surprisal": bits}

    def __repr__(self) -> str:
        return f"ScoredSuite({self.suite.name!r}, {len(self.suite.items):,} items)"

    def result(self) -> SuiteResult:
        outcomes = [_outcome(formula.text, formula.holds(self.values)) for formula in self.suite.predictions]
        return {
            "suite": self.suite.name,
            "circuit": self.suite.circuit or SG_SUITES.get(self.suite.name),
            "items": len(self.suite.items),
            "items_with_unknown_words": len({number for number, _ in self.unknown_words}),
            **outcomes[0],
            "predictions": outcomes,
        }


def _outcome(formula: str, correct: Flags) -> Outcome:
    low, high = proportion_confint(correct.sum(), len(correct), ALPHA, "wilson")
    accuracy = float(correct.mean())
    low, high = min(float(low), accuracy), max(float(high), accuracy)  # rounding can leave 0 or 1 just outside
    return Outcome(accuracy=accuracy, low=low, high=high, formula=formula, correct=correct.tolist())


def score_suites(
    model: LanguageModel, suites: Sequence[Suite], corrected: bool = False, report: Reporter = lambda *_: None
) -> list[ScoredSuite]:
    """Score every region. The suites are read together, since they share many beginnings."""
    sentences = [(suite, *sentence) for suite in suites for sentence in suite.sentences()]
    try:
        scores = iter(model.score_regions([list(regions.values()) for *_, regions in sentences], corrected, report))
    except UnscorableText as error:
        suite, number, condition, _ = sentences[error.index]
        raise suite.error(str(error), number, condition) from None
    found = []
    for suite in suites:
        texts = {(number, condition): " ".join(regions.values()) for number, condition, regions in suite.sentences()}
        unknown = {key: words for key, text in texts.items() if (words := model.unknown_words(text))}
        found.append(ScoredSuite(suite, dict(zip(texts, map(to_bits, islice(scores, len(texts))))), unknown))
    return found


def mean_accuracy(results: Sequence[Accuracy]) -> MeanAccuracy:
    """Each suite counts alike. The interval adds the suites' own margins in squares, as for independent samples."""
    accuracy, low, high = np.array([(each["accuracy"], each["low"], each["high"]) for each in results]).T
    mean, (below, above) = accuracy.mean(), np.linalg.norm([accuracy - low, high - accuracy], axis=1) / len(results)
    return MeanAccuracy(accuracy=float(mean), low=float(mean - below), high=float(mean + above), suites=len(results))


def summarise_suites(results: Sequence[SuiteResult]) -> Summary:
    """One model's SG score, and its accuracy by circuit."""
    counted = [each for each in results if each["suite"] in SG_SUITES]
    circuits = sorted({each["circuit"] for each in results if each["circuit"]})
    return Summary(
        sg_score=mean_accuracy(counted) if len(counted) == len(SG_SUITES) else None,
        circuits={name: mean_accuracy([each for each in results if each["circuit"] == name]) for name in circuits},
    )
