"""Items with a parser's trees in place of their own, to measure what a model owes to gold ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from treeprobe.graphs.io.files import Paths, StrPath, as_paths, check_input, check_output
from treeprobe.graphs.text.parser import Parser, load_parser
from treeprobe.graphs.text.passages import Passage
from treeprobe.tasks.agreement.extraction import Written
from treeprobe.tasks.agreement.items import Item, read_item_files, write_items
from treeprobe.tasks.parsing.annotation import Options, Skip, parse_shard
from treeprobe.tasks.parsing.neutral import VerbPassage

_AT_ONCE = 500


def _passage(item: Item, neutral: bool) -> Passage:
    words = item.sentence.words
    if neutral:
        return VerbPassage.of(words, item.verb, item.plural)
    return Passage(" ".join(words), words=words)


def reparse_items(items: Iterable[Item], parser: Parser, neutral: bool, skipped: Counter[str]) -> Iterator[Item]:
    """Only the parses change: each item keeps its label, subject and attractors, whatever the parser makes of it."""
    pending = iter(items)
    while chunk := list(islice(pending, _AT_ONCE)):
        passages = list(dict.fromkeys(_passage(item, neutral) for item in chunk))
        outcomes = dict(zip(passages, parse_shard(parser, passages, Options(neutral=neutral)), strict=True))
        for item in chunk:
            outcome = outcomes[_passage(item, neutral)]
            if isinstance(outcome, Skip):
                skipped[outcome.reason] += 1
                continue
            arcs, tree = outcome.sentence.dependencies, outcome.sentence.constituency
            yield replace(item, sentence=replace(item.sentence, dependencies=arcs, constituency=tree))


def reparse(
    items: Paths,
    out: StrPath,
    *,
    models: StrPath | None = None,
    neutral: bool = False,
    device: str = "cpu",
    overwrite: bool = False,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> Written:
    """Parse English items again. With ``neutral`` the parser does not see the number of the item's verb."""
    check_output(out, overwrite)
    for path in as_paths(items):
        check_input(path)
    skipped: Counter[str] = Counter()

    def told(numbered: tuple[int, Item]) -> Item:
        report(f"parsed {numbered[0]:,} items", 0, 0)
        return numbered[1]

    parsed = reparse_items(read_item_files(as_paths(items)), load_parser(models, "en", device), neutral, skipped)
    return Written(write_items(map(told, enumerate(parsed, 1)), out, overwrite), dict(skipped.most_common()))
