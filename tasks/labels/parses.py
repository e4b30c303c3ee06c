"""Giving sentences the parses that an encoder reads and that their source lacks."""

import hashlib
import json
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.progress import tell_listener
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS, Parser
from treeprobe.graphs.text.parser_models import find_models
from treeprobe.graphs.text.passages import Passage
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.parsing.annotation import Options, Skip, parse_passages

_SAME_MODELS = "pass the --models that the run was trained with"


def _parser(folder: StrPath | None, language: str, phrases: bool) -> tuple[Parser, str]:
    """The parser, and its models' digest. The constituency model is the slow one, so it runs only for ``phrases``."""
    models = find_models(folder, language)
    digest = hashlib.sha256(json.dumps(models.digests(), sort_keys=True).encode()).hexdigest()
    packages = tuple(package for package in models.packages if phrases or package[0] != "constituency")
    return Parser(replace(models, packages=packages)), digest


def with_parses(
    entries: Sequence[Entry], graphs: Collection[str], models: StrPath | None, language: str, trained_with: str = ""
) -> list[Entry]:
    """The parser sees the words alone, and a parse that the source gave is kept.

    ``trained_with`` is the digest of the models that parsed a run's training sentences, if any did.
    """
    phrases, arcs = bool(set(graphs) - {"dependency"}), bool(set(graphs) - {"constituency"})
    treeless = {number for number, entry in enumerate(entries) if phrases and not entry.sentence.constituency}
    arcless = {number for number, entry in enumerate(entries) if arcs and not entry.sentence.dependencies}
    done, lacking = list(entries), sorted(treeless | arcless)
    if not lacking:
        return done
    advice = "shorten or remove it, or choose an encoder that needs no parse"
    for number in lacking:
        if len(entries[number].sentence.words) > MAX_PARSED_WORDS:
            raise entries[number].error(f"the sentence is over the parser's {MAX_PARSED_WORDS} words; {advice}")
    try:
        parser, digest = _parser(models, language, bool(treeless))
    except InputError as error:
        cause = f"the sentence lacks a parse that the encoder needs, and the parser cannot start ({error})"
        other = _SAME_MODELS if trained_with else "or choose an encoder that needs none, such as bilstm"
        raise entries[lacking[0]].error(f"{cause}; {other}") from None
    if treeless and not parser.models.has_trees:
        raise InputError("has no constituency model, which the encoder needs; choose other --models", models)
    if trained_with not in ("", digest):
        cause = f"the parser in {parser.models.folder} is not the one that parsed the training sentences"
        warnings.warn(f"{cause}, so its trees can mislead the run; {_SAME_MODELS}", stacklevel=2)
    passages = (Passage.from_words(entries[number].sentence.words) for number in lacking)
    outcomes = parse_passages(parser, passages, Options(trees_only=not arcless))
    for count, number in enumerate(lacking):
        tell_listener("parsing sentences", count, len(lacking))
        entry, outcome = entries[number], next(outcomes)
        if isinstance(outcome, Skip):
            raise entry.error(f"the sentence was not parsed ({outcome.reason}); {advice}")
        given, parsed = entry.sentence, outcome.sentence
        sentence = replace(
            given,
            dependencies=given.dependencies or parsed.dependencies,
            constituency=given.constituency or parsed.constituency,
        )
        done[number] = replace(entry, sentence=sentence, parser=digest)
    return done
