"""Probabilistic context-free grammars with marked heads: the paper's, and users' own."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, read_lines
from treeprobe.graphs.text.spelling import composed

MAX_EXPANSIONS = 200_000

_RULE = re.compile(r"\s*(\w[\w-]*?)\s*(?:-+>|→|::=)(.*)")
_TOKEN = re.compile(
    r"""\s*(?: (?P<comment>\#.*) | (?P<bar>\|) | \[(?P<weight>[^\]]*)\]
      | (?: "(?P<double>[^"]+)" | '(?P<single>[^']+)'
          | [\u201c-\u201e](?P<curly_double>[^\s\u201c-\u201e][^\u201c-\u201e]*)[\u201c\u201d]
          | [\u2018\u201a](?P<curly_single>[^\s\u2018][^\u2018|]*?)[\u2018\u2019](?!\w)
          | (?P<bare>[^\s|\[\]"*:\#]+) )
        (?P<before>\*)? (?::(?P<relation>[\w:]+))? (?P<after>\*)? )""",
    re.VERBOSE,
)

_NOUNS = (
    "plane plant bear bird car dancer singer president squirrel cloud actor doctor nurse chair student teacher fern"
)
_VERBS = "eat please love like hate destroy create fight bite shoot arrest take leave buy bring carry kick"
_ADJECTIVES = "fancy green handsome pretty large big scary nice happy sad dangerous evil sloppy"

PAPER_SETTINGS = {"test": (0.1, 0.1, 0.8), "augmentation": (0.69, 0.04, 0.27)}
"""How likely a noun phrase is to take an adjective, to take a prepositional phrase, or to be a noun."""

GRAMMARS = (*PAPER_SETTINGS, "clauses")


@dataclass(frozen=True)
class Symbol:
    name: str
    is_word: bool
    relation: str
    """What the symbol's head word is to the head word of its phrase."""


@dataclass(frozen=True)
class Expansion:
    symbols: tuple[Symbol, ...]
    head: int
    weight: float


@dataclass(frozen=True)
class Grammar:
    name: str
    rules: dict[str, list[Expansion]]
    """The first is the start symbol's."""


def paper_grammar(name: str, adjective: float, phrase: float, noun: float) -> Grammar:
    """Appendix F of Lepori et al. (2020), whose plural verb phrase is corrected to take either object."""

    def with_s(words: str) -> str:
        return " | ".join(re.sub(r"ry$", "rie", word) + "s" for word in words.split())

    lines = ["S -> DetP_s:nsubj VP_s* | DetP_p:nsubj VP_p*", "PP -> Prep:case DetP_s* | Prep:case DetP_p*"]
    for n in "sp":
        lines += [
            f"DetP_{n} -> Det:det NP_{n}*",
            f"NP_{n} -> Adj:amod NP_{n}* [{adjective}] | NP_{n}* PP:nmod [{phrase}] | Noun_{n} [{noun}]",
            f"VP_{n} -> Verb_{n}* DetP_s:obj | Verb_{n}* DetP_p:obj",
        ]
    lines += ["Det -> the", "Prep -> on | by | near | around", f"Noun_p -> {with_s(_NOUNS)}"]
    lines += [f"Verb_s -> {with_s(_VERBS)}"]
    for category, words in (("Noun_s", _NOUNS), ("Verb_p", _VERBS), ("Adj", _ADJECTIVES)):
        lines.append(f"{category} -> {words.replace(' ', ' | ')}")
    return _parse(enumerate(lines, 1), name)


def load_grammar(source: StrPath) -> Grammar:
    """The paper's grammar at its "test" or "augmentation" setting, the "clauses" grammar, or a grammar file."""
    if source == "clauses":
        return _parse(read_lines(Path(__file__).with_name("clauses.grammar")), "clauses")
    if isinstance(source, str) and source in PAPER_SETTINGS:
        return paper_grammar(source, *PAPER_SETTINGS[source])
    if not Path(source).exists():
        raise InputError("no such grammar; choose test, augmentation or clauses, or name a grammar file", source)
    return _parse(read_lines(source), str(source))


def _alternatives(text: str, path: str, line: int) -> list[list[re.Match[str]]]:
    alternatives: list[list[re.Match[str]]] = [[]]
    place, text = 0, text.rstrip()
    while place < len(text):
        token = _TOKEN.match(text, place)
        if token is None:
            raise InputError(f"cannot read {quote(text[place:].strip())}; put such a word in quotes", path, line)
        place = token.end()
        if token["bar"]:
            alternatives.append([])
        elif not token["comment"]:
            alternatives[-1].append(token)
    return [tokens for tokens in alternatives if tokens]


def _expansion(tokens: list[re.Match[str]], categories: Iterable[str], path: str, line: int) -> Expansion:
    weight = 1.0
    if tokens[-1]["weight"] is not None:
        text = tokens.pop()["weight"].strip()
        if not re.fullmatch(r"(\d{1,9}(\.\d*)?|\.\d+)(e-\d\d?)?", text) or not float(text):
            raise InputError(f"the weight {quote(text)} is not a positive number; write it as [0.25]", path, line)
        weight = float(text)
    if not tokens or any(token["weight"] is not None for token in tokens):
        raise InputError("a weight is out of place; put one at the end of each alternative", path, line)
    symbols = []
    for token in tokens:
        name = token["bare"] or token["double"] or token["single"] or token["curly_double"] or token["curly_single"]
        if token["bare"] and len(name) > 1 and re.search("[\u201c-\u201e]|^\u2018", name):
            cause = f"{quote(name)} has a curly quotation mark without its partner"
            raise InputError(f'{cause}; put the word in straight quotes, as in "Mars"', path, line)
        is_word = not token["bare"] or name not in categories
        if is_word and token["bare"] and name[0].isupper():
            nearest = "".join(f" (did you mean {n}?)" for n in difflib.get_close_matches(name, list(categories), 1))
            raise InputError(f"{quote(name)} has no rule{nearest}; add one, or quote it if it is a word", path, line)
        symbols.append(Symbol(name, is_word, token["relation"] or "dep"))
    heads = [place for place, token in enumerate(tokens) if token["before"] or token["after"] or len(tokens) == 1]
    if len(heads) != 1:
        shown = quote(" ".join(symbol.name for symbol in symbols))
        raise InputError(f"{shown} has {len(heads)} heads; mark exactly one symbol with *, as in Det NP*", path, line)
    return Expansion(tuple(symbols), heads[0], weight)


def _parse(lines: Iterable[tuple[int, str]], path: str) -> Grammar:
    written: dict[str, list[tuple[int, list[re.Match[str]]]]] = {}
    category, total = "", 0
    for number, line in lines:
        line = composed(line)
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if rule := _RULE.fullmatch(line):
            category, line = rule[1], rule[2]
        elif not (category and line.lstrip().startswith("|")):
            raise InputError("is not a rule; write it as NP -> Det Noun* | Noun, or start it with #", path, number)
        alternatives = _alternatives(line, path, number)
        if not alternatives:
            raise InputError(f"the rule for {category} is empty; give it at least one symbol", path, number)
        written.setdefault(category, []).extend((number, tokens) for tokens in alternatives)
        if (total := total + len(alternatives)) > MAX_EXPANSIONS:
            raise InputError(f"the grammar has over {MAX_EXPANSIONS:,} alternatives; shorten it", path, number)
    if not written:
        raise InputError("has no rules; check that it is the right file", path)

    rules = {}
    for category, entries in written.items():
        weighted = [tokens[-1]["weight"] is not None for _, tokens in entries]
        if any(weighted) and not all(weighted):
            line_number = entries[weighted.index(False)][0]
            raise InputError(f"only some alternatives of {category} have a weight; give all or none", path, line_number)
        rules[category] = [_expansion(tokens, written, path, number) for number, tokens in entries]
    if endless := _endless(rules):
        cause = f"{endless[0]} never ends, as each alternative leads on to another endless one"
        raise InputError(f"{cause}; add one that ends in words", path, written[endless[0]][0][0])
    return Grammar(path, rules)


def _endless(rules: dict[str, list[Expansion]]) -> list[str]:
    """The categories that derive no finite string, last written first."""
    waiting: dict[str, list[tuple[str, set[str]]]] = {category: [] for category in rules}
    ready = []
    for category, expansions in rules.items():
        for expansion in expansions:
            needs = {symbol.name for symbol in expansion.symbols if not symbol.is_word}
            for name in needs:
                waiting[name].append((category, needs))
            if not needs:
                ready.append(category)
    while ready:
        finished = ready.pop()
        for category, needs in waiting.pop(finished, ()):
            needs.remove(finished)
            if not needs:
                ready.append(category)
    return list(reversed(waiting))
