"""The steps that find, parse, rewrite and audit a corpus."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from heapq import merge
from itertools import islice, zip_longest
from pathlib import Path
from typing import cast

from typing_extensions import NotRequired, TypedDict

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.editing import replace_words
from treeprobe.graphs.io.files import write_bytes
from treeprobe.graphs.text.paragraphs import END
from treeprobe.graphs.text.parser import Parser
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.models.devices import using_threads
from treeprobe.tasks.coreference.candidates import (
    Candidate,
    find_candidates,
    find_tree_models,
    parse_candidates,
    read_candidates,
    write_candidates,
)
from treeprobe.tasks.coreference.evidence import Evidence, corpus_interaction
from treeprobe.tasks.coreference.materials import read_names
from treeprobe.tasks.coreference.pairs import Search, nearest_pairs
from treeprobe.tasks.coreference.rewriting import Edits, apply_substitution, sham_share
from treeprobe.tasks.language.corpus import is_held_out
from treeprobe.tasks.running.steps import Job

CANDIDATES, SENTENCES, HELD_OUT = "candidates.jsonl", "sentences.txt", "held-out.txt"
TEXT, LOG = "text.txt", "edits.jsonl"
EDIT_COUNTS = "licit_changed", "licit_changed_matching", "commanded", "commanded_changed", "other_words_changed"


class Size(TypedDict):
    sentences: int
    tokens: int
    too_deep: NotRequired[int]
    """For the candidates of bracket files: how many of the corpus's trees were skipped."""


def _line(words: Sequence[str]) -> bytes:
    return f"{' '.join(words)} {END}\n".encode()


def _in_order(shards: Iterable[Path]) -> Iterator[Candidate]:
    return merge(*map(read_candidates, shards), key=lambda candidate: (candidate.line, candidate.starts[0]))


def gather(
    job: Job, text: Path, tokenised: bool, hold_out: int, names: Path, pronouns: list[str], layout: str = "paragraphs"
) -> Size:
    """The training passages' candidates, with their places and as text."""
    found = find_candidates(text, Search(read_names(names), pronouns), tokenised, layout)
    trained_on = (each for each in found if not is_held_out(each.passage, hold_out))
    if not (count := write_candidates(job.folder / CANDIDATES, trained_on)):
        raise InputError(f"has no sentence with {' or '.join(pronouns)} before a listed name; check the names", text)
    tokens = 0
    with write_bytes(job.folder / SENTENCES, overwrite=True) as stream:
        for candidate in read_candidates(job.folder / CANDIDATES):
            stream.write(_line(candidate.words))
            tokens += len(candidate.words) + 1
    return {"sentences": count, "tokens": tokens}


def sample(
    job: Job,
    text: Path,
    tokenised: bool,
    hold_out: int,
    names: Path,
    pronouns: list[str],
    share: float,
    layout: str = "paragraphs",
) -> Size:
    """A share of the training sentences that are no candidates, and the held-out passages."""
    search, generator, counts = Search(read_names(names), pronouns), random.Random(0), Counter[str]()
    with (
        write_bytes(job.folder / SENTENCES, overwrite=True) as chosen,
        write_bytes(job.folder / HELD_OUT, overwrite=True) as held,
    ):
        for passage, words in read_sentences(text, tokenised, layout):
            if is_held_out(passage, hold_out):
                held.write(_line(words))
            elif generator.random() < share and not search.has_pair(words):
                chosen.write(_line(words))
                counts.update(sentences=1, tokens=len(words) + 1)
        if hold_out and not held.tell():
            raise InputError(f"has under {hold_out} passages, so none is held out; lower hold_out, or give valid", text)
    return {"sentences": counts["sentences"], "tokens": counts["tokens"]}


def parse(
    job: Job,
    candidates: Path,
    shard: int,
    shards: int,
    parser: str | None,
    digests: dict[str, str],
    max_words: int,
    known: Sequence[Path] = (),
) -> None:
    """Parse every ``shards``-th candidate. One whose words are in the ``known`` files has its tree from there.

    The ``digests`` of the parser's models are here to be part of the step's key.
    """
    mine = list(islice(read_candidates(candidates), shard, None, shards))
    trees = {each.words: each.tree for each in _in_order(known)}
    if new := [each for each in mine if each.words not in trees]:
        with using_threads(job.threads):
            parsed = parse_candidates(new, Parser(find_tree_models(parser), job.device), max_words)
            trees |= {each.words: each.tree for each in parsed}
    write_candidates(job.folder / CANDIDATES, (replace(each, tree=trees[each.words]) for each in mine))


def audit(job: Job, parsed: list[Path], names: Path, pronouns: list[str], command: str) -> Evidence:
    search = Search(read_names(names), pronouns, command)
    return corpus_interaction(candidate.pairs(search) for candidate in _in_order(parsed))


def substitute(
    job: Job,
    text: Path,
    parsed: list[Path],
    names: Path,
    pronouns: list[str],
    command: str,
    seed: int,
    sham: bool = False,
) -> Edits:
    search = Search(read_names(names), pronouns, command)
    share = sham_share(_in_order(parsed), search) if sham else None
    copy = partial(replace_words, text, job.folder / TEXT, overwrite=True)
    return apply_substitution(text, copy, job.folder / LOG, _in_order(parsed), search, seed, True, share)


def audit_again(
    job: Job, before: list[Path], after: list[Path], names: Path, pronouns: list[str], command: str
) -> Evidence:
    """Hold the candidates that were read back from a rewritten text against the originals, without its log.

    They are judged on their own trees if they have been parsed, and otherwise on the originals'. The result has the
    ``EDIT_COUNTS`` too.
    """
    search, counts, groups = Search(read_names(names), pronouns, command), Counter[str](), []
    for old, new in zip_longest(_in_order(before), _in_order(after)):
        if old is None or new is None or (old.line, len(old.words)) != (new.line, len(new.words)):
            raise InputError("rewriting moved a sentence's bounds; remove names that look like abbreviations", names)
        changed = {place for place, (one, other) in enumerate(zip(old.words, new.words)) if one != other}
        groups.append(replace(new, tree=new.tree or old.tree).pairs(search))
        for pair in nearest_pairs(groups[-1]):
            edited = pair.name_place in changed
            changed.discard(pair.name_place)
            if pair.bound:
                counts.update(commanded=1, commanded_changed=int(edited))
            elif edited:
                counts.update(licit_changed=1, licit_changed_matching=int(pair.match))
        counts["other_words_changed"] += len(changed)
    return cast(Evidence, {**corpus_interaction(groups), **{key: counts[key] for key in EDIT_COUNTS}})
