from dataclasses import replace

import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks.agreement.settings import PRESETS, Settings
from treeprobe.tasks.agreement.task import AGREEMENT

OPTIONS = PRESETS["best"]["encoder_options"]


def test_the_best_preset_stays_as_released_since_stored_cells_know_it_by_name():
    assert AGREEMENT.choose_settings("best") == Settings(
        encoder="combined", encoder_options={"sequence": True, "dropout": 0.3}, hide_punctuation=True, flips=8,
        generated=4000, word_dropout=0.2, noun_swaps=0.3, balance=True, averaging=0.998, epochs=8, patience=2,
    )  # fmt: skip


def test_an_option_joins_the_presets_own():
    assert AGREEMENT.choose_settings("best", encoder_options={"dropout": 0.9}).encoder_options == {
        **OPTIONS,
        "dropout": 0.9,
    }
    assert AGREEMENT.choose_settings("best", encoder="combined").encoder_options == OPTIONS != {}


def test_another_encoder_keeps_the_presets_recipe_but_not_its_options():
    settings = AGREEMENT.choose_settings("best", encoder="head")
    assert settings == Settings(**{**PRESETS["best"], "encoder": "head", "encoder_options": {}})


def test_changing_a_runs_options_does_not_change_the_preset():
    AGREEMENT.choose_settings("best").encoder_options["sequence"] = "changed"
    assert AGREEMENT.choose_settings("best").encoder_options["sequence"] is True


def test_fine_tuning_with_a_preset_keeps_the_runs_model():
    tuned = AGREEMENT.choose_settings("best", Settings(encoder="head"))
    assert (tuned.encoder, tuned.encoder_options, tuned.hide_punctuation) == ("head", {}, False)
    assert tuned.noun_swaps == PRESETS["best"]["noun_swaps"]
    with pytest.raises(InputError, match="has encoder head, not combined"):
        AGREEMENT.choose_settings("best", Settings(encoder="head"), encoder="combined")


def test_the_presets_that_build_on_best_differ_from_it_as_the_manual_says():
    best = AGREEMENT.choose_settings("best")
    assert AGREEMENT.choose_settings("best-endings") == replace(
        best, ending_weight=2, encoder_options={"sequence": True, "dropout": 0.3, "layers": 2},
        hidden_size=50, generated=2000, epochs=5,
    )  # fmt: skip
    assert AGREEMENT.choose_settings("best-contextual") == replace(
        best, contextual="FacebookAI/roberta-base", layer=4, contextual_dtype="bfloat16",
        hidden_size=50, generated=1000, epochs=5, item_seed=0, noun_swaps=0, averaging=0.99,
    )  # fmt: skip
