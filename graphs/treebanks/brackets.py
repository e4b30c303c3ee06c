"""A streaming reader for Penn-style bracketed trees."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.io.files import StrPath, plain_name, read_lines
from treeprobe.graphs.sentence import MAX_PHRASES, MAX_WORDS, Constituency, Located, Sentence
from treeprobe.graphs.treebanks.columns import opens_conllu

# ASCII white space alone separates tokens: a no-break space can be a word, or part of one.
_TOKEN = re.compile(r"[()]|[^ \t\f\v()]+")
_TREE_START = re.compile(r"\((?:\s*\(|(?:ROOT|TOP)\b)")
_LABEL = re.compile(r"([^-=|]+)[-=|]?(.*)")
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = re.compile("|".join(_ESCAPES))
_WRAPPERS = ("", "ROOT", "TOP", "S1")

CODE = "CODE"
"""The label of a page number, a speaker's turn or other markup that is no part of the text."""
_RECORDS = ("ID", "METADATA", "VERSION")
"""What CorpusSearch's format puts beside a tree, inside an unlabelled bracket."""
_CODING = "CODING"
"""Starts the label of the codes that a CorpusSearch query adds to a phrase, as in (CODING-IP-MAT a:b)."""
_MARKUP = (CODE, _CODING, *_RECORDS)
_BARE_TRACE = re.compile(r"(\*|\*[^*]+\*|0)([-=][0-9]+)*")
_LITERAL_TAGS = ("NUM", "CD", "SYM", "LS")


@dataclass(frozen=True)
class Markup:
    """A tree that holds no sentence."""

    words: tuple[str, ...]


def unescape(word: str) -> str:
    """Turn -LRB- and its kin back into brackets, inside a token too."""
    return _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word) if "B-" in word else word


def split_label(label: str) -> tuple[str, str]:
    """A phrase's category and its function tags: NP and SBJ-1 for NP-SBJ-1."""
    parts = _LABEL.fullmatch(label)
    return (parts[1], parts[2]) if parts else (label, "")


@dataclass(slots=True)
class _Open:
    """A bracket that has not closed yet."""

    label: str = ""
    word: str | None = None
    nested: bool = False
    markup: bool = False
    children: list[int] = field(default_factory=list)
    """Word i is i, and phrase j is ~j, until the number of words is known."""


@dataclass
class _Draft:
    """The finished parts of the tree being read."""

    line: int
    whole_labels: bool = False
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    phrases: list[_Open] = field(default_factory=list)
    markup: list[str] = field(default_factory=list)
    """The leaves that were left out for being markup."""

    def close(self, bracket: _Open, line: int, outermost: bool) -> int | None:
        """Record a bracket and return its node. Traces, and phrases that hold only traces, give none."""
        if bracket.word is not None:
            if bracket.label == "-NONE-":
                return None
            if bracket.markup:
                self.markup.append(unescape(bracket.word))
                return None
            self.words.append(unescape(bracket.word))
            self.tags.append(bracket.label)
            self.lines.append(line)
            return len(self.words) - 1
        if not bracket.children:
            return None
        if outermost and bracket.label in (("", "ROOT") if self.whole_labels else _WRAPPERS):
            if len(bracket.children) == 1:
                return bracket.children[0]
            bracket.label = "ROOT"
        self.phrases.append(bracket)
        return ~(len(self.phrases) - 1)

    def without_bare_traces(self) -> "_Draft":
        """CorpusSearch's format has no -NONE- tag: it writes a trace as (NP *T*-1) or (C 0)."""
        kept, nodes = _Draft(self.line, self.whole_labels, markup=self.markup), dict[int, int | None]()
        for place, (word, tag, line) in enumerate(zip(self.words, self.tags, self.lines)):
            if _BARE_TRACE.fullmatch(word) and not tag.startswith(_LITERAL_TAGS):
                kept.markup.append(word)
            else:
                nodes[place] = kept.close(_Open(tag, word), line, outermost=False)
        for place, phrase in enumerate(self.phrases):
            children = [node for child in phrase.children if (node := nodes.get(child)) is not None]
            nodes[~place] = kept.close(_Open(phrase.label, children=children), 0, place == len(self.phrases) - 1)
        return kept

    def sentence(self, id: str, document: str) -> Sentence:
        phrases, function_tags = [], []
        for phrase in self.phrases:
            category, tags = (phrase.label, "") if self.whole_labels else split_label(phrase.label)
            phrases.append((category, phrase.children))
            function_tags.append(tags)
        return Sentence(
            tuple(self.words),
            constituency=Constituency.from_phrases(len(self.words), phrases),
            id=id,
            document=document,
            xpos=tuple(self.tags),
            function_tags=tuple(function_tags),
        )


def _tokens(line: str) -> Iterable[str]:
    """A list is quicker, but a very long line may be refused long before its end."""
    return _TOKEN.findall(line) if len(line) < 100_000 else (match[0] for match in _TOKEN.finditer(line))


def _outside_a_tree(token: str, line: str) -> str:
    if opens_conllu(line) or re.match(r"#\s*(newdoc|sent_id|text|global)", line):
        return "holds CoNLL-U, not bracketed trees; pass it as --conllu"
    if token == ")":
        return "a ) closes no tree; remove it, or write -RRB- if it is a word"
    return f"{quote(token)} stands outside any tree; remove it"


def read_brackets(path: StrPath) -> Iterator[Located | Markup]:
    """Yield a file's trees, however they are spread over lines, without traces, markup or an outer ROOT."""
    return bracket_trees(read_lines(path), path)


def bracket_trees(
    lines: Iterable[tuple[int, str]], path: StrPath, whole_labels: bool = False
) -> Iterator[Located | Markup]:
    """The trees of numbered lines. ``whole_labels`` is for labels that may be a user's classes.

    They then have no function tags, and TOP or CODE is a label like any other.
    """
    unclosed = "the tree that opens here never closes; add the missing )"
    escape_advice = "if a bracket is a word, write it as -LRB- or -RRB-"
    document = plain_name(path).stem
    stack: list[_Open] = []
    draft, count = _Draft(0), 0
    corpus_search = plain_name(path).suffix.lower() == ".psd"
    for number, line in lines:
        if draft.words and stack and _TREE_START.match(line):
            raise InputError(unclosed, path, draft.line)
        for token in _tokens(line):
            if token == "(":
                if not stack:
                    draft, markup = _Draft(number, whole_labels), False
                elif stack[-1].word is not None and not stack[-1].word.isspace():
                    raise InputError(f"a ( follows the word {quote(stack[-1].word)}; {escape_advice}", path, number)
                else:
                    parent = stack[-1]
                    parent.nested, parent.word, markup = True, None, parent.markup
                stack.append(_Open("", None, False, markup, []))
                leaves = len(draft.words) + len(draft.markup)
                if leaves > MAX_WORDS or len(stack) + len(draft.phrases) > MAX_PHRASES + MAX_WORDS:
                    raise _too_large(path, draft.line)
            elif not stack:
                if not token.isspace():
                    raise InputError(_outside_a_tree(token, line), path, number)
            elif token == ")":
                bracket = stack.pop()
                if bracket.word is None and not bracket.nested:
                    # Text from a web page may have a no-break space after each tag.
                    if len(parts := bracket.label.split(maxsplit=1)) < 2:
                        cause = f"the bracket ({bracket.label}) has no word"
                        raise InputError(f"{cause}; parse the sentence again, or {escape_advice}", path, number)
                    bracket.label, bracket.word = parts
                node = draft.close(bracket, number, outermost=not stack)
                if stack:
                    if node is not None:
                        stack[-1].children.append(node)
                    continue
                if len(draft.words) > MAX_WORDS or len(draft.phrases) > MAX_PHRASES:
                    raise _too_large(path, draft.line)
                if corpus_search:
                    draft = draft.without_bare_traces()
                if draft.words:
                    count += 1
                    yield Located(draft.sentence(str(count), document), str(path), tuple(draft.lines))
                elif draft.markup:
                    yield Markup(tuple(draft.markup))
                else:
                    raise InputError("the tree has no words but traces; remove it", path, draft.line)
            elif stack[-1].nested or (stack[-1].word is not None and not stack[-1].word.isspace()):
                if not token.isspace():
                    raise InputError(f"the word {quote(token)} has no tag; write it as (TAG word)", path, number)
            elif stack[-1].label:
                stack[-1].word = token
            elif token.isascii() and (whole_labels or not token.startswith(_MARKUP)):
                stack[-1].label = token
            elif not token.isspace():
                stack[-1].label = token.strip()
                category = token.split()[0]
                if category in _RECORDS and len(stack) == 2 and not stack[0].label:
                    stack[-1].markup = corpus_search = True
                elif category == CODE or category.partition("-")[0] == _CODING:
                    stack[-1].markup = True
    if stack:
        raise InputError(unclosed, path, draft.line)
    if not count:
        raise InputError("has no trees; check that it is the right file", path)


def _too_large(path: StrPath, line: int) -> InputError:
    limits = f"{MAX_WORDS:,} words or {MAX_PHRASES:,} phrases"
    return InputError(f"the tree that opens here has over {limits}; split it, or add a missing )", path, line)
