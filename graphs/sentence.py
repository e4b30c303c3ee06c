"""A sentence and its two parses, as flat tuples, so that no depth of tree needs recursion."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_WORDS = 10_000
"""The longest sentence. Its binary tree has 19,999 nodes, so a packed corpus can index them in 16 bits."""

MAX_PHRASES = 50_000


class ParseError(ValueError):
    """A parse that is no tree. ``word`` is the position to blame, where there is one."""

    def __init__(self, message: str, word: int = 0):
        super().__init__(message)
        self.word = word


@dataclass(frozen=True)
class Dependencies:
    """``heads[i]`` is the position, from 0, of word i's head, or -1 for the root."""

    heads: tuple[int, ...]
    relations: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.relations is not None and len(self.relations) != len(self.heads):
            raise ParseError(f"{len(self.heads)} heads but {len(self.relations)} relations")
        for word, head in enumerate(self.heads):
            if not -1 <= head < len(self.heads):
                raise ParseError(
                    f"word {word + 1} has head {head + 1}, but the sentence has {len(self.heads)} words", word
                )
        if self.heads.count(-1) > 1:
            first = self.heads.index(-1)
            second = self.heads.index(-1, first + 1)
            raise ParseError(f"words {first + 1} and {second + 1} are both roots", second)
        self.depths()

    def depths(self) -> list[int]:
        """Each word's distance from the root."""
        unseen, on_path = -2, -3
        depths = [unseen] * len(self.heads) + [-1]  # the root's head, -1, finds the last entry
        for word in range(len(self.heads)):
            path = []
            while depths[word] == unseen:
                depths[word] = on_path
                path.append(word)
                word = self.heads[word]
            depth = depths[word]
            if depth == on_path:
                cycle = sorted(path[path.index(word) :])
                names = ", ".join(str(member + 1) for member in cycle[:10])
                rootless = "" if -1 in self.heads else "the sentence has no root: "
                cause = f"the heads of words {names} form a cycle" if cycle[1:] else f"word {names} heads itself"
                raise ParseError(rootless + cause, cycle[0])
            for member in reversed(path):
                depth += 1
                depths[member] = depth
        return depths[:-1]


@dataclass(frozen=True)
class Constituency:
    """A phrase-structure tree as parsed, without its part-of-speech level.

    The first nodes are the words. The phrases follow, each after its children, so the root is last.
    ``parents`` has an entry for each node (-1 for the root), and ``labels`` one for each phrase
    ("" where the tree is unlabelled).
    """

    parents: tuple[int, ...]
    labels: tuple[str, ...]

    def __post_init__(self) -> None:
        words, nodes = self.word_count, len(self.parents)
        if words < 1 or self.parents[-1] != -1:
            raise ParseError("a tree needs at least one word, and its last node must be the root")
        below_root = self.parents[:-1]
        if set(below_root) != set(range(words, nodes)):
            raise ParseError("every parent must be a phrase, and every phrase must have a child")
        if any(self.parents[phrase] <= phrase for phrase in range(words, nodes - 1)):
            raise ParseError("every phrase must come after its children")

    @classmethod
    def from_phrases(cls, word_count: int, phrases: Sequence[tuple[str, Sequence[int]]]) -> "Constituency":
        """From each phrase's label and children, where word i is written i and phrase j is written ~j."""
        parents = [-1] * (word_count + len(phrases))
        for node, (_, children) in enumerate(phrases, word_count):
            for child in children:
                parents[child if child >= 0 else word_count + ~child] = node
        return cls(tuple(parents), tuple(label for label, _ in phrases))

    @property
    def word_count(self) -> int:
        """The number of words, which are the tree's leaves."""
        return len(self.parents) - len(self.labels)

    def label(self, node: int) -> str:
        """A phrase's label, or "" for a word."""
        return self.labels[node - self.word_count] if node >= self.word_count else ""

    def children(self) -> list[list[int]]:
        """Each node's children, from left to right."""
        children: list[list[int]] = [[] for _ in self.parents]
        for node in range(self.word_count):
            while (parent := self.parents[node]) >= 0:
                siblings = children[parent]
                siblings.append(node)
                if len(siblings) > 1:
                    break
                node = parent
        return children


@dataclass(frozen=True)
class Sentence:
    """Words, with whatever annotation their source had. What it lacked is None."""

    words: tuple[str, ...]
    dependencies: Dependencies | None = None
    constituency: Constituency | None = None
    id: str = ""
    document: str = ""
    lemmas: tuple[str, ...] | None = None
    upos: tuple[str, ...] | None = None
    xpos: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    function_tags: tuple[str, ...] | None = None
    """For each phrase, what followed its label ("SBJ-1"). No graph carries these."""

    def __post_init__(self) -> None:
        if isinstance(self.words, str):
            raise ParseError("a sentence takes a tuple of words, not one string; split it first")
        count = len(self.words)
        if not 1 <= count <= MAX_WORDS:
            raise ParseError(f"a sentence has from 1 to {MAX_WORDS:,} words, not {count:,}")
        if self.dependencies and len(self.dependencies.heads) != count:
            raise ParseError(f"{count} words but {len(self.dependencies.heads)} dependency heads")
        if self.constituency and self.constituency.word_count != count:
            raise ParseError(f"{count} words but a tree with {self.constituency.word_count} leaves")
        for name in ("lemmas", "upos", "xpos", "features"):
            column = getattr(self, name)
            if column is not None and len(column) != count:
                raise ParseError(f"{count} words but {len(column)} {name}")

    def _repr_svg_(self) -> str | None:
        """In a notebook: its phrases as they were parsed, or else its dependencies."""
        from treeprobe.graphs.trees import as_parsed, dependency_tree  # which imports this module

        if self.constituency:
            return as_parsed(self.constituency, self.words)._repr_svg_()
        return dependency_tree(self.dependencies, self.words)._repr_svg_() if self.dependencies else None


@dataclass(frozen=True)
class Located:
    """A sentence and where it was read: the line on which each word stands."""

    sentence: Sentence
    path: str
    lines: tuple[int, ...]
