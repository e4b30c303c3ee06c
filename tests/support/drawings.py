"""Reading back what a chart drew."""


def points(axes, gid):
    """The (x, y) of all the "means", "seeds" or "published" figures in a panel."""
    return [tuple(point) for line in axes.lines if line.get_gid() == gid for point in line.get_xydata().tolist()]


def bars(axes):
    """The two ends of each interval."""
    return [ends.tolist() for each in axes.collections if each.get_gid() == "intervals" for ends in each.get_segments()]


def row_labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def row(axes, place):
    """The means, intervals and seeds on one row of a dot plot."""
    means, seeds = ([x for x, y in points(axes, gid) if round(y) == place] for gid in ("means", "seeds"))
    return means, [end for (low, y), (high, _) in bars(axes) if round(y) == place for end in (low, high)], seeds
