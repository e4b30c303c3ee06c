"""A trained run's answer for a sentence that someone typed."""

import re
from collections.abc import Sequence

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.sentence import MAX_WORDS, Sentence
from treeprobe.graphs.text.parser import load_parser
from treeprobe.graphs.text.splitting import ABBREVIATION, tokenise
from treeprobe.graphs.trees import MissingParseError
from treeprobe.tasks.agreement.dataset import DatasetBuilder
from treeprobe.tasks.agreement.evaluation import Predictions, Row
from treeprobe.tasks.agreement.items import Item
from treeprobe.tasks.agreement.task import Run, load_run
from treeprobe.tasks.parsing.annotation import Options, Skip, parse_passages
from treeprobe.tasks.parsing.neutral import VerbPassage
from treeprobe.tasks.reporting.results import Results

_GAP = re.compile(r"\[mask\]|\*\*\*mask\*\*\*|<mask>", re.IGNORECASE)
_ABBREVIATION = re.compile(rf"\b((?:[A-Za-z]\.){{2,}}|(?:{ABBREVIATION})\.)")


class TypedPredictions(Predictions):
    """Predictions for sentences whose verb has no true number."""

    def rows(self) -> list[Row]:
        return [{**row, "label": None} for row in super().rows()]

    def summary(self) -> Results:  # type: ignore[override]
        raise InputError("typed sentences have no labels to be scored against; evaluate items")


def _words(text: str) -> list[str]:
    """An abbreviation keeps its stops, which would otherwise seem to end the sentence."""
    parts = _ABBREVIATION.split(text)
    return [word for place, part in enumerate(parts) for word in ([part] if place % 2 else tokenise(part))]


def _passage(text: str, verb: str) -> VerbPassage:
    sides = _GAP.split(text)
    if len(sides) != 2:
        raise InputError(f"{quote(text)} has {len(sides) - 1} masks; write [MASK] once, where the verb goes")
    if sides[0][-1:].isalnum() or re.match(r"(?!n['\u2019]t\b)\w", sides[1]):
        raise InputError(f"{quote(text)} has letters joined to its mask; let [MASK] stand for the whole verb")
    before, after = map(_words, sides)
    words = (*before, verb, *after)
    if len(words) > MAX_WORDS:
        raise InputError(f"{quote(text)} is over {MAX_WORDS:,} words long; shorten it")
    return VerbPassage.of(words, len(before), plural=True)


def _parses(passages: list[VerbPassage], models: StrPath | None) -> list[Sentence]:
    sentences = []
    for outcome in parse_passages(load_parser(models), passages, Options(neutral=True)):
        if isinstance(outcome, Skip):
            raise InputError(f"{quote(outcome.text)} was not parsed ({outcome.reason}); shorten or reword it")
        sentences.append(outcome.sentence)
    return sentences


def predict_text(
    run: Run | StrPath, texts: str | Sequence[str], *, verb: str = "be", models: StrPath | None = None
) -> TypedPredictions:
    """Score English sentences that have [MASK] for their verb.

    For an encoder that needs a parse, the parser sees the base form ``verb`` in the gap, tagged as a past tense.
    A stand-in with a number would draw the parser to a subject of that number, and the encoder after it.
    """
    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts:
        raise InputError("there is no sentence to score; give one")
    if not verb.isalpha():
        raise InputError(f"the verb is {quote(verb)}; give one word in its base form, such as sit")
    passages = [_passage(text, verb) for text in texts]
    run = run if isinstance(run, Run) else load_run(run)
    encoder = run.model.encoder
    sentences = _parses(passages, models) if encoder.graphs else [Sentence(each.words or ()) for each in passages]
    builder = DatasetBuilder(type(encoder), run.settings)
    for text, passage, sentence in zip(texts, passages, sentences):
        try:
            builder.add(Item(text, sentence, passage.verb, False))
        except MissingParseError:
            raise InputError(
                "has no constituency model, which the encoder needs; choose other --models", models
            ) from None
    return TypedPredictions.of(run, builder.build())
