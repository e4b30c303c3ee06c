"""A study's corpus as steps, whether it is text that must be parsed or bracket files."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from treeprobe.graphs.text.parser_models import find_models
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.jobs import Source
from treeprobe.tasks.coreference.study import corpus_jobs as jobs
from treeprobe.tasks.coreference.study import tree_jobs
from treeprobe.tasks.coreference.study.config import Study
from treeprobe.tasks.coreference.study.corpus_jobs import CANDIDATES, HELD_OUT, SENTENCES, TEXT
from treeprobe.tasks.coreference.study.tree_jobs import OTHERS, TREES
from treeprobe.tasks.running.steps import Output, Step


@dataclass(frozen=True)
class Version:
    """The corpus as it was, or after a rewrite."""

    step: Step
    """Its result counts the original's candidates, or a rewrite's edits."""
    whole: list[Source]
    candidates: Source
    audits: dict[str, Step]


@dataclass(frozen=True)
class Background:
    step: Step
    sentences: Source
    valid: list[Source]


class CorpusSteps(ABC):
    original: Version
    valid: list[Source]
    """For a model of a ``whole`` version. It is empty where training holds out passages itself."""
    parsed: list[Output]

    def __init__(self, study: Study):
        self.study, self.valid = study, [study.corpus.valid] if study.corpus.valid else []
        search = {"names": study.names or materials.NAMES, "pronouns": sorted(study.rewrite.pronouns)}
        self.finding = {**search, "hold_out": 0 if self.valid else study.corpus.hold_out}
        self.judging = {**search, "command": study.rewrite.command}

    @abstractmethod
    def inputs(self, files: list[Source]) -> dict[str, Any]:
        """These files of the corpus as arguments of ``language.train``."""

    @abstractmethod
    def background(self, share: float) -> Background: ...

    @abstractmethod
    def rewritten(self, seed: int, sham: bool) -> Version: ...

    def _audit(self) -> dict[str, Step]:
        return {"original": Step("audit", "auditing the corpus", jobs.audit, {"parsed": self.parsed, **self.judging})}

    def _audit_again(self, title: str, after: list[Output]) -> dict[str, Step]:
        arguments = {"before": self.parsed, "after": after, **self.judging}
        return {title: Step("second audit", f"auditing {title}", jobs.audit_again, arguments)}

    def _rewriting(self, text: Source | None, seed: int, sham: bool) -> tuple[str, dict[str, Any]]:
        """A version's title, and the arguments of its ``substitute``."""
        arguments = {
            "text": text,
            "parsed": self.parsed,
            **self.judging,
            "seed": seed,
            **({"sham": True} if sham else {}),
        }
        return f"{'sham' if sham else 'rewritten'}, seed {seed}", arguments


class TextSteps(CorpusSteps):
    def __init__(self, study: Study):
        super().__init__(study)
        assert study.corpus.text is not None
        self.text, self.reading = study.corpus.text, {**self.finding, **study.corpus.reading()}
        self.parsing: dict[str, Any] = {
            **study.rewrite.model_dump(include={"shards", "max_words"}),
            "parser": study.rewrite.parser and str(study.rewrite.parser),
            "digests": find_models(study.rewrite.parser).digests(),
        }
        found = self._gather("the corpus", self.text)
        self.parsed = self._parse("the corpus", found, [])
        self.original = Version(found, [self.text], found / SENTENCES, self._audit())

    def _gather(self, title: str, text: Source) -> Step:
        return Step("candidates", f"finding the candidates of {title}", jobs.gather, {"text": text, **self.reading})

    def _parse(self, title: str, found: Step, known: list[Output]) -> list[Output]:
        parts = []
        for shard in range(self.study.rewrite.shards):
            arguments = {"candidates": found / CANDIDATES, "shard": shard, "known": known[shard : shard + 1]}
            parts.append(Step("trees", f"parsing {title}, part {shard + 1}", jobs.parse, arguments | self.parsing))
        return [part / CANDIDATES for part in parts]

    def inputs(self, files: list[Source]) -> dict[str, Any]:
        return {"text": files}

    def background(self, share: float) -> Background:
        arguments = {"text": self.text, **self.reading, "share": share}
        step = Step("background", "sampling the other sentences", jobs.sample, arguments)
        return Background(step, step / SENTENCES, self.valid or [step / HELD_OUT])

    def rewritten(self, seed: int, sham: bool) -> Version:
        title, arguments = self._rewriting(self.text, seed, sham)
        step = Step("rewrite", f"writing {title}", jobs.substitute, arguments)
        again = self._gather(title, step / TEXT)
        audits = self._audit_again(title, [again / CANDIDATES])
        if seed == self.study.seeds[0] and not sham:
            title += ", parsed anew"
            audits |= self._audit_again(title, self._parse(title, again, self.parsed))
        return Version(step, [step / TEXT], again / SENTENCES, audits)


class TreeSteps(CorpusSteps):
    """The candidates are put in a file of their own, so that a rewrite need not read the other trees."""

    def __init__(self, study: Study, stack_size: int):
        super().__init__(study)
        arguments = {"trees": study.corpus.trees, **self.finding, "stack_size": stack_size}
        self.parts = parts = Step("tree candidates", "finding the candidates", tree_jobs.divide, arguments)
        self.parsed, self.valid = [parts / CANDIDATES], self.valid or [parts / tree_jobs.HELD_OUT]
        self.original = Version(parts, [parts / OTHERS, parts / TREES], parts / TREES, self._audit())

    def inputs(self, files: list[Source]) -> dict[str, Any]:
        return {"text": [], "trees": files}

    def background(self, share: float) -> Background:
        arguments = {"others": self.parts / OTHERS, "share": share}
        step = Step("tree background", "sampling the other sentences", tree_jobs.sample, arguments)
        return Background(step, step / TREES, self.valid)

    def rewritten(self, seed: int, sham: bool) -> Version:
        title, arguments = self._rewriting(self.original.candidates, seed, sham)
        step, audits = Step("tree rewrite", f"writing {title}", tree_jobs.substitute, arguments), {}
        if seed == self.study.seeds[0]:
            again = Step("trees read back", f"reading {title}", tree_jobs.read_back, {"trees": step / TREES})
            audits = self._audit_again(title, [again / CANDIDATES])
        return Version(step, [self.parts / OTHERS, step / TREES], step / TREES, audits)
