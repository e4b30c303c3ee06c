"""Each model's most confident errors, drawn as the graphs that it was given."""

from collections.abc import Iterator

import numpy as np

from treeprobe.graphs.drawing import draw_svg
from treeprobe.models.encoders import find_encoder
from treeprobe.tasks.agreement.explanation import graph_seen
from treeprobe.tasks.agreement.items import LABELS, Item, read_item_files
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.agreement.study.results import Results
from treeprobe.tasks.classification.study.plan import Condition
from treeprobe.tasks.classification.study.tables import stage_of
from treeprobe.tasks.reporting.pages import Block, Heading, Paragraph, Picture

_EACH = 3
_LONGEST = 25
_SUBJECT, _ATTRACTOR, _VERB = "#bfe3d6", "#f8cfb0", "#d9dee5"


def _drawing(item: Item, settings: Settings) -> str:
    tree, words = graph_seen(item, find_encoder(settings.encoder), settings)
    colours = {item.verb: _VERB}
    if item.subject is not None:
        others = (item.singular_nouns if item.plural else item.plural_nouns) or ()
        colours |= {item.subject: _SUBJECT} | {noun: _ATTRACTOR for noun in others if item.subject < noun < item.verb}
    return draw_svg(tree, words, colours)


def confident_errors(results: Results, training: str, suffix: str) -> Iterator[Block]:
    study = results.study
    short = {
        test: {
            place: item
            for place, item in enumerate(read_item_files(facts.files))
            if len(item.sentence.words) <= _LONGEST
        }
        for test, facts in results.tests.items()
        if study.errors_from is None or test in study.errors_from
    }
    if not short:
        return
    yield Heading("The most confident errors")
    yield Paragraph(
        f"These are the wrong answers of which each model was surest{stage_of(results, 0)}"
        f"{' (by the log-odds, averaged over seeds)' * (len(study.seeds) > 1)}, among the sentences of up to "
        f"{_LONGEST} words in {', '.join(short)}. Each is drawn as the graph that the model read. Where they are "
        "known, the subject is green and the attractors are orange."
    )
    for number, name in enumerate(study.models(), 1):
        if (chosen := results.chosen(Condition(training, name))) is None:
            continue
        wrong = []
        for test, items in short.items():
            if answers := results.log_odds.get((Condition(training, name), test)):
                against = np.mean(list(answers.values()), 0) * np.where(results.tests[test].targets, -1, 1)
                wrong += [(against[place], test, item) for place, item in items.items() if against[place] > 0]
        yield Heading(name, 3)
        if not wrong:
            yield Paragraph("There are none to show.")
        for rank, (odds, test, item) in enumerate(sorted(wrong, key=lambda entry: -entry[0])[:_EACH], 1):
            caption = (
                f"{' '.join(item.masked_words())} ({test}, {item.id}). The verb is {item.label}; the model gives "
                f"{LABELS[not item.plural]} a probability of {1 / (1 + np.exp(-odds)):.3f}."
            )
            yield Picture(f"error-{number}-{rank}{suffix}", caption, {"svg": _drawing(item, chosen.settings).encode()})
