"""What a Principle C study's config may say."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.text.paragraphs import check_layout
from treeprobe.models.language.scoring import DEFAULT_BEAM, MAX_BEAM
from treeprobe.tasks.coreference.analysis import BOUND
from treeprobe.tasks.coreference.candidates import MAX_WORDS
from treeprobe.tasks.coreference.pairs import PAPER_PRONOUNS, Search
from treeprobe.tasks.language.settings import INHERITED, Settings, choose_settings
from treeprobe.tasks.running.configs import BadKey, Located, Several, Table, blaming, optional_fields

NEEDS_TREES = "an RNNG learns from trees; give corpus.trees in place of corpus.text, which `parse` makes them from"
_ELSEWHERE = "architecture", "seed", "tokenised", "layout", "hold_out"
_FOR_TEXT = {"corpus": ("tokenised", "layout"), "rewrite": ("parser", "max_words", "shards")}


class Training(optional_fields(Settings, without=_ELSEWHERE)):  # type: ignore[misc]
    preset: str | None = None
    architecture: Several[str] | None = None
    precision: Literal["float32", "tf32", "bf16"] | None = None

    def architectures(self) -> list[str | None]:
        """None stands for the preset's, where the table names none."""
        return [*self.architecture] if self.architecture else [None]


class Corpus(Table):
    text: Located | None = None
    trees: Several[Located] | None = None
    """Bracket files, or folders of them, in place of ``text``. ``valid`` is then a bracket file too."""
    tokenised: bool = False
    layout: str = Settings.layout
    valid: Located | None = None
    hold_out: Annotated[int, Field(ge=2)] = Settings.hold_out
    """Without ``valid``, one passage in this many is neither edited nor trained on."""
    vocabulary: Located | None = None

    def reading(self) -> dict[str, Any]:
        """How the text is read. The default layout is left out, so that stored steps keep their keys."""
        return {"tokenised": self.tokenised} | ({} if self.layout == Settings.layout else {"layout": self.layout})


class Rewrite(Table):
    pronouns: Several[str] = Field(default_factory=lambda: list(PAPER_PRONOUNS))
    command: Literal["strict", "extended"] = "extended"
    parser: Located | None = None
    """A stanza model folder; by default stanza's released models."""
    max_words: Annotated[int, Field(ge=2, le=500)] = MAX_WORDS
    shards: Annotated[int, Field(ge=1, le=1000)] = 8
    """The candidates are parsed in this many jobs."""
    sham: bool = False
    """Add an arm in which about as many names are replaced, but without regard to structure."""


class Continuation(Table):
    """The arms go on from one model of each architecture, on the candidate sentences and a sample of the others."""

    base: Several[Located] | None = None
    """Runs of ``lm train`` on this corpus. Without any, they are trained as the table ``training`` says."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 3
    background: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The share of the other sentences."""
    training: Training = Training()


class Study(Table):
    title: str = "Principle C after rewriting the corpus"
    seeds: Several[Annotated[int, Field(ge=0, lt=2**32)]] = Field(default_factory=lambda: [0, 1, 2])
    items: Located | None = None
    names: Located | None = None
    bound: Annotated[float, Field(gt=0, lt=1)] = BOUND
    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] = DEFAULT_BEAM
    corpus: Corpus
    rewrite: Rewrite = Rewrite()
    training: Training = Training()
    continuation: Continuation | None = None

    def options(self, training: Training, architecture: str | None = None) -> dict[str, Any]:
        """As ``choose_settings`` takes them, for one of the table's architectures."""
        return {
            **self.corpus.reading(),
            "hold_out": self.corpus.hold_out,
            **training.model_dump(exclude_none=True, exclude={"architecture", "precision"}),
            **({"architecture": architecture} if architecture else {}),
        }

    def train_options(self, training: Training, architecture: str | None = None) -> dict[str, Any]:
        """As ``language.train`` takes them."""
        return {**self.options(training, architecture), **training.model_dump(exclude_none=True, include={"precision"})}

    @model_validator(mode="after")
    def _can_run(self) -> "Study":
        if (self.corpus.text is None) == (self.corpus.trees is None):
            raise BadKey("needs either text or trees; give one of them", "corpus")
        for table, keys in _FOR_TEXT.items():
            if self.corpus.trees and (given := sorted(getattr(self, table).model_fields_set & set(keys))):
                raise BadKey("is for a corpus of text, and this one has trees; remove it", table, given[0])
        with blaming("corpus", "layout"):
            check_layout(self.corpus.layout, self.corpus.tokenised)
        with blaming("rewrite", "pronouns"):
            Search({}, self.rewrite.pronouns)
        with blaming("training"):
            for architecture in self.training.architectures():
                choose_settings(**self.options(self.training, architecture))
        if self.corpus.text and "rnng" in (self.training.architecture or ()):
            raise BadKey(NEEDS_TREES, "training", "architecture")
        if more := self.continuation:
            if more.base and (self.training.model_fields_set or self.corpus.vocabulary):
                cause = "is trained already; remove it, or the table training and corpus.vocabulary"
                raise BadKey(cause, "continuation", "base")
            with blaming("continuation", "training"):
                if shape := sorted(more.training.model_fields_set & set(INHERITED)):
                    raise InputError(f"{shape[0]} is the base model's; remove it here")
                choose_settings(**self.options(more.training))
        return self
