"""Giving sentences the parses that an encoder reads and that their source lacks."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS, load_parser
from treeprobe.graphs.text.passages import Passage
from treeprobe.tasks.labels.entries import Entry
from treeprobe.tasks.parsing.annotation import Options, Skip, parse_passages


def with_parses(
    entries: Sequence[Entry], graphs: Collection[str], models: StrPath | None, language: str
) -> list[Entry]:
    """The parser sees the words alone, and a parse that the source gave is kept."""
    phrases, arcs = bool(set(graphs) - {"dependency"}), bool(set(graphs) - {"constituency"})
    lacking = [
        number
        for number, entry in enumerate(entries)
        if (phrases and not entry.sentence.constituency) or (arcs and not entry.sentence.dependencies)
    ]
    done, advice = list(entries), "shorten or remove it, or choose an encoder that needs no parse"
    if not lacking:
        return done
    for number in lacking:
        if len(entries[number].sentence.words) > MAX_PARSED_WORDS:
            raise entries[number].error(f"the sentence is over the parser's {MAX_PARSED_WORDS} words; {advice}")
    try:
        parser = load_parser(models, language)
    except InputError as error:
        cause = f"the sentence lacks a parse that the encoder needs, and the parser cannot start ({error})"
        raise entries[lacking[0]].error(f"{cause}; or choose an encoder that needs none, such as bilstm") from None
    if not parser.models.has_trees and phrases and not all(entries[n].sentence.constituency for n in lacking):
        raise InputError("has no constituency model, which the encoder needs; choose other --models", models)
    passages = (Passage.from_words(entries[number].sentence.words) for number in lacking)
    for number, outcome in zip(lacking, parse_passages(parser, passages, Options(trees_only=not arcs)), strict=True):
        entry = entries[number]
        if isinstance(outcome, Skip):
            raise entry.error(f"the sentence was not parsed ({outcome.reason}); {advice}")
        given, parsed = entry.sentence, outcome.sentence
        sentence = replace(
            given,
            dependencies=given.dependencies or parsed.dependencies,
            constituency=given.constituency or parsed.constituency,
        )
        done[number] = replace(entry, sentence=sentence)
    return done
