import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError
from treeprobe.tasks.probing.expressions import parse_contrast, parse_contrasts

CONDITIONS = ["a", "b", "c", "a-b", "no-gap", "with gap", "1", "1a", "caf\u00e9"]


@pytest.mark.parametrize(
    ("expression", "weights"),
    [
        ("(a - b) - (c - b)", {"a": 1, "c": -1}),
        ("a/2 + .5*b - c", {"a": 0.5, "b": 0.5, "c": -1}),
        ("-(a+c) \u00d7 2 \u2212 -4*b", {"a": -2, "b": 4, "c": -2}),
        ("no-gap-with  gap", {"no-gap": 1, "with gap": -1}),
        ("`a-b` - 'a'", {"a-b": 1, "a": -1}),
        ("(1 - 1a) * 1.5", {"1": 1.5, "1a": -1.5}),
        ("cafe\u0301-a", {"caf\u00e9": 1, "a": -1}),
    ],
)
def test_weights(expression, weights):
    contrast = parse_contrast(f" x = {expression}", CONDITIONS)
    assert (contrast.name, contrast.weights) == ("x", weights)


def _compound(inner):
    return st.one_of(
        st.tuples(inner, st.sampled_from([" + ", " - "]), inner).map("".join),
        *(inner.map(form.format) for form in ("({})", "-{}", "3 * {}", "{} / 4", "({}) * (5 - 3)")),
    )


@given(st.recursive(st.sampled_from("abc"), _compound, max_leaves=8))
def test_precedence_is_pythons(expression):
    expression += " - d"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        weights = parse_contrast(f"x={expression}", list("abcd")).weights
    for name in "abcd":
        assert weights.get(name, 0) == pytest.approx(eval(expression, {each: each == name for each in "abcd"}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a - b", "is not NAME=EXPRESSION"), ("x=", "is not NAME=EXPRESSION"),
        ("x=a - nogap", "character 5 of 'a - nogap': unknown condition 'nogap' (did you mean 'no-gap'?)"),
        ("x=(a - b", "character 7 of '(a - b': the expression ends where an operator or a closing bracket"),
        ("x=a - b)", "found ')' where an operator should be"), ("x=a b", "found 'b' where an operator"),
        ("x=a -", "ends where a condition or a number"), ("x=a * b", "only by a number"),
        ("x=2 / a", "only by a number"), ("x=a / (2 - 2)", "divides by zero"), ("x=a > b", "'>' is no operator"),
        ("x=a ** 2", "found '*'"), ("x=a - b - 2", "adds a plain number"), ("x=a - a", "always zero"),
        ("x=a-b", "is one condition, and also arithmetic"), ("x=__import__('os')", "unknown condition '__import__'"),
        ("x=" + "(" * 5000, "nested over 50 deep"), ("x=(a - b) * " + "9" * 400, "too large"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_a_bad_formula_gets_its_place_and_cause(text, cause):
    with pytest.raises(InputError, match=r"^items\.csv: ") as error:
        parse_contrast(text, CONDITIONS, "items.csv")
    assert cause in str(error.value)


def test_a_forgotten_bracket_is_warned_of_and_a_name_used_twice_is_refused():
    with pytest.warns(UserWarning, match="sum to -2"):
        parse_contrast("x=a - b - c - 1a", CONDITIONS)
    with pytest.raises(InputError, match="a name of its own"):
        parse_contrasts(["x=a - b", "x=a - c"], CONDITIONS)
