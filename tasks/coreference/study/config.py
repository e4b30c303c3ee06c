"""What a Principle C study's config may say."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.text.paragraphs import check_layout
from treeprobe.tasks.coreference.analysis import BOUND
from treeprobe.tasks.coreference.candidates import MAX_WORDS
from treeprobe.tasks.coreference.pairs import PAPER_PRONOUNS, Search
from treeprobe.tasks.language.settings import INHERITED, Settings, choose_settings
from treeprobe.tasks.running.configs import BadKey, Located, Several, Table, blaming, optional_fields


class Training(optional_fields(Settings, without=["seed", "tokenised", "layout", "hold_out"])):  # type: ignore[misc]
    preset: str | None = None


class Corpus(Table):
    text: Located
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


class Continuation(Table):
    """Both arms go on from one model, on the candidate sentences and a sample of the others."""

    base: Located | None = None
    """A run of ``lm train`` on this corpus. Without it, one is trained as the table ``training`` says."""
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
    corpus: Corpus
    rewrite: Rewrite = Rewrite()
    training: Training = Training()
    continuation: Continuation | None = None

    def options(self, training: Training) -> dict[str, Any]:
        """As ``language.train`` takes them."""
        return {
            **self.corpus.reading(),
            "hold_out": self.corpus.hold_out,
            **training.model_dump(exclude_none=True),
        }

    @model_validator(mode="after")
    def _can_run(self) -> "Study":
        with blaming("corpus", "layout"):
            check_layout(self.corpus.layout, self.corpus.tokenised)
        with blaming("rewrite", "pronouns"):
            Search({}, self.rewrite.pronouns)
        with blaming("training"):
            choose_settings(**self.options(self.training))
        if more := self.continuation:
            if more.base and (self.training.model_fields_set or self.corpus.vocabulary):
                cause = "is trained already; remove it, or the table training and corpus.vocabulary"
                raise BadKey(cause, "continuation", "base")
            with blaming("continuation", "training"):
                if shape := sorted(more.training.model_fields_set & set(INHERITED)):
                    raise InputError(f"{shape[0]} is the base model's; remove it here")
                choose_settings(**self.options(more.training))
        return self
