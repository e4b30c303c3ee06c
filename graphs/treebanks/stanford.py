"""From Stanford-style dependencies, in which prepositions and copulas are heads, to the shape of UD version 2."""

from dataclasses import replace

from treeprobe.graphs.sentence import Dependencies, Sentence

_RENAMED = {
    "nsubjpass": "nsubj:pass", "csubjpass": "csubj:pass", "auxpass": "aux:pass", "dobj": "obj", "dative": "iobj",
    "poss": "nmod:poss", "possessive": "case", "neg": "advmod", "quantmod": "advmod", "prt": "compound:prt",
    "relcl": "acl:relcl", "rcmod": "acl:relcl", "partmod": "acl", "infmod": "acl", "vmod": "acl", "nn": "compound",
    "num": "nummod", "number": "compound", "preconj": "cc:preconj", "predet": "det:predet", "mwe": "fixed",
    "attr": "xcomp", "acomp": "xcomp", "oprd": "xcomp", "complm": "mark", "intj": "discourse", "meta": "dep",
    "agent": "obl:agent", "pobj": "dep", "pcomp": "dep",
}  # fmt: skip
_BY_HEAD = {
    "prep": ("obl", "nmod"), "prepc": ("advcl", "acl"), "npadvmod": ("obl:unmarked", "nmod:unmarked"),
    "tmod": ("obl:unmarked", "nmod:unmarked"),
}  # fmt: skip
"""The relation under a verb or an adjective, and under a noun."""

_BE = frozenset(("be", "am", "is", "are", "was", "were", "been", "being", "'s", "'re", "'m"))
_COMMAS = (",", ";")
_NOMINAL = ("NN", "PRP", "CD", "DT", "NOUN", "PROPN", "PRON", "NUM", "DET")


class _Rewiring:
    def __init__(self, sentence: Sentence, heads: tuple[int, ...], relations: tuple[str, ...]):
        self.words = [word.lower().replace("\u2019", "'") for word in sentence.words]
        self.tags = sentence.xpos or sentence.upos or ("",) * len(heads)
        self.heads, self.relations = list(heads), list(relations)
        self.dependents: list[set[int]] = [set() for _ in range(len(heads) + 1)]  # the root's head, -1, is the last
        for word, head in enumerate(heads):
            self.dependents[head].add(word)
        self.marked: set[int] = set()
        """Words that have taken a preposition's place."""

    def under(self, head: int, *relations: str) -> list[int]:
        return sorted(word for word in self.dependents[head] if self.relations[word] in relations)

    def attach(self, word: int, head: int) -> None:
        self.dependents[self.heads[word]].remove(word)
        self.dependents[head].add(word)
        self.heads[word] = head

    def promote(self, content: int, function: int, relation: str) -> None:
        """The content word takes the function word's place and its dependents."""
        self.attach(content, self.heads[function])
        for word in [*self.dependents[function], function]:
            self.attach(word, content)
        self.relations[content], self.relations[function] = self.relations[function], relation

    def preposition(self, word: int) -> None:
        objects = self.under(word, "pobj") or self.under(word, "pcomp")
        if not objects and self.relations[word] == "prep":  # out of the box
            objects = [inner for inner in self.under(word, "prep") if inner in self.marked]
        if objects:
            content = objects[0]
            clausal = self.relations[content] == "pcomp" and content not in self.marked
            self.promote(content, word, "mark" if clausal else "case")
            self.marked.add(content)
            if word + 1 in self.under(content, "pcomp") and not self.dependents[word + 1]:  # due to
                self.attach(word + 1, word)
                self.relations[word + 1] = "fixed"
            if self.relations[content] in ("prep", "dative"):
                self.relations[content] = "prepc" if clausal else "prep"

    def copula(self, word: int) -> None:
        if self.words[word] not in _BE:
            return
        predicates = self.under(word, "attr", "acomp")
        if self.under(word, "expl"):  # "there is" keeps its verb in UD
            for subject in self.under(word, "attr")[:1] if not self.under(word, "nsubj") else ():
                self.relations[subject] = "nsubj"
            return
        if not predicates and not self.under(word, "ccomp", "xcomp"):
            predicates = [phrase for phrase in self.under(word, "prep") if phrase > word and phrase in self.marked]
        if predicates:
            self.promote(next((later for later in predicates if later > word), predicates[0]), word, "cop")

    def flatten_coordination(self, word: int) -> None:
        """Where each conjunct hangs from the one before, hang it from the first, with what joins it on."""
        head = self.heads[word]
        if self.relations[word] != "conj" or head < 0:
            return
        start = word
        while self.dependents[start] and min(self.dependents[start]) < start:
            start = min(self.dependents[start])
        if self.relations[start] == "cc" or self.words[start] in _COMMAS:
            return  # already in UD's shape
        for joint in range(start - 1, head, -1):
            if self.relations[joint] == "cc" or (self.relations[joint] == "punct" and self.words[joint] in _COMMAS):
                if not self._is_below(word, joint):
                    self.attach(joint, word)
            elif self.heads[joint] < 0 or self.relations[self.heads[joint]] != "cc":  # as well as
                break
        if self.relations[head] == "conj" and self.heads[head] >= 0:
            self.attach(word, self.heads[head])

    def _is_below(self, word: int, other: int) -> bool:
        while self.dependents[other] and word >= 0 and word != other:
            word = self.heads[word]
        return word == other

    def relation(self, word: int) -> str:
        name, head = self.relations[word], self.heads[word]
        if name in _BY_HEAD:
            return _BY_HEAD[name][self.tags[head].startswith(_NOMINAL)]
        if name == "aux" and self.words[word] == "to":
            return "mark"
        if name == "nmod" and word < head and not self.under(word, "case"):
            return "compound"
        return _RENAMED.get(name, name)


def to_ud(sentence: Sentence) -> Sentence:
    """An English sentence with content words as heads, and UD's relation names.

    A preposition becomes the ``case`` or ``mark`` of its object, and a copula the ``cop`` of its predicate.
    Conjuncts hang from the first, each with its conjunction. A parse without relation names is left as it is.
    """
    parse = sentence.dependencies
    if parse is None or parse.relations is None:
        return sentence
    tree = _Rewiring(sentence, parse.heads, parse.relations)
    words = range(len(parse.heads))
    for word in sorted(words, key=parse.depths().__getitem__, reverse=True):
        tree.preposition(word)
        tree.copula(word)
    for word in words:
        tree.flatten_coordination(word)
    return replace(sentence, dependencies=Dependencies(tuple(tree.heads), tuple(map(tree.relation, words))))
