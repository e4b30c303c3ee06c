"""The paper's substitution: each name that may corefer with its pronoun gets that pronoun's gender."""

import json
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, cast

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.editing import Replacement, replace_words
from treeprobe.graphs.io.files import StrPath, check_output, digest, plain_name, write_bytes
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.text.paragraphs import check_layout
from treeprobe.graphs.text.parser import MAX_PARSED_WORDS
from treeprobe.graphs.text.passages import Passage
from treeprobe.graphs.text.splitting import tokenise
from treeprobe.tasks.coreference.candidates import MAX_WORDS, Candidate, find_candidates, find_tree_models
from treeprobe.tasks.coreference.materials import GENDERS, Names, doubtful_names, read_names
from treeprobe.tasks.coreference.pairs import PAPER_PRONOUNS, Search, nearest_pairs
from treeprobe.tasks.parsing.annotation import Options, Skip
from treeprobe.tasks.parsing.progress import make_recipe, open_progress, progress_folder
from treeprobe.tasks.running.workers import open_workers

LOG_FORMAT, LOG_VERSION = "treeprobe rewrite log", 1


class Edits(TypedDict):
    candidates: int
    unparsed: int
    edits: int
    changed_gender: int
    left_alone: dict[str, int]


def substitutes(names: Names) -> dict[str, list[str]]:
    """The names to draw from for each gender: single words and, where there is a choice, not doubtful ones."""
    pools = {}
    for gender in GENDERS:
        single = sorted(name for name in names if names[name] == gender and tokenise(name) == [name])
        if not single:
            raise InputError(f"the names include no single word of gender {gender} to substitute; add some")
        pools[gender] = [name for name in single if name not in doubtful_names()] or single
    return pools


def sham_share(parsed: Iterable[Candidate], search: Search) -> float:
    """The share of persons' names that are licit, and so the chance at which a sham replaces as many as a rewrite."""
    bound = Counter(pair.bound for each in parsed for pair in nearest_pairs(each.pairs(search)) if pair.person)
    return bound[False] / max(bound.total(), 1)


def apply_substitution(
    text: StrPath,
    write: Callable[[Iterator[Replacement]], None],
    log: StrPath,
    parsed: Iterable[Candidate],
    search: Search,
    seed: int,
    overwrite: bool,
    sham: float | None = None,
) -> Edits:
    """Have ``write`` make the edits, given the text's candidates in order; log them, and count what was done.

    With ``sham``, each person's name is replaced with that probability, whether or not a pronoun commands it.
    """
    pools, totals, left = substitutes(search.names), Counter[str](), Counter[str]()
    sparing = "commanded" if sham is None else "not drawn"
    header = {
        "format": LOG_FORMAT, "version": LOG_VERSION, "text_sha256": digest(text), "seed": seed,
        "pronouns": list(search.pronouns), "command": search.relation, **({} if sham is None else {"sham": sham}),
    }  # fmt: skip
    with write_bytes(log, overwrite) as stream:

        def record(entry: dict[str, Any]) -> None:
            stream.write(f"{json.dumps(entry, ensure_ascii=False)}\n".encode())

        def replacements() -> Iterator[Replacement]:
            for candidate in parsed:
                totals["candidates"] += 1
                if candidate.tree is None:
                    totals["unparsed"] += 1
                    record(
                        {"line": candidate.line, "start": candidate.starts[0], "unparsed_words": len(candidate.words)}
                    )
                for pair in nearest_pairs(candidate.pairs(search)):
                    line, start = candidate.place(pair.name_place)
                    spared = (
                        pair.bound if sham is None else random.Random(f"sham {seed} {line} {start}").random() >= sham
                    )
                    if spared or not pair.person:
                        left[sparing if spared else "no person"] += 1
                        continue
                    # Each place has its own draw, so that an edit does not depend on the parses before it.
                    new = random.Random(f"{seed} {line} {start}").choice(pools[pair.gender])
                    edit = Replacement(line, start, pair.name, new)
                    totals.update(edits=1, changed_gender=int(not pair.match))
                    pronoun_line, pronoun_start = candidate.place(pair.pronoun_place)
                    earlier = {"pronoun_line": pronoun_line} if pronoun_line < line else {}
                    record({**vars(edit), "pronoun": pair.pronoun, "pronoun_start": pronoun_start, **earlier})
                    yield edit

        record(header)
        write(replacements())
    counts = {key: totals[key] for key in ("candidates", "unparsed", "edits", "changed_gender")}
    return cast(Edits, {**counts, "left_alone": {reason: left[reason] for reason in (sparing, "no person")}})


def rewrite(
    text: StrPath,
    out: StrPath,
    *,
    log: StrPath | None = None,
    names: Source | None = None,
    pronouns: Sequence[str] = PAPER_PRONOUNS,
    command: str = "extended",
    seed: int = 0,
    tokenised: bool = False,
    layout: str = "paragraphs",
    models: StrPath | None = None,
    max_words: int = MAX_WORDS,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    report: Callable[[str, int, int], None] = lambda *_: None,
) -> dict[str, Any]:
    """Copy a text with each licit name replaced, by a random one of the gender of the last pronoun before it.

    A name stays if any pronoun commands it, or if it is no person there. ``models`` is a stanza model folder.
    Repeating the call resumes an interrupted one.
    """
    check_layout(layout, tokenised)
    search = Search(read_names(names), pronouns, command)
    log = log or Path(out).with_name(f"{plain_name(out).stem}.edits.jsonl")
    if len({os.path.realpath(path) for path in (text, out, log)}) < 3:
        raise InputError("the text, the rewritten text and the log must be three files; choose other names", out)
    for path in (out, log):
        check_output(path, overwrite or progress_folder(Path(out)).exists())  # in which case `claim` decides
    substitutes(search.names)
    if os.path.exists(text) and not os.path.isfile(text):
        raise InputError("is not an ordinary file, and the text is read more than once; name a file", text)
    candidates = partial(find_candidates, text, search, tokenised, layout)

    def write(parsed: Iterable[Candidate], overwrite: bool) -> dict[str, Any]:
        copy = partial(replace_words, text, out, overwrite=overwrite)
        return {
            "out": str(out),
            "log": str(log),
            **apply_substitution(text, copy, log, parsed, search, seed, overwrite),
        }

    def passages() -> Iterator[Passage]:
        return (Passage(" ".join(each.words), words=each.words) for each in candidates())

    if next(candidates(), None) is None:
        return write((), overwrite)
    found, options = find_tree_models(models), Options(max_words=min(max_words, MAX_PARSED_WORDS), trees_only=True)
    recipe = make_recipe(text, layout, found, options) | {"log": os.path.relpath(log, Path(out).parent)}
    with open_progress(text, Path(out), recipe, overwrite) as progress:
        progress.claim([Path(out), Path(log)], overwrite)
        with open_workers(jobs, scheduler, device) as workers:
            outcomes = progress.parse(passages, found, options, workers, report)
        trees = (None if isinstance(each, Skip) else each.sentence.constituency for each in outcomes)
        return write((replace(each, tree=tree) for each, tree in zip(candidates(), trees, strict=True)), True)
