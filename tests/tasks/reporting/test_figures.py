import pytest

from treeprobe.tasks.reporting.figures import add_legend, new_figure


@pytest.mark.parametrize(("count", "length"), [(2, 5), (24, 45), (3, 300)])
def test_a_legend_stays_inside_its_figure_and_leaves_the_panel_its_room(count, length):
    with new_figure(6.4, 3.8) as figure:
        axes = figure.subplots()
        for number in range(count):
            axes.plot([0, 1], label=f" {number}".ljust(length, "n"))
        add_legend(figure)
        figure.draw_without_rendering()
        (legend,) = figure.legends
        assert len(legend.get_texts()) == count
        assert all(figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
        assert axes.get_window_extent().height / figure.dpi > 2.4
