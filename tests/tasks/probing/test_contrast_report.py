from drawings import row, row_labels

from treeprobe.tasks.probing.contrast_report import error_bars


def test_many_models_get_a_sorted_row_each_in_a_panel_for_each_contrast(drawn):
    entries = [
        {"model": f"m{n}", "group": {}, "contrast": name, "estimate": n, "low": n - 1, "high": n + 2, "by_seed": [0, n]}
        for n in range(14)
        for name in "ab"
    ]
    picture = error_bars(entries, "contrast", "estimate", "bits", "contrasts", "")
    first, second = drawn["contrasts"].axes
    assert (first.get_title(), second.get_title(), row_labels(first)) == ("a", "b", [f"m{13 - n}" for n in range(14)])
    assert row(second, 0) == ([13], [12, 15], [0, 13])
    assert "Further results" not in picture.caption
