"""Work as steps, each kept in a folder named after what it was made from.

A step's key covers its arguments and the *contents* of its inputs. So a finished step is never done again, and a
changed input reruns just the steps whose own inputs then differ.
"""

import hashlib
import json
import os
import re
import shutil
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

from treeprobe.graphs.errors import InputError, advising_on_memory
from treeprobe.graphs.io.files import digest, writing_in
from treeprobe.tasks.running.storage import library_versions, read_json, write_json
from treeprobe.tasks.running.workers import WAITING, Placement, Workers

FORMAT_VERSION = 1
_RECORD = "cell.json"


@dataclass(frozen=True)
class Job:
    """A step as it is being done: the folder that will keep it, and what it may use."""

    folder: Path
    device: str
    threads: int | None


@dataclass(frozen=True, eq=False)
class Step:
    """A call of ``function(job, **arguments)``, which writes files into the job's folder and returns JSON.

    The arguments are JSON values, in which a ``Path`` stands for an input file or folder and an ``Output`` for
    what another step wrote. The function must be importable, and may find an interrupted attempt in its folder.
    """

    kind: str
    """Names the function in keys and folders, so it must outlive a renaming."""
    title: str
    function: Callable[..., Any]
    arguments: dict[str, Any]

    def __truediv__(self, name: str) -> "Output":
        return Output(self, name)


@dataclass(frozen=True, eq=False)
class Branch(Step):
    """Stands for one of its options, and only that one is done.

    ``function(**arguments)`` gives the option's place. It has no job, and gets each ``Output`` as its step's result.
    """

    options: Sequence[Step]


@dataclass(frozen=True)
class Output:
    step: Step
    name: str


@dataclass(frozen=True)
class Finished:
    folder: Path
    result: Any
    digest: str
    """Of the files that it wrote."""
    seconds: float
    warnings: list[str]
    environment: dict[str, object]


@dataclass
class Outcome:
    finished: dict[Step, Finished] = field(default_factory=dict)
    failed: dict[Step, str] = field(default_factory=dict)
    blocked: list[Step] = field(default_factory=list)
    """Never tried, since a step before them failed."""
    taken: dict[Step, int] = field(default_factory=dict)
    """The place of each branch's option."""
    ran: int = 0
    """How many steps were done now, and not found finished."""

    def jobs(self) -> list[Finished]:
        """Steps with equal keys share a job."""
        return list({done.folder: done for done in self.finished.values()}.values())

    def failures(self) -> list[str]:
        """A sentence for each cause."""
        lines = []
        for cause in sorted(set(self.failed.values())):
            first, *more = sorted({step.title for step in self.failed if self.failed[step] == cause})
            lines.append(f"{first} and {len(more)} more failed: {cause}" if more else f"{first} failed: {cause}")
        count = sum(step not in self.taken for step in self.blocked)  # a branch and its option are one job
        blocked = f"{count:,} later jobs could not run. " if count else ""
        advice = f"{blocked}The report shows what finished; repeat the command to try the rest again."
        return [*lines, advice] if lines else []

    def warnings(self) -> list[str]:
        """Each warning once, with the jobs that gave it."""
        titles = {done.folder: step.title for step, done in self.finished.items() if step not in self.taken}
        jobs, lines = self.jobs(), []
        for text in sorted({text for done in jobs for text in done.warnings}):
            first, *more = sorted(titles[done.folder] for done in jobs if text in done.warnings)
            others = f", and in {len(more):,} more of the jobs" if more else ""
            lines.append(f"{text} (when {first}{others})")
        return lines

    def environment(self) -> str:
        """A sentence on how long the jobs took, and what they ran on."""
        jobs, seen = self.jobs(), dict[str, set[str]]()
        for name, value in (entry for done in jobs for entry in done.environment.items()):
            seen.setdefault(name, set()).add(str(value))
        minutes = sum(sorted(done.seconds for done in jobs)) / 60
        used = "; ".join(f"{name} {' and '.join(sorted(values))}" for name, values in sorted(seen.items()))
        return f"The {len(jobs):,} jobs took {minutes:.1f} minutes in all" + (used and f", with {used}") + "."


def _mapped(value: Any, change: Callable[[Path | Output], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(entry, change) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(entry, change) for entry in value]
    return change(value) if isinstance(value, Path | Output) else value


def _inputs(step: Step) -> list[Path | Output]:
    found: list[Path | Output] = []
    _mapped(step.arguments, found.append)
    return found


def _needs(step: Step) -> list[Step]:
    return [source.step for source in _inputs(step) if isinstance(source, Output)]


def _files(source: Path) -> Iterator[tuple[str, Path]]:
    """A file, or a folder's files but for hidden ones, each with its name from there."""
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        name = path.relative_to(source)
        if not path.is_dir() and not any(part.startswith(".") for part in name.parts):
            yield name.as_posix(), path


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _stamp(source: Path) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in (path.stat() for _, path in _files(source))]


def _contents(source: Path) -> dict[str, str]:
    return {name: digest(path) for name, path in _files(source)}


def _check_unchanged(expected: dict[Path, Any]) -> None:
    """A file that was only touched or copied again has not changed."""
    for source, (stamp, contents) in expected.items():
        if _stamp(source) != stamp and _contents(source) != contents:
            raise InputError("changed while the study was running; repeat the command", source)


def _digest(folder: Path, names: Iterable[str]) -> str:
    return _hash({name: digest(folder / name) for name in names})


def _finished(folder: Path, fresh: bool = False) -> Finished | None:
    """A step whose record or files have since been damaged or removed counts as unfinished.

    The files of a ``fresh`` one, which a worker has just written or checked, are not read again.
    """
    with suppress(InputError, OSError, LookupError, TypeError, AttributeError):
        record = read_json(folder / _RECORD)
        whole = all((folder / name).stat().st_size == size for name, size in record["sizes"].items())
        if "result_digest" in record:  # the first release recorded none
            whole &= record["result_digest"] == _hash(record["result"])
        if whole and (fresh or _digest(folder, record["sizes"]) == record["digest"]):
            return Finished(folder, *(record[k] for k in ("result", "digest", "seconds", "warnings", "environment")))
    return None


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != ".lock":
            path.unlink()


def _perform(
    function: Callable[..., Any], folder: Path, arguments: dict[str, Any], expected: dict[Path, Any], where: Placement
) -> None:
    from filelock import FileLock

    if not folder.parent.is_dir():
        raise InputError("is not there on the worker; put --out on a file system that the workers share", folder.parent)
    folder.mkdir(exist_ok=True)
    # A cluster's worker can still be busy here for a client that was killed.
    with FileLock(folder / ".lock"), warnings.catch_warnings(record=True) as caught:
        if _finished(folder):
            return
        if (folder / _RECORD).exists():
            _empty(folder)
        for draft in list(folder.rglob(".*.part")):
            draft.unlink()
        warnings.simplefilter("always", UserWarning)
        _check_unchanged(expected)
        where, started = where.here(), time.perf_counter()
        try:
            with advising_on_memory("lower batch_size or --jobs, or use a smaller model"), writing_in(folder):
                result = function(Job(folder, where.device, where.threads), **arguments)
        except (InputError, OSError):
            raise
        except Exception:
            (folder / ".traceback").write_text(traceback.format_exc(), "utf-8")
            raise
        finally:
            try:
                _check_unchanged(expected)
            except InputError:
                _empty(folder)
                raise
        files = dict(_files(folder))
        record = {
            "version": FORMAT_VERSION,
            "result": result,
            "result_digest": _hash(json.loads(json.dumps(result))),  # as it will be read, with text for keys
            "digest": _digest(folder, files),
            "sizes": {name: path.stat().st_size for name, path in files.items()},
            "seconds": time.perf_counter() - started,
            "warnings": list(dict.fromkeys(str(each.message) for each in caught if each.category is UserWarning)),
            "environment": {"device": where.device, "threads": where.threads, **library_versions()},
        }
        write_json(folder / _RECORD, record)


def _failure(future: Future[None], folder: Path) -> str | None:
    try:
        error = future.exception()
    except CancelledError:
        return "the cluster cancelled it; check that the scheduler is running"
    if error is None or isinstance(error, InputError | OSError):
        return None if error is None else str(error)
    trace = folder / ".traceback"
    return f"{type(error).__name__}: {error}" + (f" (see {trace})" if os.path.exists(trace) else "")


def with_needs(steps: Sequence[Step]) -> list[Step]:
    """These steps and all that they need, each once and after its needs."""
    ordered: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step not in ordered:
            for need in _needs(step):
                visit(need)
            ordered[step] = None

    for step in steps:
        visit(step)
    return list(ordered)


def run_steps(
    steps: Sequence[Step], store: Path, workers: Workers, report: Callable[[str, int, int], None] = lambda *_: None
) -> Outcome:
    """Do the steps, and those that they need, in folders under ``store``. A failure stops only what depends on it."""
    waiting, outcome, store = with_needs(steps), Outcome(), store.absolute()
    needs, stamp = {step: _needs(step) for step in waiting}, cache(_stamp)
    running: dict[Path, tuple[Future[None], list[Step]]] = {}
    possible = [*waiting, *(option for step in waiting if isinstance(step, Branch) for option in step.options)]
    for source in {source: None for step in possible for source in _inputs(step) if isinstance(source, Path)}:
        if store.resolve().is_relative_to(source.resolve()):
            raise InputError("is an input, so --out cannot be inside it; choose another folder", source)
    store.mkdir(parents=True, exist_ok=True)

    @cache
    def identity(source: Path | Output) -> Any:
        if isinstance(source, Output):
            return [outcome.finished[source.step].digest, source.name]
        stamp(source)  # taken before the file is read, so that no change goes unnoticed
        return _contents(source)

    def place(source: Path | Output) -> Path:
        return outcome.finished[source.step].folder / source.name if isinstance(source, Output) else source.absolute()

    def start(step: Step) -> None:
        key = _hash([FORMAT_VERSION, step.kind, _mapped(step.arguments, identity)])
        folder = store / f"{re.sub('[^a-z]+', '-', step.kind)}-{key[:16]}"
        if folder in running:
            running[folder][1].append(step)
        elif done := _finished(folder):
            outcome.finished[step] = done
        else:
            expected = {place(each): (stamp(each), identity(each)) for each in _inputs(step) if isinstance(each, Path)}
            arguments = _mapped(step.arguments, place)
            running[folder] = workers.submit(_perform, step.function, folder, arguments, expected), [step]

    def follow(branch: Branch, turn: int) -> None:
        """First choose the option and wait for it, at the branch's turn in the queue; then take on its outcome."""
        if branch in outcome.taken:
            outcome.finished[branch] = outcome.finished[branch.options[outcome.taken[branch]]]
            return
        results = _mapped(branch.arguments, lambda output: outcome.finished[cast(Output, output).step].result)
        outcome.taken[branch] = branch.function(**results)
        option = branch.options[outcome.taken[branch]]
        added = {step: _needs(step) for step in with_needs([option]) if step not in needs}
        needs.update({**added, branch: [option]})
        waiting[turn:turn] = [*added, branch]

    def tell(step: Step) -> None:
        report(
            step.title if workers.present else WAITING,
            len(outcome.finished) + len(outcome.failed) + len(outcome.blocked),
            len(needs),
        )

    while waiting or running:
        unsettled = {*waiting, *(step for _, twins in running.values() for step in twins)}
        ready = next((step for step in waiting if unsettled.isdisjoint(needs[step])), None)
        if ready is None:
            tell(next(iter(running.values()))[1][0])
            wait([future for future, _ in running.values()], timeout=1, return_when=FIRST_COMPLETED)
        else:
            del waiting[turn := waiting.index(ready)]
            if all(need in outcome.finished for need in needs[ready]):
                tell(ready)
                try:
                    if isinstance(ready, Branch):
                        follow(ready, turn)
                    else:
                        start(ready)
                except InputError as error:  # an input that cannot be read, or results that allow no choice
                    outcome.failed[ready] = str(error)
            else:
                outcome.blocked.append(ready)
        for folder in [folder for folder, (future, _) in running.items() if future.done()]:
            future, twins = running.pop(folder)
            failure = _failure(future, folder)
            done = _finished(folder, fresh=failure is None)
            outcome.ran += done is not None
            for step in twins:
                if done:
                    outcome.finished[step] = done
                else:
                    outcome.failed[step] = failure or f"{folder} is not there; the workers must share its file system"
    return outcome
