"""From text or trees to a language model's folder, resuming where an earlier attempt stopped."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath, check_folder
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.text.prose import text_files
from treeprobe.graphs.text.spelling import as_texts
from treeprobe.models.devices import using_precision, using_threads
from treeprobe.models.internals import cpu_has_bfloat16
from treeprobe.models.language.vocabulary import Lexicon, read_lexicon
from treeprobe.tasks.language import runs
from treeprobe.tasks.language.corpus import TRAIN, VALID, count_words, map_tokens, pack_corpus
from treeprobe.tasks.language.runs import Run, load_run
from treeprobe.tasks.language.settings import Settings, choose_settings
from treeprobe.tasks.language.team import Team, join_team
from treeprobe.tasks.language.trainer import Trainer
from treeprobe.tasks.language.treebanks import Skipped, tree_files
from treeprobe.tasks.running.runs import WEIGHTS, Recipe, Record, RunStore, file_names, make_recipe
from treeprobe.tasks.running.storage import library_versions, read_json, sole_writer, write_json

CHECKPOINT_SECONDS = 60.0
"""The most work that an interruption can lose."""

Reporter = Callable[[str, int, int], None]
"""Called with what is happening, the steps done, and the steps in all (0 where that is not known)."""


def train(
    text: Source,
    out: StrPath,
    *,
    trees: Source = (),
    valid: Source = (),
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
    """Train a language model into the folder ``out``. ``choices`` are fields of ``Settings``.

    An LSTM learns from ``text`` and the words of ``trees``, and an RNNG from ``trees``. With those, ``valid`` is trees.
    ``keep`` are words for the vocabulary to hold however rare they are. Repeating a call resumes it if it was
    interrupted, and returns its run if it had finished. Under torchrun, the processes share each batch.
    """
    folder, texts, treebanks = Path(out), text_files(text), tree_files(trees)
    held_out = tree_files(valid, "valid") if treebanks else text_files(valid, "valid")
    check_folder(folder)
    if not texts and not treebanks:
        raise InputError("there is no text to train on; name at least one file, or pass --trees")
    if init is not None and vocabulary is not None:
        raise InputError("a continued run keeps the words of the run that it starts from; leave out --vocabulary")
    if init is not None and folder.resolve() == Path(init).resolve():
        raise InputError("is the run to continue; write the new run to another folder", folder)
    base = None if init is None else load_run(init)
    settings = choose_settings(preset, base.settings if base else None, **choices)
    if settings.architecture == "rnng" and not treebanks:
        raise InputError("an RNNG learns from trees; pass bracket files as --trees, which `parse` makes from text")
    lexicon = base.lexicon if base else read_lexicon(vocabulary) if vocabulary else None
    sources = {"text": texts, "valid": held_out, "vocabulary": [vocabulary] if vocabulary else []}
    sources["init"] = [base.folder / WEIGHTS] if base else []
    if treebanks:
        sources["trees"] = treebanks
    store, recipe = runs.run_store(folder), make_recipe(settings, sources, keep=sorted(set(as_texts(keep))))
    if set(recipe["digests"]["trees" if treebanks else "text"]) & set(recipe["digests"]["valid"]):
        warnings.warn("a validation file is also a training file, so its perplexity says little", stacklevel=2)

    with (
        join_team(device) as team,
        using_precision(_product_precision(precision, team.device), team.device),
        using_threads(threads),
        torch.random.fork_rng([team.device] * (team.device.type == "cuda")),
        sole_writer(folder, runs.FILES) if team.leads else nullcontext(),
    ):
        if settings.batch_size < team.size:
            raise InputError(f"{team.size} processes cannot share {settings.batch_size} rows; raise --batch-size")
        report = report if team.leads else None

        def pack() -> Lexicon:
            skipped = Skipped()
            found = pack_corpus(texts, held_out, folder, settings, lexicon, recipe["keep"], report, treebanks, skipped)
            skipped.warn(settings.stack_size)
            if treebanks:
                notes = {"labels": found.labels, "skipped": asdict(skipped)}
                write_json(folder / runs.TREE_NOTES, notes, overwrite=True)
            return found

        if team.follow(team.leads and _prepare(store, recipe, overwrite, pack, settings)):
            trainer, done = _fit(store, recipe, settings, base, team, precision == "bf16", report)
            if team.leads:
                used = {"device": str(team.device), "processes": team.size, "threads": torch.get_num_threads()}
                record: Record = {"recipe": recipe, "preset": preset, "inputs": file_names(sources)}
                record["environment"] = {**used, "precision": precision, **library_versions()}
                runs.save_run(store, trainer.model, record | {"training": done})
            del trainer  # Windows cannot remove a file that is mapped
            if team.leads:
                store.remove(runs.SCRATCH)
        team.follow(True)
        return load_run(folder, str(team.device))


def _product_precision(precision: str, device: torch.device) -> str:
    """On a CPU, bf16 is the trainer's autocast alone."""
    if (precision, device.type) != ("bf16", "cpu"):
        return precision
    if not cpu_has_bfloat16():
        raise InputError("precision bf16 is for CUDA devices, or a CPU with bfloat16 instructions; leave it out")
    return "float32"


def _prepare(store: RunStore, recipe: Recipe, overwrite: bool, pack: Callable[[], Lexicon], settings: Settings) -> bool:
    """Leave the folder with this recipe's tokens and checkpoint. False if it holds the finished run."""
    if not overwrite and store.is_finished(recipe, runs.SCRATCH):
        return False
    folder, resumes = store.folder, store.is_begun(recipe, overwrite, runs.FILES)
    packed = (*runs.PACKED, runs.TREE_NOTES) if "trees" in recipe["digests"] else runs.PACKED
    if resumes and all((folder / name).exists() for name in packed):
        store.seal(packed)
        return True
    if not resumes:
        store.remove(runs.SCRATCH)
        store.write_checkpoint(recipe, {})  # marks what follows as this recipe's
    try:
        lexicon = pack()
        _check_corpus(folder, settings, len(lexicon), bool(recipe["digests"]["valid"]))
    except InputError:
        if not resumes:
            store.remove(runs.SCRATCH)
        raise
    if lacking := [word for word in recipe["keep"] if not lexicon.knows(word)]:
        warnings.warn(f"the model will not know {len(lacking):,} names, such as {lacking[0]}", stacklevel=3)
    write_json(folder / runs.NEW_WORDS, lexicon.words, overwrite=True, indent=0)
    store.seal(packed)
    return True


def _check_corpus(folder: Path, settings: Settings, words: int, valid_given: bool) -> None:
    if (tokens := count_words(map_tokens(folder / TRAIN), words)) < 2 * settings.batch_size:
        cause = f"{tokens:,} training tokens are too few for batches of {settings.batch_size} rows"
        raise InputError(f"{cause}; add text, or lower --batch-size")
    if not len(map_tokens(folder / VALID)):
        if valid_given:
            raise InputError("every tree of --valid is too deep or too long; raise --stack-size, or give other trees")
        if settings.optimiser == "sgd":
            raise InputError("sgd sets its rate by the validation loss, and no text is held out; pass --valid")
        if settings.hold_out:
            cause = f"the text has under {settings.hold_out} passages (trees, <doc>s, or paragraphs outside any)"
            warnings.warn(f"{cause}, so none is held out; pass --valid to measure perplexity", stacklevel=4)


def _fit(
    store: RunStore,
    recipe: Recipe,
    settings: Settings,
    base: Run | None,
    team: Team,
    mixed: bool,
    report: Reporter | None,
) -> tuple[Trainer, dict[str, Any]]:
    """Run a trainer to its end, with checkpoints, and describe the training."""
    folder = store.folder
    notes = read_json(folder / runs.TREE_NOTES) if "trees" in recipe["digests"] else {}
    lexicon = runs.read_words(folder / runs.NEW_WORDS, notes.get("labels", ()))
    training, validation = map_tokens(folder / TRAIN), map_tokens(folder / VALID)
    torch.manual_seed(settings.seed)
    model = settings.new_model(len(lexicon), lexicon.end, lexicon.labels)
    if base is not None:
        model.load_state_dict(base.model.state_dict())
    trainer = Trainer(model.to(team.device), settings, training, validation, lexicon.end, team, mixed)

    def after_step() -> None:
        if report is not None:
            recent = math.exp(min(trainer.progress.recent_loss or 0, 20))
            report(f"training, recent perplexity {recent:,.1f}", trainer.progress.steps, trainer.total)

    spent = store.fit(trainer, recipe, True, CHECKPOINT_SECONDS, after_step, team.leads, team.follow)
    sizes = {"words": len(lexicon), "parameters": sum(weight.numel() for weight in model.parameters())}
    sizes["train_tokens"], sizes["valid_tokens"] = (count_words(part, len(lexicon)) for part in (training, validation))
    unknown = int((validation == lexicon.unknown).sum()) / sizes["valid_tokens"] if len(validation) else None
    outcome = {"perplexity": trainer.finish(), "valid_unknown_share": unknown}
    return trainer, {**sizes, **notes, **outcome, **spent, **asdict(trainer.progress)}
