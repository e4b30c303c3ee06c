import json
import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement, language


@pytest.mark.parametrize(
    ("task", "choice", "message"),
    [
        (agreement, {"balance": "no"}, "balance must be true or false, not 'no'"),
        (agreement, {"balance": 2}, "balance must be true or false, not 2"),
        (agreement, {"hidden_size": 2.5}, "hidden size must be a whole number, not 2.5"),
        (agreement, {"epochs": "3"}, "epochs must be a whole number, not '3'"),
        (agreement, {"epochs": 0}, "epochs must be at least 1, not 0"),
        (agreement, {"flips": 101}, "flips must be from 0 to 100, not 101"),
        (agreement, {"learning_rate": math.nan}, "learning rate must be from 1e-12 to 10, not nan"),
        (agreement, {"encoder_options": "a=1"}, "encoder options must be a dictionary, not 'a=1'"),
        (agreement, {"branching": "up"}, "unknown branching 'up'; choose from right, left"),
        (language, {"shuffle": "false"}, "shuffle must be true or false, not 'false'"),
        (language, {"dropout": "0.1"}, "dropout must be a number, not '0.1'"),
        (language, {"clip": math.inf}, "clip must be finite, not inf"),
        (language, {"optimiser": 1}, "optimiser must be text, not 1"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line(task, choice, message):
    with pytest.raises(InputError) as refusal:
        replace(task.Settings(), **choice)
    assert str(refusal.value).startswith(message)
    assert "\n" not in str(refusal.value)


def test_a_value_that_converts_without_loss_is_stored_as_its_fields_type():
    given = agreement.Settings(seed=np.int64(3), learning_rate=1, check_every=1e4, balance=np.True_, backoff=0)
    plain = agreement.Settings(seed=3, learning_rate=1.0, check_every=10_000, balance=True, backoff=False)
    assert json.dumps(asdict(given)) == json.dumps(asdict(plain))


def test_none_turns_a_switch_off_and_gives_any_other_field_its_default():
    given = agreement.Settings(balance=None, backoff=None, seed=None, epochs=None, encoder_options=None)
    assert given == agreement.Settings(backoff=False)
    assert language.Settings(shuffle=None, clip=None) == language.Settings(shuffle=False)
