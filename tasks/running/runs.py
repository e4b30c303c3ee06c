"""The folder of a training run, whatever its model: the record, the checkpoint, and resuming from it."""

import json
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol, cast, get_type_hints

import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor
from typing_extensions import TypedDict

from treeprobe.graphs.errors import InputError, check_version, is_out_of_memory, quote
from treeprobe.graphs.io.files import StrPath, digest
from treeprobe.tasks.running.settings import CheckedSettings
from treeprobe.tasks.running.storage import read_json, read_tensors, write_json, write_tensors

FORMAT_VERSION = 1
RECORD, WEIGHTS, CHECKPOINT = "run.json", "weights.safetensors", "checkpoint.safetensors"

_UNNAMED_FORMAT = "treeprobe agreement run"
"""That of a checkpoint that names none."""
_ADVICE = "choose another folder, or pass --overwrite"

Sources = Mapping[str, Sequence[StrPath]]
"""A run's input files, by their role."""


class Recipe(TypedDict, total=False):
    """All that decides a run's result."""

    settings: dict[str, Any]
    digests: dict[str, list[str]]
    requested: dict[str, Any]
    """The device, back end, threads and precision, which may change while a run is unfinished."""
    keep: list[str]
    code: str
    """The digest of an encoder class that has no file."""
    applied_options: list[str]
    """The encoder's options that act, of those that the first release stored to no effect."""


class Record(TypedDict, total=False):
    """The contents of run.json."""

    format: str
    version: int
    recipe: Recipe
    preset: str | None
    inputs: dict[str, list[str]]
    environment: dict[str, Any]
    training: dict[str, Any]
    fingerprint: list[Any]
    sha256: dict[str, str]
    """Of each of the run's other files. The first release's runs have none."""


_RECORD_TYPE = TypeAdapter(Record)


class Resumable(Protocol):
    progress: Any
    """A dataclass of JSON values."""

    def steps(self) -> Iterator[bool]:
        """Train to the end, pausing after each step to say whether it is worth saving sooner than most."""

    def state_dict(self) -> dict[str, Tensor]: ...
    def restore(self, state: Mapping[str, Tensor], progress: Any) -> None: ...


def make_recipe(settings: CheckedSettings, sources: Sources, **more: object) -> Recipe:
    digests = {role: [digest(path) for path in paths] for role, paths in sources.items()}
    return cast(Recipe, json.loads(json.dumps({"settings": asdict(settings), "digests": digests, **more})))


def file_names(sources: Sources) -> dict[str, list[str]]:
    return {role: [Path(path).name for path in paths] for role, paths in sources.items()}


def _by_name(recipe: Recipe) -> dict[str, Any]:
    files = {f"{role} file": digests for role, digests in recipe["digests"].items()}
    others = {"list of names": recipe.get("keep"), "version of the encoder's class": recipe.get("code")}
    others["meaning of the encoder's options"] = recipe.get("applied_options")
    return {**recipe["settings"], **files, **recipe.get("requested", {}), **others}


@dataclass(frozen=True)
class RunStore:
    folder: Path
    format: str
    command: str
    """The command that trains such runs, for messages."""
    settings: type[CheckedSettings]
    training: Sequence[str] = ()
    """What every record says about its training."""

    def _checked(self, record: Any, path: Path, *required: str) -> Record:
        """A record or a checkpoint's note, with its settings as this release takes them."""
        whole = isinstance(record, dict) and {"version", "recipe", *required} <= record.keys()
        if not whole or (found := record.get("format", _UNNAMED_FORMAT)) != self.format:
            kind = f"is a {quote(found)}, and " if whole else ""
            raise InputError(f"{kind}was not written by `{self.command}`; name a folder that was", path)
        check_version(record["version"], FORMAT_VERSION, "run", path)
        recipe, hints = record["recipe"], get_type_hints(self.settings)
        if not isinstance(recipe, dict) or not all(isinstance(recipe.get(k), dict) for k in ("settings", "digests")):
            raise InputError("has no settings or digests; restore it from a copy", path)
        try:
            _RECORD_TYPE.validate_python(record)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"has the wrong kind of value for {quote(key)}; restore it from a copy", path) from None
        settings = recipe["settings"] = asdict(self.settings()) | recipe["settings"]
        for name, value in settings.items():
            if name not in hints:
                raise InputError(f"has the setting {quote(name)}, which this release lacks; upgrade treeprobe", path)
            if hints[name] is bool:  # a run may be older than the checking of types
                settings[name] = bool(value)
            elif hints[name] in (int, int | None) and isinstance(value, float) and math.isfinite(value):
                settings[name] = math.ceil(value)
        return cast(Record, record)

    def read_record(self) -> Record:
        folder, command = self.folder, self.command
        if (folder / RECORD).is_file():
            record = self._checked(read_json(folder / RECORD), folder / RECORD, "training")
            if lacking := [key for key in self.training if key not in record["training"]]:
                raise InputError(f'has no "{lacking[0]}" under "training"; restore it from a copy', folder / RECORD)
            record.setdefault("environment", {})
            return record
        if (folder / CHECKPOINT).exists():
            raise InputError(f"its training is unfinished; repeat the `{command}` command to resume it", folder)
        raise InputError(f"is not a run, as it has no {RECORD}; name a folder that `{command}` wrote", folder)

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return {name: digest(self.folder / name) for name in names}

    def _check_files(self, stored: Mapping[str, str], advice: str) -> None:
        for path in sorted(self.folder.iterdir()):
            if path.name in stored and digest(path) != stored[path.name]:
                raise InputError(f"is not the file that this run wrote, as its digest differs; {advice}", path)

    def write_record(self, record: Record, files: Iterable[str]) -> None:
        """Call this after writing the run's other ``files``, since the record marks it as finished."""
        record = record | {"sha256": self._digests(files)}
        write_json(self.folder / RECORD, {"format": self.format, "version": FORMAT_VERSION, **record})

    @contextmanager
    def loading(self, record: Record, *names: str) -> Iterator[dict[str, Tensor]]:
        """The tensors of these files, for a block that builds the model. Its errors are blamed on the folder."""
        folder = self.folder
        if (folder / CHECKPOINT).exists():
            warnings.warn(f"{folder} is being retrained; until that finishes it holds the earlier run", stacklevel=4)
        weights = {key: tensor for name in names for key, tensor in read_tensors(folder / name)[0].items()}
        if broken := next((key for key, tensor in weights.items() if not tensor.isfinite().all()), None):
            cause = f"holds a weight that is not a finite number, in {quote(broken)}"
            raise InputError(f"{cause}; restore the run from a copy, or train it again", folder)
        try:
            with torch.random.fork_rng([]):  # opening a run should not move the caller's random numbers
                yield weights
        except InputError as error:
            raise InputError(str(error), folder) from None
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            if is_out_of_memory(error):
                raise
            detail = " ".join(str(error).split())[:200]
            raise InputError(f"its files do not fit together ({detail}); copy the whole run again", folder) from None
        advice = f'copy the whole run again, or if you meant to edit it, remove "sha256" from {RECORD}'
        self._check_files(record.get("sha256", {}), advice)

    def _require_same(self, stored: Recipe, recipe: Recipe, what: str) -> None:
        if "code" not in stored and "code" in recipe:  # the first release recorded none
            stored = stored | {"code": recipe["code"]}
        old, new = _by_name(stored), _by_name(recipe)
        if names := [name.replace("_", " ") for name in new | old if old.get(name) != new.get(name)]:
            raise InputError(f"already holds {what} with another {', '.join(names[:4])}; {_ADVICE}", self.folder)

    def is_finished(self, recipe: Recipe, scratch: Iterable[str] = (CHECKPOINT,)) -> bool:
        """Whether the folder holds this recipe's run, whose leftover files then go. Another's run is an error."""
        if not (self.folder / RECORD).exists():
            return False
        self._require_same(self.read_record()["recipe"], recipe, "a run")
        if self.is_begun(recipe, overwrite=True):
            self.remove(scratch)
        return True

    def is_begun(self, recipe: Recipe, overwrite: bool, files: Iterable[str] = ()) -> bool:
        """Whether the folder holds this recipe's checkpoint.

        If not, and unless ``overwrite``, it may hold no other checkpoint and none of these files.
        """
        try:
            if (path := self.folder / CHECKPOINT).exists():
                stored, requested = self._checked(read_tensors(path)[1], path)["recipe"], recipe.get("requested", {})
                self._require_same(stored | {"requested": requested}, recipe, "an unfinished run")
                if stored.get("requested", {}) != requested:
                    cause = "resuming on another device, back end or thread count changes the rounding"
                    warnings.warn(cause, stacklevel=4)
                return True
            if taken := [name for name in files if (self.folder / name).exists()]:
                raise InputError(f"already holds a {taken[0]}; {_ADVICE}", self.folder)
        except InputError:
            if not overwrite:
                raise
        return False

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    def write_checkpoint(self, recipe: Recipe, state: Mapping[str, Tensor], **more: object) -> None:
        note = {"format": self.format, "version": FORMAT_VERSION, "recipe": recipe, **more}
        write_tensors(self.folder / CHECKPOINT, state, note, overwrite=True)

    def seal(self, files: Iterable[str]) -> None:
        """Note in the checkpoint the files that training made for itself, or check them if they are noted there."""
        state, note = read_tensors(self.folder / CHECKPOINT)
        if "sha256" in note:
            self._check_files(note["sha256"], "delete it and repeat the command, which makes it again")
        else:
            write_tensors(self.folder / CHECKPOINT, state, note | {"sha256": self._digests(files)}, overwrite=True)

    def fit(
        self,
        trainer: Resumable,
        recipe: Recipe,
        resume: bool,
        interval: float,
        after_step: Callable[[], object],
        writes: bool = True,
        agree: Callable[[bool], bool] = bool,
    ) -> dict[str, float]:
        """Run a trainer to its end, saving it every ``interval`` seconds. Returns the time that all attempts took.

        Of several processes one ``writes``, and ``agree`` waits for them all and gives each that one's choice.
        """
        state, note = read_tensors(self.folder / CHECKPOINT) if resume else ({}, {})
        sealed = {"sha256": note["sha256"]} if "sha256" in note else {}
        if state:
            trainer.restore(state, type(trainer.progress)(**note["progress"]))
        del state
        agree(True)  # all have read the checkpoint before it is replaced
        saved = time.perf_counter()
        started, cpu_started = saved - note.get("seconds", 0), time.process_time() - note.get("cpu_seconds", 0)

        def save() -> dict[str, float]:
            spent = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
            state = trainer.state_dict()
            if writes:
                self.write_checkpoint(recipe, state, progress=asdict(trainer.progress), **spent, **sealed)
            return spent

        for sooner in trainer.steps():
            if agree(time.perf_counter() - saved >= interval / (15 if sooner else 1)):
                save()
                saved = time.perf_counter()
            after_step()
        return save()  # so that an interruption while the run is being written costs nothing
