"""Finding a verb's subject, in a dependency parse or, failing that, a constituency tree."""

from dataclasses import dataclass

from treeprobe.graphs.sentence import Constituency, Dependencies, Sentence

_SUBJECT_RELATIONS = ("nsubj", "nsubj:pass", "nsubjpass")
_AUXILIARY_RELATIONS = ("aux", "aux:pass", "auxpass", "aux:tense", "aux:caus", "cop")
_CLAUSES = ("S", "SINV", "SQ")
_NOUN_PHRASES = ("NP", "NML", "NX")


@dataclass(frozen=True)
class Subject:
    position: int
    coordinated: bool


def find_subjects(sentence: Sentence, verbs: list[int]) -> list[Subject | None]:
    """Each verb's subject, or None where it has none of its own."""
    if sentence.dependencies and sentence.dependencies.relations:
        return _from_dependencies(sentence.dependencies, sentence.dependencies.relations, verbs)
    if sentence.constituency and sentence.xpos:
        finder = _TreeFinder(sentence.constituency, sentence.xpos, sentence.function_tags)
        return [finder.subject(verb) for verb in verbs]
    return [None] * len(verbs)


def _from_dependencies(parse: Dependencies, names: tuple[str, ...], verbs: list[int]) -> list[Subject | None]:
    relations = [name.lower() for name in names]
    subjects = {parse.heads[word]: word for word, name in enumerate(relations) if name in _SUBJECT_RELATIONS}
    coordinated = {head for head, name in zip(parse.heads, relations) if name.partition(":")[0] == "conj"}
    found = []
    for verb in verbs:
        predicate = parse.heads[verb] if relations[verb] in _AUXILIARY_RELATIONS else verb
        word = subjects.get(verb, subjects.get(predicate))
        found.append(None if word is None else Subject(word, word in coordinated))
    return found


class _TreeFinder:
    """Penn Treebank conventions: the subject is the noun phrase beside the verb phrase."""

    def __init__(self, tree: Constituency, tags: tuple[str, ...], function_tags: tuple[str, ...] | None):
        self.parents, self.children, self.count = tree.parents, tree.children(), tree.word_count
        self.categories = (*tags, *tree.labels)
        self.functions = ("",) * self.count + (function_tags or ("",) * len(tree.labels))

    def subject(self, verb: int) -> Subject | None:
        node, parent = verb, self.parents[verb]
        while parent >= 0 and self.categories[parent] == "VP":
            earlier = self.children[parent][: self.children[parent].index(node)]
            if any(self.categories[sister].startswith(("VP", "VB", "MD")) for sister in earlier):
                return None  # a later conjunct, which only shares the first one's subject
            node, parent = parent, self.parents[parent]
        if parent < 0 or self.categories[parent] not in _CLAUSES:
            return None
        sisters = self.children[parent]
        marked = [sister for sister in sisters if "SBJ" in self.functions[sister]]
        bare = [
            sister
            for sister in sisters[: sisters.index(node)]
            if self.categories[sister] == "NP" and not self.functions[sister].strip("0123456789")
        ]
        return self._head((marked or bare)[-1]) if marked or bare else None

    def _head(self, phrase: int) -> Subject | None:
        coordinated = False
        while phrase >= self.count:
            if self.categories[phrase] not in _NOUN_PHRASES:
                return None
            children = self.children[phrase]
            categories = [self.categories[child] for child in children]
            nouns = [place for place, name in enumerate(categories) if name.startswith("NN")]
            phrases = [place for place, name in enumerate(categories) if name in _NOUN_PHRASES]
            words = [place for place, child in enumerate(children) if child < self.count]
            if not (nouns or phrases or words):
                return None
            head = nouns[-1] if nouns else phrases[0] if phrases else words[-1]
            if joints := [place for place, name in enumerate(categories) if name in ("CC", "CONJP")]:
                # "male and female mice" joins modifiers; "rats and mice" joins nouns.
                coordinated |= min(nouns + phrases, default=joints[-1]) < joints[-1]
            phrase = children[head]
        return Subject(phrase, coordinated)
