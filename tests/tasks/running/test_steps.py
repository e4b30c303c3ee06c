import os
import warnings

import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks.running.steps import Branch, Step, run_steps
from treeprobe.tasks.running.workers import open_workers


@pytest.fixture
def study(tmp_path):
    """Runs the steps "upper a", "upper b" and a join of each with itself, and gives what ran."""
    calls = []

    def upper(job, source):
        calls.append(f"upper {source.name}")
        text = source.read_text()
        if text == "bad":
            raise InputError("is bad", source)
        if text == "edited meanwhile":
            source.write_text("something else")
        if text == "touched":
            os.utime(source, (0, 0))
        if text == "huge":
            raise MemoryError
        if text.startswith("odd"):
            warnings.warn("is odd", stacklevel=1)
        (job.folder / "out").write_text(text.upper())
        return 1 / len(text)

    def join(job, parts):
        calls.append(f"join {parts[0].read_text()}")
        return "".join(part.read_text() for part in parts)

    def run(**texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        uppers = [Step("upper", name, upper, {"source": tmp_path / name}) for name in "ab"]
        joins = [Step("join", "join", join, {"parts": [step / "out"] * 2}) for step in uppers]
        calls.clear()
        with open_workers() as workers:
            run.outcome = run_steps(joins, tmp_path / "cells", workers)
        run.results = [run.outcome.finished[step].result for step in joins if step in run.outcome.finished]
        return list(calls)

    return run


def test_a_changed_input_reruns_just_what_then_differs(study):
    assert study(a="x", b="y") == ["upper a", "join X", "upper b", "join Y"]
    assert study(a="x") == []
    assert study(a="z") == ["upper a", "join Z"]
    assert study(a="Z") == ["upper a"]
    assert study(a="x") == []
    assert study.results == ["XX", "YY"]


def test_equal_steps_are_done_once(study):
    assert (study(a="x", b="x"), study.results) == (["upper a", "join X"], ["XX", "XX"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bad", "is bad"),
        ("huge", "ran out of memory; lower"),
        ("", "ZeroDivisionError"),
        ("edited meanwhile", "changed while the study"),
    ],
)
def test_a_failure_stops_only_what_depends_on_it_and_is_tried_again(study, text, cause):
    study(a=text, b="y")
    (failure,) = study.outcome.failed.values()
    assert cause in failure
    assert (study.results, len(study.outcome.blocked)) == (["YY"], 1)
    assert study(a=text) == ["upper a"]


@pytest.mark.parametrize(("name", "content"), [("out", "{"), ("out", "\0\0"), ("cell.json", "{")])
def test_a_damaged_job_is_made_again(study, tmp_path, name, content):
    study(a="xx", b="xx")
    (path,) = tmp_path.glob(f"cells/upper-*/{name}")
    path.write_text(content)
    assert (study(), study.results) == (["upper a"], ["XXXX"] * 2)


def test_a_job_whose_result_was_edited_is_made_again(study, tmp_path):
    study(a="xx", b="xx")
    (path,) = tmp_path.glob("cells/join-*/cell.json")
    path.write_text(path.read_text().replace("XXXX", "ZZZZ"))
    assert (study(), study.results) == (["join XX"], ["XXXX"] * 2)


def test_an_input_that_is_only_touched_costs_nothing(study):
    study(a="touched", b="y")
    assert study.results == ["TOUCHED" * 2, "YY"]


def test_a_warning_is_kept_with_its_job(study):
    study(a="odd", b="y")
    study()
    assert [done.warnings for done in study.outcome.finished.values() if done.warnings] == [["is odd"]]
    assert study.outcome.warnings() == ["is odd (when a)"]
    study(b="odd")  # equal inputs share one job
    assert study.outcome.warnings() == ["is odd (when b)"]
    study(b="odd too")
    assert study.outcome.warnings() == ["is odd (when a, and in 1 more of the jobs)"]


@pytest.mark.parametrize(
    ("scores", "done", "failure"),
    [
        ([1, 3], ["score 1", "score 3", "option 1"], None),
        ([3, 1], ["score 3", "score 1", "option 0"], None),
        ([1, -1], ["score 1", "score -1"], "score -1 failed: diverged"),
    ],
)
def test_a_branch_does_only_the_option_that_it_takes(tmp_path, scores, done, failure):
    calls = []

    def work(job, name, value):
        calls.append(name)
        if value < 0:
            raise InputError("diverged")
        return value

    def step(name, value):
        return Step("work", name, work, {"name": name, "value": value})

    evidence = {"found": [step(f"score {score}", score) / "" for score in scores]}
    options = [step(f"option {place}", 10 + place) for place in range(2)]
    branch = Branch("choose", "choosing", lambda found: found.index(max(found)), evidence, options)
    with open_workers(1, None, "cpu", 1) as workers:
        outcome = run_steps([branch], tmp_path, workers)
    assert calls == done
    if failure:
        assert (outcome.failures()[0], outcome.blocked) == (failure, [branch])
    else:
        assert outcome.finished[branch].result == 10 + scores.index(3)
