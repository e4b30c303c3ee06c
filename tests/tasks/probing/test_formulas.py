import random

import numpy as np
import pytest

from treeprobe.tasks.probing.formulas import FormulaError, parse_formula

VALUES = {(1, "a"): 1.0, (2, "a"): 2.0, (None, "a"): 3.0, (1, "no-gap"): 1.0009, (2, "no-gap"): 2.002}


def holds(text):
    (answer,) = parse_formula(text).holds(lambda at: np.array([VALUES[at.region, at.condition]]))
    return answer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(1;%a%) < (2;%a%)", True),
        ("(1;%a%)+(2;%a%)<(*;%a%)", False),
        ("(1;%a%) = (1;%no-gap%)", True),
        ("(2;%a%) = (2;%no-gap%)", False),
        ("(*;%a%) - (2;%a%) - (1;%a%) = 0", True),
        ("(*;%a%) - [(2;%a%) - (1;%a%)] = 2", True),
        ("((*;%a%) - ((2;%a%) - ( 1 ; %a% ))) > -2.5", True),
        ("(1;%a%) + .1 + .2 > (1;%a%) + .3", False),
        ("(1;%a%) > 0 | (1;%a%) > 5 & (1;%a%) > 5", False),
        ("(1;%a%) > 0 | [(1;%a%) > 5 & (1;%a%) > 5]", True),
        ("+".join(["(1;%a%)"] * 3000) + "=3000", True),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_formula_is_read_by_its_rules_of_precedence(text, expected):
    assert holds(text) == expected


def test_random_sums_equal_plain_arithmetic():
    chance = random.Random(0)

    def made(depth):
        if not depth:
            number = chance.choice([1, 2])
            return f"({number};%a%)", number
        (left, first), (right, second), sign = made(depth - 1), made(chance.randrange(depth)), chance.choice([1, -1])
        return f"{left} {'+' if sign > 0 else '-'} [{right}]", first + sign * second

    for text, value in (made(4) for _ in range(50)):
        assert holds(f"{text} = {value}")
        assert not holds(f"{text} > {value}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "ends where a number or a region"),
        ("(1;%a%) + (2;%a%)", "compares nothing"),
        ("1 < 2", "names no region"),
        ("[(1;%a%) < 2)", r"'\)' at character 13, where an operator or '\]'"),
        ("(1;%a%) <= 2", "'=' at character 10"),
        ("(1;%a%) < 2 < 3", "'<' at character 13, which needs a number"),
        ("(1;%a%) & (2;%a%) > 1", "needs a comparison on each side"),
        ("(1;a) < 2", "';' at character 3"),
        ("__import__('os').getcwd()", "'_' at character 1"),
        ("[" * 5000, "nested over 50 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_formula_gets_its_cause(text, cause):
    with pytest.raises(FormulaError, match=cause):
        parse_formula(text)
