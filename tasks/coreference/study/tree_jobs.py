"""The steps that divide, sample and rewrite a corpus of bracket files, which needs no parser.

A candidate's ``line`` is its number among the candidates, from 1, and its ``starts`` are its words' numbers, from 0.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.editing import Replacement
from treeprobe.graphs.io.files import read_lines, write_bytes
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.treebanks.treebank import read_treebank, sentence_from
from treeprobe.graphs.treebanks.writers import bracket_text
from treeprobe.tasks.coreference.candidates import Candidate, read_candidates, write_candidates
from treeprobe.tasks.coreference.materials import read_names
from treeprobe.tasks.coreference.pairs import Search
from treeprobe.tasks.coreference.rewriting import Edits, apply_substitution, sham_share
from treeprobe.tasks.coreference.study.corpus_jobs import CANDIDATES, LOG, Size
from treeprobe.tasks.language.corpus import is_held_out
from treeprobe.tasks.language.treebanks import is_too_deep, steps_of
from treeprobe.tasks.running.steps import Job

TREES, OTHERS, HELD_OUT = "trees.ptb", "others.ptb", "held-out.ptb"


def divide(job: Job, trees: list[Path], hold_out: int, names: Path, pronouns: list[str], stack_size: int) -> Size:
    """Write the training candidates as ``TREES`` and ``CANDIDATES``, and the rest as ``OTHERS`` and ``HELD_OUT``.

    Trees that are too deep are skipped as ``lm train`` skips them, so that both hold out the same ones.
    """
    search, counts = Search(read_names(names), pronouns), Counter[str]()

    def usable() -> Iterator[Sentence]:
        for sentence in (each for path in trees for each in read_treebank(trees=path)):
            if is_too_deep(steps_of(sentence), stack_size):
                counts["too_deep"] += 1
            else:
                yield sentence

    with ExitStack() as stack:
        parts = {name: stack.enter_context(write_bytes(job.folder / name, True)) for name in (TREES, OTHERS, HELD_OUT)}

        def candidates() -> Iterator[Candidate]:
            for passage, sentence in enumerate(usable()):
                words = sentence.words
                part = HELD_OUT if is_held_out(passage, hold_out) else TREES if search.has_pair(words) else OTHERS
                parts[part].write(bracket_text(sentence).encode())
                if part == TREES:
                    counts.update(sentences=1, tokens=len(words) + 1)
                    yield Candidate(counts["sentences"], passage, words, (*range(len(words)),), sentence.constituency)

        if not write_candidates(job.folder / CANDIDATES, candidates()):
            cause = f"has no sentence with {' or '.join(pronouns)} before a listed name; check the names"
            raise InputError(cause, trees[0])
        if hold_out and not parts[HELD_OUT].tell():
            raise InputError(
                f"the corpus has under {hold_out} trees, so none is held out; lower hold_out, or give valid"
            )
        if not parts[OTHERS].tell():
            raise InputError("every tree of the corpus is a candidate or held out; add the rest of the text", trees[0])
    return {"sentences": counts["sentences"], "tokens": counts["tokens"], "too_deep": counts["too_deep"]}


def sample(job: Job, others: Path, share: float) -> Size:
    """Write a share of the ``OTHERS`` as ``TREES``."""
    generator, counts = random.Random(0), Counter[str]()
    with write_bytes(job.folder / TREES, overwrite=True) as stream:
        for _, line in read_lines(others):
            if line and generator.random() < share:
                stream.write(f"{line}\n".encode())
                counts.update(sentences=1, tokens=len(sentence_from(trees=line).words) + 1)
    if share and not counts:
        raise InputError(f"a background of {share} holds no sentence; raise it, or make it 0")
    return {"sentences": counts["sentences"], "tokens": counts["tokens"]}


def _write_edited(out: Path, candidates: Sequence[Candidate], replacements: Iterable[Replacement]) -> None:
    names = defaultdict[int, dict[int, str]](dict)
    for each in replacements:
        names[each.line][each.start] = each.new
    with write_bytes(out, overwrite=True) as stream:
        for candidate in candidates:
            words = tuple(names[candidate.line].get(place, word) for place, word in enumerate(candidate.words))
            stream.write(bracket_text(Sentence(words, constituency=candidate.tree)).encode())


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
    """Write the candidates, whose trees are the file ``text``, as ``TREES`` with new names."""
    search = Search(read_names(names), pronouns, command)
    candidates = [each for path in parsed for each in read_candidates(path)]
    share = sham_share(candidates, search) if sham else None
    write = partial(_write_edited, job.folder / TREES, candidates)
    return apply_substitution(text, write, job.folder / LOG, candidates, search, seed, True, share)


def read_back(job: Job, trees: Path) -> None:
    """Write rewritten ``TREES`` as ``CANDIDATES``, for the second audit."""
    found = (
        Candidate(number, number, each.words, (*range(len(each.words)),), each.constituency)
        for number, each in enumerate(read_treebank(trees=trees), 1)
    )
    write_candidates(job.folder / CANDIDATES, found)
