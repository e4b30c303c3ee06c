import pytest
from drawings import row, row_labels

from treeprobe.tasks.reporting.charts import Dots, Mark, dot_plot, explain_marks
from treeprobe.tasks.reporting.figures import reference_styles, series_styles


def test_no_two_series_share_a_colour_and_no_two_baselines_a_line():
    names = list(map(str, range(60)))
    assert len({style["color"].lower() for style in series_styles(names).values()}) == 60
    assert len({style["dashes"] for style in reference_styles(names).values()}) == 60


def test_a_sorted_row_keeps_its_own_mean_interval_and_seeds():
    marks = {("low", ""): Mark(1, 0, 3, [0.5, 1.5]), ("failed", ""): None, ("high", ""): Mark(5, 4, 7, [2, 8])}
    with dot_plot([Dots("", "x", marks, {"far": Mark(-40), "near": Mark(2)})], 1, sort=True) as figure:
        (axes,) = figure.axes
    assert row_labels(axes) == ["high", "low", "failed", "far", "near"]
    assert [row(axes, place) for place in (0, 1, 4)] == [
        ([5], [4, 7], [2, 8]),
        ([1], [0, 3], [0.5, 1.5]),
        ([2], [], []),
    ]
    assert axes.get_xlim() == pytest.approx((-0.4, 8.4))
    assert [(text.get_text().strip(), text.get_position()[1]) for text in axes.texts] == [("← -40.0", 3)]


@pytest.mark.parametrize(
    ("mark", "sentence"),
    [
        (Mark(1, seeds=[1]), ""),
        (Mark(1, 0, 2), " Bars are 95% intervals."),
        (Mark(1, seeds=[0, 2], published=3), " Small dots are single seeds; crosses are published figures."),
    ],
)
def test_a_caption_explains_only_what_is_drawn(mark, sentence):
    assert explain_marks([None, mark]) == sentence
