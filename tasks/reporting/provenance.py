"""What went wrong in a study, and what it ran on, in words for its report."""

from collections.abc import Sequence

from treeprobe.tasks.running.steps import Outcome


def troubles(outcome: Outcome, warnings: Sequence[str] = ()) -> dict[str, list[str]]:
    """The "failures", one for each cause, and the distinct "warnings"."""
    causes: dict[str, list[str]] = {}
    for step, cause in outcome.failed.items():
        causes.setdefault(cause, []).append(step.title)
    failures = [
        f"{min(titles)}{f' and {len(titles) - 1} more' * (len(titles) > 1)} failed: {cause}"
        for cause, titles in sorted(causes.items())
    ]
    if failures:
        blocked = f"{len(outcome.blocked):,} later cells could not run. " * bool(outcome.blocked)
        failures.append(f"{blocked}The report shows what finished; repeat the command to try the rest again.")
    heard = sorted({text for done in outcome.finished.values() for text in done.warnings})
    return {"failures": failures, "warnings": [*warnings, *heard]}


def environment(outcome: Outcome) -> str:
    cells = {done.folder: done for done in outcome.finished.values()}.values()
    seen: dict[str, set[str]] = {}
    for done in cells:
        for name, value in done.environment.items():
            seen.setdefault(name, set()).add(str(value))
    minutes = sum(sorted(done.seconds for done in cells)) / 60
    used = "; ".join(f"{name} {' and '.join(sorted(values))}" for name, values in sorted(seen.items()))
    return f"The {len(cells):,} cells took {minutes:.1f} minutes in all" + (used and f", with {used}") + "."
