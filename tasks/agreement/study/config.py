"""What a study's config may say."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from treeprobe.graphs.errors import unknown_name
from treeprobe.graphs.syntax.verbs import tense_values
from treeprobe.tasks.agreement.evaluation import predict
from treeprobe.tasks.agreement.grammar import GRAMMARS
from treeprobe.tasks.agreement.settings import Settings
from treeprobe.tasks.agreement.task import AGREEMENT
from treeprobe.tasks.classification.study import config
from treeprobe.tasks.classification.study.config import Seed, Vectors, short_for
from treeprobe.tasks.running.configs import Alternatives, BadKey, Located, Several, Table, blaming, locate

BASELINES = ("bag of words", "nearest noun")
MAX_GENERATED = 10_000_000


def _grammar(value: Any, info: ValidationInfo) -> str | Path:
    if isinstance(value, str) and value in GRAMMARS:
        return value
    if not (path := locate(value, info)).exists() and value.isalpha():
        raise ValueError(f"{unknown_name('grammar', value, GRAMMARS)}, or name a file")
    return path


def _tenses(names: list[str]) -> list[str]:
    """In one spelling and order, so that neither makes a study extract its items again."""
    return sorted(tense_values(names))


def _without_zero(sizes: Any) -> Any:
    """Every study has the models before augmentation."""
    return [size for size in sizes if size != 0] if isinstance(sizes, list) else sizes


GrammarName = Annotated[str | Path, BeforeValidator(_grammar)]
Count = Annotated[int, Field(ge=2, le=MAX_GENERATED)]

_SOURCE_KEYS = {
    "items": ({"items"}, set[str]()),
    "conllu": ({"conllu"}, {"trees", "to_ud", "tenses"}),
    "trees": ({"trees"}, {"tenses"}),
    "lepori": ({"lepori", "vocabulary"}, set[str]()),
    "grammar": ({"grammar", "count"}, {"seed"}),
}
"""For each kind of source, the keys that it must have and those that it may."""


class Source(Table):
    """Items: a file of them, a treebank, one of the paper's files, or draws from a grammar."""

    items: Located | None = None
    conllu: Located | None = None
    trees: Located | None = None
    tenses: Annotated[Several[str], AfterValidator(_tenses)] | None = None
    to_ud: bool = False
    lepori: Located | None = None
    vocabulary: Located | None = None
    grammar: GrammarName | None = None
    count: Count | None = None
    seed: Seed = 0
    only_attractors: bool = False

    @model_validator(mode="after")
    def _of_one_kind(self) -> "Source":
        given = self.model_fields_set - {"only_attractors"}
        kind = next((kind for kind in _SOURCE_KEYS if kind in given), None)
        if kind is None:
            raise ValueError(f"names no items; give one of {', '.join(_SOURCE_KEYS)}")
        needed, allowed = _SOURCE_KEYS[kind]
        if missing := needed - given:
            raise BadKey(f"also needs {min(missing)}; add it", kind)
        if extra := given - needed - allowed:
            raise BadKey(f"does not go with {kind}; remove it, or make it a source of its own", min(extra))
        return self


Sources = Several[Annotated[Source, short_for("items")]]


class Choices(config.Choices, config.setting_keys(Settings)):  # type: ignore[misc]
    pass


class Model(Choices, config.Model):
    pass


class Training(Table):
    train: Sources
    valid: Sources = Field(default_factory=list)
    vectors: Vectors | None = None


class Test(Table):
    items: Sources
    published: Literal["attractors", "constructed"] | None = None
    """Which of the paper's figures to show beside it."""

    @property
    def constructed(self) -> bool:
        return self.published == "constructed" or all(source.grammar for source in self.items)


class Augmentation(Table):
    sizes: Annotated[Several[Count], BeforeValidator(_without_zero)]
    """The tables show the first, and the curve all of them."""
    grammar: GrammarName = "augmentation"
    settings: Choices = Choices()

    @model_validator(mode="after")
    def _has_no_grid(self) -> "Augmentation":
        for key, value in self.settings.given().items():
            if isinstance(value, Alternatives):
                raise BadKey("fine-tuning has no validation items to choose on; give one value", "settings", key)
        return self


class Study(config.Study[Choices, Model, Settings]):
    task = AGREEMENT
    predict = staticmethod(predict)

    title: str = "Subject-verb agreement"
    training: Annotated[dict[str, Training], Field(min_length=1)]
    tests: Annotated[dict[str, Test], Field(min_length=1)]
    augmentation: Augmentation | None = None
    nouns: Sources = Field(default_factory=list)
    """Items from which the nearest-noun baseline learns to find nouns; by default the training items."""
    yardsticks: Several[Annotated[str | Path, BeforeValidator(config.name_or_folder)]] = Field(default_factory=list)
    """Language models: Hugging Face names, or folders if they start with a dot or a slash."""
    errors_from: list[str] | None = None
    """The tests whose sentences the report may quote; by default all."""

    @property
    def baselines(self) -> list[str]:
        return [*BASELINES, *(model.name if isinstance(model, Path) else model for model in self.yardsticks)]

    @property
    def sizes(self) -> list[int]:
        return [0, *(self.augmentation.sizes if self.augmentation else ())]

    @model_validator(mode="after")
    def _can_augment_and_quote(self) -> "Study":
        with blaming("augmentation", "settings"):
            for candidate in (each for model in self.encoders for each in self.candidates(model)):
                if self.augmentation:
                    self.task.choose_settings(None, candidate.settings, **self.augmentation.settings.given())
        for name in self.errors_from or ():
            if name not in self.tests:
                raise BadKey(unknown_name("test", name, self.tests), "errors_from")
        return self
