"""Finding a verb's subject, in a dependency parse or, failing that, a constituency tree."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

from treeprobe.graphs.sentence import Constituency, Sentence
from treeprobe.graphs.syntax.features import finest_tags

_NOMINAL_SUBJECTS = ("nsubj", "nsubjpass")
_CLAUSAL_SUBJECTS = ("csubj", "csubjpass")
_EXPLETIVE_SUBJECTS = ("expl", "expl:subj")
_AUXILIARIES = ("aux", "auxpass", "cop")
_CLAUSES = ("S", "SINV", "SQ")
_NOUN_PHRASES = ("NP", "NML", "NX")


@dataclass(frozen=True)
class Subject:
    position: int
    coordinated: bool


class NoSubject(Enum):
    """Why no word is a verb's own subject."""

    ABSENT = "no subject"
    CONJOINED = "verb is a conjunct without its own subject"
    CLAUSE = "subject is a clause"
    HEADLESS = "subject is not a common noun"
    UNPARSED = "no labelled parse to find the subject in"


def find_subjects(sentence: Sentence, verbs: list[int]) -> list[Subject | NoSubject]:
    """Each verb's subject, or why it has none."""
    finder: _ArcFinder | _TreeFinder
    if sentence.dependencies and sentence.dependencies.relations:
        finder = _ArcFinder(sentence.dependencies.heads, sentence.dependencies.relations, finest_tags(sentence))
    elif sentence.constituency and sentence.xpos:
        finder = _TreeFinder(sentence.constituency, sentence.xpos, sentence.function_tags)
    else:
        return [NoSubject.UNPARSED] * len(verbs)
    return [finder.subject(verb) for verb in verbs]


class _ArcFinder:
    """UD's or Stanford's relations, with any subtypes. An auxiliary or a copula has the subject of its head."""

    def __init__(self, heads: tuple[int, ...], relations: tuple[str, ...], tags: tuple[str, ...]):
        self.heads, self.tags, self.relations = heads, tags, [name.lower() for name in relations]
        self.types = [name.partition(":")[0] for name in self.relations]
        self.dependents: dict[int, list[int]] = defaultdict(list)
        for word, head in enumerate(heads):
            self.dependents[head].append(word)

    def _under(self, head: int, *types: str) -> list[int]:
        return [word for word in self.dependents[head] if self.types[word] in types]

    def _is_subject_by_default(self, word: int) -> bool:
        """An expletive, or a relative pronoun that a conversion from Penn trees left without a relation."""
        relation = self.relations[word]
        return relation in _EXPLETIVE_SUBJECTS or (relation == "dep" and self.tags[word] in ("WDT", "WP"))

    def subject(self, verb: int) -> Subject | NoSubject:
        predicate = self.heads[verb] if self.types[verb] in _AUXILIARIES else verb
        word = self._of_clause(verb, verb)
        if word is None:
            word = self._of_clause(verb, predicate)
        if word is None:
            return NoSubject.CONJOINED if self.types[predicate] == "conj" else NoSubject.ABSENT
        if self.types[word] in _CLAUSAL_SUBJECTS:
            return NoSubject.CLAUSE
        return Subject(word, coordinated=bool(self._under(word, "conj")))

    def _of_clause(self, verb: int, predicate: int) -> int | None:
        """In "the plan has been that dogs are barking", both subjects and all the verbs hang from "barking".

        Each outer subject has a copula, and with it the auxiliaries that stand farther out.
        """
        subjects = self._under(predicate, *_CLAUSAL_SUBJECTS) + self._under(predicate, *_NOMINAL_SUBJECTS)
        outer = sorted(word for word in subjects if self.relations[word].endswith(":outer"))
        inner = [word for word in self.dependents[predicate] if self._is_subject_by_default(word)]
        inner += [word for word in subjects if word not in outer]
        copulas = self._under(predicate, "cop")
        from_outside = [word for word in copulas if word < predicate] or copulas[::-1]
        for subject, copula in zip(outer, from_outside):
            farther_out = verb <= copula if copula < predicate else verb >= copula
            if farther_out and not (inner and subject < inner[-1] < verb < predicate):
                return subject
        return inner[-1] if inner else None


class _TreeFinder:
    """Penn Treebank conventions: the subject is the noun phrase beside the verb phrase."""

    def __init__(self, tree: Constituency, tags: tuple[str, ...], function_tags: tuple[str, ...] | None):
        self.parents, self.children, self.count = tree.parents, tree.children(), tree.word_count
        self.categories = (*tags, *tree.labels)
        self.functions = ("",) * self.count + (function_tags or ("",) * len(tree.labels))

    def subject(self, verb: int) -> Subject | NoSubject:
        node, parent = verb, self.parents[verb]
        while parent >= 0 and self.categories[parent] == "VP":
            earlier = self.children[parent][: self.children[parent].index(node)]
            if any(self.categories[sister].startswith(("VP", "VB", "MD")) for sister in earlier):
                return NoSubject.CONJOINED
            node, parent = parent, self.parents[parent]
        if parent < 0 or self.categories[parent] not in _CLAUSES:
            return NoSubject.ABSENT
        sisters = self.children[parent]
        marked = [sister for sister in sisters if "SBJ" in self.functions[sister]]
        bare = [
            sister
            for sister in sisters[: sisters.index(node)]
            if self.categories[sister] == "NP" and not self.functions[sister].strip("0123456789")
        ]
        return self._head((marked or bare)[-1]) if marked or bare else NoSubject.ABSENT

    def _head(self, phrase: int) -> Subject | NoSubject:
        coordinated = False
        while phrase >= self.count:
            if self.categories[phrase] in (*_CLAUSES, "SBAR"):
                return NoSubject.CLAUSE
            if self.categories[phrase] not in _NOUN_PHRASES:
                return NoSubject.HEADLESS
            children = self.children[phrase]
            categories = [self.categories[child] for child in children]
            nouns = [place for place, name in enumerate(categories) if name.startswith("NN")]
            phrases = [place for place, name in enumerate(categories) if name in _NOUN_PHRASES]
            words = [place for place, child in enumerate(children) if child < self.count]
            if not (nouns or phrases or words):
                return NoSubject.HEADLESS
            head = nouns[-1] if nouns else phrases[0] if phrases else words[-1]
            if joints := [place for place, name in enumerate(categories) if name in ("CC", "CONJP")]:
                # "male and female mice" joins modifiers; "rats and mice" joins nouns.
                coordinated |= min(nouns + phrases, default=joints[-1]) < joints[-1]
            phrase = children[head]
        return Subject(phrase, coordinated)
