import pytest

from treeprobe.tasks.agreement.study.claims import Claim, Evidence, judge_lead
from treeprobe.tasks.classification.study.uncertainty import Estimate


@pytest.mark.parametrize(
    ("low", "high", "as_a_lead", "as_no_gain"),
    [
        (0.01, 0.05, "holds", "fails"),
        (0.001, 0.01, "holds", "holds"),
        (-0.01, 0.01, "undecided", "holds"),
        (-0.01, 0.05, "undecided", "undecided"),
        (-0.05, -0.01, "fails", "holds"),
        (None, None, "undecided", "undecided"),
    ],
)
def test_a_wide_interval_decides_nothing(low, high, as_a_lead, as_no_gain):
    assert [judge_lead(Estimate(0, low, high), expected) for expected in (True, False)] == [as_a_lead, as_no_gain]


@pytest.mark.parametrize(
    ("second", "verdict"), [("holds", "holds"), ("undecided", "not established"), ("fails", "does not hold")]
)
def test_a_claim_needs_all_of_its_evidence(second, verdict):
    assert Claim("", [Evidence("", "", {}, {"m": each}) for each in ("holds", second)]).verdict("m").text == verdict
