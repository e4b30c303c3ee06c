"""From text files to a language model's folder, resuming where an earlier attempt stopped."""

import json
import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, StrPath, as_paths, check_folder, digest
from treeprobe.models.devices import using_precision, using_threads
from treeprobe.models.language.vocabulary import Lexicon, read_lexicon
from treeprobe.tasks.language import runs
from treeprobe.tasks.language.corpus import TRAIN, VALID, map_tokens, pack_corpus
from treeprobe.tasks.language.runs import Run, load_run
from treeprobe.tasks.language.settings import Settings, choose_settings
from treeprobe.tasks.language.team import Team, join_team
from treeprobe.tasks.language.trainer import Progress, Trainer
from treeprobe.tasks.running.storage import library_versions, read_tensors, sole_writer, write_json, write_tensors

CHECKPOINT_SECONDS = 60.0
"""The most work that an interruption can lose."""

Reporter = Callable[[str, int, int], None]
"""Called with what is happening, the steps done, and the steps in all (0 where that is not known)."""


def train(
    text: Paths,
    out: StrPath,
    *,
    valid: Paths = (),
    vocabulary: StrPath | None = None,
    keep: Sequence[str] = (),
    init: StrPath | None = None,
    preset: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "float32",
    overwrite: bool = False,
    report: Reporter | None = None,
    **choices: Any,
) -> Run:
    """Train an LSTM language model into the folder ``out``. ``choices`` are fields of ``Settings``.

    ``keep`` are words for the vocabulary to hold however rare they are. Repeating a call resumes it if it was
    interrupted, and returns its run if it had finished. Under torchrun, the processes share each batch.
    """
    folder, texts, valid = Path(out), as_paths(text), as_paths(valid)
    check_folder(folder)
    if not texts:
        raise InputError("there is no text to train on; name at least one file")
    if init is not None and vocabulary is not None:
        raise InputError("a continued run keeps the words of the run that it starts from; leave out --vocabulary")
    if init is not None and folder.resolve() == Path(init).resolve():
        raise InputError("is the run to continue; write the new run to another folder", folder)
    base = None if init is None else load_run(init)
    settings = choose_settings(preset, base.settings if base else None, **choices)
    lexicon = base.lexicon if base else read_lexicon(vocabulary) if vocabulary else None
    sources = {"text": texts, "valid": valid, "vocabulary": [vocabulary] if vocabulary else []}
    sources["init"] = [base.folder / runs.WEIGHTS] if base else []
    digests = {role: [digest(path) for path in paths] for role, paths in sources.items()}
    if set(digests["text"]) & set(digests["valid"]):
        warnings.warn("a validation file is also a training file, so its perplexity says little", stacklevel=2)
    recipe = json.loads(json.dumps({"settings": asdict(settings), "digests": digests, "keep": sorted(set(keep))}))
    record = {"format": runs.FORMAT, "version": runs.FORMAT_VERSION, "recipe": recipe}

    with (
        join_team(device) as team,
        using_precision(precision, team.device),
        using_threads(threads),
        torch.random.fork_rng([team.device] * (team.device.type == "cuda")),
        sole_writer(folder, runs.FILES) if team.leads else nullcontext(),
    ):
        if settings.batch_size < team.size:
            raise InputError(f"{team.size} processes cannot share {settings.batch_size} rows; raise --batch-size")
        report = report if team.leads else None

        def pack() -> Lexicon:
            return pack_corpus(texts, valid, folder, settings, lexicon, recipe["keep"], report)

        if team.follow(team.leads and _prepare(folder, record, overwrite, pack, settings)):
            trainer, done = _fit(folder, record, settings, base, team, precision == "bf16", report)
            if team.leads:
                used = {"device": str(team.device), "processes": team.size, "threads": torch.get_num_threads()}
                record["preset"] = preset
                record["inputs"] = {role: [Path(path).name for path in paths] for role, paths in sources.items()}
                record["environment"] = {**used, "precision": precision, **library_versions()}
                runs.save_run(folder, trainer.model, {**record, "training": done})
            del trainer  # Windows cannot remove a file that is mapped
            if team.leads:
                _remove(folder, runs.SCRATCH)
        team.follow(True)
        return load_run(folder, str(team.device))


def _remove(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)


def _require_same(stored: dict[str, Any], recipe: dict[str, Any], what: str, folder: Path) -> None:
    settings = {**asdict(Settings()), **stored.get("settings", {})}
    names = [name.replace("_", " ") for name in settings if settings[name] != recipe["settings"].get(name)]
    names += [f"{role} file" for role, found in recipe["digests"].items() if stored["digests"].get(role) != found]
    if names := names + ["list of names"] * (stored.get("keep") != recipe["keep"]):
        advice = "choose another folder, or pass --overwrite"
        raise InputError(f"already holds {what} with another {', '.join(names[:4])}; {advice}", folder)


def _is_begun(folder: Path, recipe: dict[str, Any], strict: bool) -> bool:
    """Whether the folder has this recipe's checkpoint. Another's is an error if ``strict``."""
    if not (folder / runs.CHECKPOINT).exists():
        return False
    try:
        _, note = read_tensors(folder / runs.CHECKPOINT)
        runs.check_format(note, folder / runs.CHECKPOINT)
        _require_same(note["recipe"], recipe, "an unfinished run", folder)
    except InputError:
        if strict:
            raise
        return False
    return True


def _prepare(
    folder: Path, record: dict[str, Any], overwrite: bool, pack: Callable[[], Lexicon], settings: Settings
) -> bool:
    """Leave the folder with this recipe's tokens and checkpoint. False if it holds the finished run."""
    if (folder / runs.RECORD).exists() and not overwrite:
        _require_same(runs.read_record(folder)["recipe"], record["recipe"], "a run", folder)
        if _is_begun(folder, record["recipe"], strict=False):
            _remove(folder, runs.SCRATCH)
        return False
    resumes = _is_begun(folder, record["recipe"], strict=not overwrite)
    if resumes and all((folder / name).exists() for name in runs.SCRATCH):
        return True
    if not resumes:
        if (taken := [name for name in runs.FILES if (folder / name).exists()]) and not overwrite:
            raise InputError(f"already holds a {taken[0]}; choose another folder, or pass --overwrite", folder)
        _remove(folder, runs.SCRATCH)
        write_tensors(folder / runs.CHECKPOINT, {}, record)  # marks what follows as this recipe's
    try:
        lexicon = pack()
        _check_corpus(folder, settings)
    except InputError:
        if not resumes:
            _remove(folder, runs.SCRATCH)
        raise
    if lacking := [word for word in record["recipe"]["keep"] if not lexicon.knows(word)]:
        warnings.warn(f"the model will not know {len(lacking):,} names, such as {lacking[0]}", stacklevel=3)
    write_json(folder / runs.NEW_WORDS, lexicon.words, overwrite=True, indent=0)
    return True


def _check_corpus(folder: Path, settings: Settings) -> None:
    if (tokens := len(map_tokens(folder / TRAIN))) < 2 * settings.batch_size:
        cause = f"{tokens:,} training tokens are too few for batches of {settings.batch_size} rows"
        raise InputError(f"{cause}; add text, or lower --batch-size")
    if not len(map_tokens(folder / VALID)):
        if settings.optimiser == "sgd":
            raise InputError("sgd sets its rate by the validation loss, and no text is held out; pass --valid")
        if settings.hold_out:
            cause = f"the text has under {settings.hold_out} passages (<doc>s, or lines outside any)"
            warnings.warn(f"{cause}, so none is held out; pass --valid to measure perplexity", stacklevel=4)


def _fit(
    folder: Path,
    record: dict[str, Any],
    settings: Settings,
    base: Run | None,
    team: Team,
    mixed: bool,
    report: Reporter | None,
) -> tuple[Trainer, dict[str, Any]]:
    """Run a trainer to its end, with checkpoints, and describe the training."""
    lexicon = runs.read_words(folder / runs.NEW_WORDS)
    training, validation = map_tokens(folder / TRAIN), map_tokens(folder / VALID)
    torch.manual_seed(settings.seed)
    model = settings.new_model(len(lexicon))
    if base is not None:
        model.load_state_dict(base.model.state_dict())
    trainer = Trainer(model.to(team.device), settings, training, validation, lexicon.end, team, mixed)
    tensors, note = read_tensors(folder / runs.CHECKPOINT)
    if tensors:
        trainer.restore(tensors, Progress(**note["progress"]))
    del tensors
    team.follow(True)  # all have read the checkpoint before it is replaced
    saved = time.perf_counter()
    started, cpu_started = saved - note.get("seconds", 0), time.process_time() - note.get("cpu_seconds", 0)

    def save() -> dict[str, float]:
        spent = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
        state = trainer.state_dict()
        if team.leads:
            note = {**record, **spent, "progress": asdict(trainer.progress)}
            write_tensors(folder / runs.CHECKPOINT, state, note, overwrite=True)
        return spent

    for _ in trainer.steps():
        if team.follow(time.perf_counter() - saved >= CHECKPOINT_SECONDS):
            save()
            saved = time.perf_counter()
        if report is not None:
            recent = math.exp(min(trainer.progress.recent_loss or 0, 20))
            report(f"training, recent perplexity {recent:,.1f}", trainer.progress.steps, trainer.total)
    spent = save()  # so that an interruption while the run is being written costs nothing
    sizes = {"words": len(lexicon), "parameters": sum(weight.numel() for weight in model.parameters())}
    sizes |= {"train_tokens": len(training), "valid_tokens": len(validation)}
    unknown = float(np.mean(validation == lexicon.unknown)) if len(validation) else None
    outcome = {"perplexity": trainer.finish(), "valid_unknown_share": unknown}
    return trainer, {**sizes, **outcome, **spent, **asdict(trainer.progress)}
