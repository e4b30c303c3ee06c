"""c-command against GUM: does a parser decide as its trees do, and do commanded names corefer?

Usage: gum.py GUM_FOLDER MODELS > gum.json
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from statsmodels.stats.proportion import proportion_confint

from treeprobe.graphs import Constituency, Sentence, load_parser, read_treebank
from treeprobe.graphs.io.files import read_lines
from treeprobe.graphs.syntax.c_command import RELATIONS
from treeprobe.tasks.coreference.materials import PRONOUNS
from treeprobe.tasks.coreference.pairs import PAPER_PRONOUNS, Pair, Search

PRONOUN_SETS = {"he, she": PAPER_PRONOUNS, "all five": tuple(PRONOUNS)}
BRACKET = re.compile(r"\((\d+)-([a-z]+)[^()]*(\))?|(\d+)\)")


@dataclass
class Annotated:
    sentence: Sentence
    entities: dict[int, str]
    """The entity of each word that heads a mention of a person."""

    def pairs(self, tree: Constituency | None, pronouns: Sequence[str], relation: str) -> list[Pair]:
        """A name is any proper noun that heads a mention of a person. Its gender plays no part here."""
        words, tags = self.sentence.words, self.sentence.upos
        assert tree
        assert tags
        heads = {place for place in self.entities if tags[place] == "PROPN"}
        search = Search({words[place]: "f" for place in heads}, pronouns, relation)
        return [pair for pair in search.pairs(words, tree) if pair.name_place in heads]


def mentions(path: Path) -> Iterator[list[tuple[str, int, int]]]:
    """Each sentence's mentions of persons, as entity, first word and last word."""
    found, opened = list[tuple[str, int, int]](), list[tuple[str, str, int]]()
    for _, line in read_lines(path):
        cells = line.split("\t")
        if not line:
            yield found
            found = []
        elif cells[0].isdigit() and (marks := re.search(r"(?:^|\|)Entity=([^|]+)", cells[9])):
            for entity, kind, closes, closed in BRACKET.findall(marks[1]):
                if entity:
                    opened.append((entity, kind, int(cells[0]) - 1))
                for place in reversed(range(len(opened))) if closes or closed else ():
                    if opened[place][0] == (entity or closed):
                        name, kind, first = opened.pop(place)
                        found += [(name, first, int(cells[0]) - 1)] * (kind == "person")
                        break


def read_split(folder: Path, split: str) -> Iterator[Annotated]:
    conllu = folder / f"{split}.conllu.xz"
    for sentence, spans in zip(read_treebank(conllu, folder / f"{split}.ptb.xz"), mentions(conllu), strict=True):
        assert sentence.dependencies
        depths = sentence.dependencies.depths()
        # A first conjunct heads its coordination too, so the narrowest mention comes last and wins.
        widest_first = sorted((span for span in spans if span[1] <= span[2]), key=lambda span: span[1] - span[2])
        heads = {min(range(first, last + 1), key=depths.__getitem__): entity for entity, first, last in widest_first}
        if (annotated := Annotated(sentence, heads)).pairs(sentence.constituency, tuple(PRONOUNS), "strict"):
            yield annotated


def share(count: int, total: int) -> dict[str, float]:
    low, high = proportion_confint(count, total, method="wilson")
    return {"count": count, "of": total, "share": round(count / total, 3), "low": round(low, 3), "high": round(high, 3)}


def agreement(
    annotated: list[Annotated], trees: Sequence[Constituency | None], pronouns: Sequence[str], relation: str
) -> dict[str, dict[str, float]]:
    table = Counter(
        (gum.commands, parsed.commands)
        for each, tree in zip(annotated, trees, strict=True)
        for gum, parsed in zip(*(each.pairs(t, pronouns, relation) for t in (each.sentence.constituency, tree)))
    )
    return {
        "agree": share(table[True, True] + table[False, False], table.total()),
        "commanded_in_gum_and_parse": share(table[True, True], table[True, True] + table[True, False]),
        "free_in_gum_and_parse": share(table[False, False], table[False, False] + table[False, True]),
    }


def coreference(annotated: list[Annotated], pronouns: Sequence[str], relation: str) -> dict[str, dict[str, float]]:
    """``predicate`` counts those that corefer by saying who someone is, as in "he is John"."""
    table, predicates = Counter[tuple[bool, bool]](), 0
    for each in annotated:
        arcs = each.sentence.dependencies
        assert arcs
        assert arcs.relations
        copular = {head for head, label in zip(arcs.heads, arcs.relations) if label == "cop"}
        for pair in each.pairs(each.sentence.constituency, pronouns, relation):
            same = each.entities.get(pair.pronoun_place) == each.entities[pair.name_place]
            table[pair.commands, same] += 1
            is_predicate = pair.name_place in copular or arcs.relations[pair.name_place] == "xcomp"
            predicates += pair.commands and same and is_predicate
    commanded, free = (share(table[key, True], table[key, True] + table[key, False]) for key in (True, False))
    return {"commanded_corefer": {**commanded, "predicate": predicates}, "free_corefer": free}


def main(folder: Path, models: str) -> None:
    held_out = [each for split in ("dev", "test") for each in read_split(folder, split)]
    everything, parser = [*read_split(folder, "train"), *held_out], load_parser(models)
    trees = parser.bracket(parser.tag([Sentence(each.sentence.words) for each in held_out]))
    rows = [
        {
            "pronouns": name,
            "command": relation,
            "parser_on_dev_and_test": agreement(held_out, trees, pronouns, relation),
            "coreference_in_dev_and_test": coreference(held_out, pronouns, relation),
            "coreference_in_all_splits": coreference(everything, pronouns, relation),
        }
        for name, pronouns in PRONOUN_SETS.items()
        for relation in RELATIONS
    ]
    print(json.dumps({"version": 1, "parsed_sentences": len(held_out), "results": rows}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
