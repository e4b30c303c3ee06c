"""How one group of models differs from another on the same items and names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from treeprobe.tasks.coreference.analysis import Change, contrasts, match_advantage, measure
from treeprobe.tasks.coreference.materials import STRUCTURES, Item, Names
from treeprobe.tasks.coreference.probe_report import EFFECTS
from treeprobe.tasks.coreference.probing import by_construction, shared_names
from treeprobe.tasks.coreference.scores import Scored
from treeprobe.tasks.probing.contrasts import contrast_statistics
from treeprobe.tasks.reporting.pages import Entry, Grid
from treeprobe.tasks.reporting.tables import p_value


def changes(
    groups: Mapping[str, Mapping[int, Scored]], pairs: Iterable[tuple[str, str]], items: Sequence[Item], names: Names
) -> Iterator[Change]:
    """For each pair of groups and each construction, the first less the second, paired by seed, item and name."""
    for model, less in pairs:
        if not (seeds := [seed for seed in groups[model] if seed in groups[less]]):
            continue
        shared, male = shared_names([scored for group in groups.values() for scored in group.values()], names)
        first, second = (np.stack([groups[each][seed].raw for seed in seeds])[..., shared] for each in (model, less))
        for construction, chosen in by_construction(items).items():
            change = (first - second)[:, chosen]
            advantages = match_advantage(change, male)
            yield {
                "model": model,
                "less": less,
                "construction": construction,
                "seeds": len(seeds),
                "informative": measure(match_advantage(first[:, chosen], male)[:, :, 0], male)["sign"] > 0,
                "match_advantage": {name: measure(advantages[:, :, at], male) for at, name in enumerate(STRUCTURES)},
                "interaction": contrast_statistics(contrasts(change, male), male),
            }


def change_grid(differences: Sequence[Change]) -> Grid:
    def row(change: Change) -> list[str | Entry]:
        found = change["interaction"]
        effects = map(Entry.of, (*change["match_advantage"].values(), found))
        tests = p_value(found["p"]), f"{found['detectable']:.3f}"
        return [change["model"], change["less"], change["construction"], *effects, *tests]

    return Grid(
        "differences",
        "One model less another, paired by seed, item and name, with 95% intervals over all three. Detectable: the "
        "true change in the interaction that would be detected with 80% power.",
        ("model", "less", "construction", *EFFECTS, "p", "detectable"),
        list(map(row, differences)),
        text_columns=3,
    )
