"""A long parse: shards spread over workers, each saved as it ends so that the work can be resumed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, as_paths, check_output, digest, read_lines, remove_drafts, write_text
from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence
from treeprobe.graphs.text.parser import Parser
from treeprobe.graphs.text.parser_models import Models
from treeprobe.graphs.text.passages import Passage
from treeprobe.tasks.parsing.annotation import Options, Outcome, Parsed, Skip, parse_shard, shards
from treeprobe.tasks.running.storage import read_json, sole_writer, write_json
from treeprobe.tasks.running.workers import Placement, Workers

FORMAT_VERSION = 1
Report = Callable[[str, int, int], None]

_RECIPE, _WRITING = "recipe.json", "writing"


def _fingerprint(sources: Paths) -> dict[str, str] | list[dict[str, str]]:
    """The name and digest of one file, or a list of those of several."""
    files = [{"name": Path(source).name, "sha256": digest(source)} for source in as_paths(sources)]
    return files[0] if len(files) == 1 else files


def make_recipe(sources: Paths, layout: str, models: Models, options: Options) -> dict[str, Any]:
    """All that decides a parse's result."""
    return {
        "version": FORMAT_VERSION,
        "text": _fingerprint(sources),
        "layout": layout,
        "language": models.language,
        "models": models.digests(),
        "stanza": metadata.version("stanza"),
        "select": options.select.name,
        "neutral": options.neutral,
        "max_words": options.max_words,
    }


def _stored(outcome: Outcome) -> str:
    return json.dumps(outcome, default=vars, separators=(",", ":")) + "\n"


def _head(shard: list[Passage]) -> str:
    """A shard's first line. A saved shard is used only for the very passages that it was made from."""
    return json.dumps({"passages": hashlib.sha256(json.dumps(shard, default=vars).encode()).hexdigest()})


def _result(future: Future[str]) -> str:
    try:
        return future.result()
    except Exception as error:
        if isinstance(error, CancelledError) or type(error).__name__ == "KilledWorker":
            raise InputError("the cluster lost a shard; check its workers, and repeat the command") from None
        raise


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _restored(line: str) -> Outcome:
    record = json.loads(line, object_hook=_tuples)
    if "reason" in record:
        return Skip(**record)
    fields, spans = record["sentence"], record["spans"]
    fields["dependencies"] = fields["dependencies"] and Dependencies(**fields["dependencies"])
    fields["constituency"] = fields["constituency"] and Constituency(**fields["constituency"])
    return Parsed(Sentence(**fields), record["line"], spans and tuple(map(tuple, spans)), record["text"])


@lru_cache(1)
def _loaded(models: Models, digests: tuple[str, ...], device: str) -> Parser:
    """``digests`` keeps a long-lived worker from answering with models that have since been replaced."""
    if tuple(models.digests().values()) != digests:
        raise InputError("holds other models on a worker than here; give every worker the same files", models.folder)
    return Parser(models, device)


def _work(
    passages: list[Passage], models: Models, digests: tuple[str, ...], options: Options, placement: Placement
) -> str:
    from treeprobe.models.devices import using_threads

    # Sums differ in their last bits with the number of threads, and a close decision could follow them.
    with using_threads(1):
        parser = _loaded(models, digests, placement.here().device)
        return "".join(map(_stored, parse_shard(parser, passages, options)))


@dataclass(frozen=True)
class Progress:
    """A folder of finished shards."""

    sources: Paths
    folder: Path
    recipe: dict[str, Any]

    def _shard(self, number: int) -> Path:
        return self.folder / f"{number:07}.jsonl.gz"

    def _holds(self, number: int, head: str) -> bool:
        """The shard is read to its end, where gzip's checksum shows any damage."""
        with suppress(InputError):
            return list(read_lines(self._shard(number)))[:1] == [(1, head)]
        return False

    def claim(self, outputs: Sequence[Path], overwrite: bool) -> None:
        """Refuse to replace files unasked, unless an earlier attempt got as far as writing them."""
        for path in outputs:
            check_output(path, overwrite or (self.folder / _WRITING).exists())
            remove_drafts(path)

    def parse(
        self,
        read: Callable[[], Iterable[Passage]],
        models: Models,
        options: Options,
        workers: Workers,
        report: Report | None,
    ) -> Iterator[Outcome]:
        """Parse what is left, and give every outcome in order. A first reading meets the input's faults early."""
        heads = [_head(shard) for shard in shards(read())]
        total, left = len(heads), {number for number, head in enumerate(heads) if not self._holds(number, head)}
        running: dict[Future[str], int] = {}
        arguments = (models, tuple(self.recipe["models"].values()), options)

        def collect(until: int) -> None:
            while running:
                ended = wait(running, 0 if len(running) <= until else None, FIRST_COMPLETED).done
                if not ended:
                    return
                for future in sorted(ended, key=lambda future: future.exception() is not None):
                    self._save(self._shard(running[future]), f"{heads[running[future]]}\n{_result(future)}")
                    left.remove(running.pop(future))
                    if report:
                        report("parsing shards", total - len(left), total)

        for number, shard in enumerate(shards(read()) if left else ()):
            if number in left:
                running[workers.submit(_work, shard, *arguments)] = number
                collect(until=2 * workers.slots - 1)
        collect(until=0)
        if _fingerprint(self.sources) != self.recipe["text"]:
            self.clear()
            names = " or ".join(map(str, as_paths(self.sources)))
            raise InputError("changed while it was being parsed; repeat the command", names)
        self._save(self.folder / _WRITING, "")
        return self._outcomes(total)

    def _save(self, path: Path, text: str) -> None:
        if not (self.folder / _RECIPE).exists():
            write_json(self.folder / _RECIPE, self.recipe)
        write_text(path, text, overwrite=True)

    def _outcomes(self, total: int) -> Iterator[Outcome]:
        for path in map(self._shard, range(total)):
            try:
                yield from [_restored(line) for number, line in read_lines(path) if number > 1]
            except (ValueError, LookupError, TypeError):
                raise InputError("is damaged; delete it and repeat the command", path) from None

    def clear(self) -> None:
        """The recipe goes last, so that whatever a kill leaves is still known for what it is."""
        for path in (*self.folder.glob(f"{'[0-9]' * 7}.jsonl.gz"), *self.folder.glob(".*.part")):
            path.unlink()
        for name in (_WRITING, _RECIPE):
            (self.folder / name).unlink(missing_ok=True)


def progress_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.parsing")


@contextmanager
def open_progress(sources: Paths, out: Path, recipe: dict[str, Any], overwrite: bool) -> Iterator[Progress]:
    """The folder beside ``out`` that holds its unfinished work. It is removed once the block succeeds."""
    progress = Progress(sources, progress_folder(out), recipe)
    with sole_writer(progress.folder):
        stored = read_json(progress.folder / _RECIPE) if (progress.folder / _RECIPE).exists() else None
        if stored != recipe:
            if isinstance(stored, dict) and not overwrite:
                changed = ", ".join(name for name in recipe if stored.get(name) != recipe[name])
                cause = f"holds an unfinished parse that differs in: {changed}"
                raise InputError(f"{cause}; repeat its command, or pass --overwrite to start again", progress.folder)
            progress.clear()
        yield progress
        progress.clear()
    with suppress(OSError):
        progress.folder.rmdir()
