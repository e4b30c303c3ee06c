"""What a study's config may say."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from treeprobe.graphs.errors import InputError, unknown_name
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import split_name
from treeprobe.tasks.agreement.grammar import GRAMMARS
from treeprobe.tasks.agreement.settings import PRESETS, Settings, choose_settings
from treeprobe.tasks.running.configs import DATA, BadKey, Located, Plain, Several, Table, locate, optional_fields

BASELINES = ("bag of words", "nearest noun")
MAX_GENERATED = 10_000_000


def _grammar(value: Any, info: ValidationInfo) -> str | Path:
    if isinstance(value, str) and value in GRAMMARS:
        return value
    if not (path := locate(value, info)).exists() and value.isalpha():
        raise ValueError(f"{unknown_name('grammar', value, GRAMMARS)}, or name a file")
    return path


def _without_zero(sizes: Any) -> Any:
    """Every study has the models before augmentation."""
    return [size for size in sizes if size != 0] if isinstance(sizes, list) else sizes


def _encoder(name: Any, info: ValidationInfo) -> Any:
    file, inside = split_name(name if isinstance(name, str) else "")
    return f"{locate(name, info, file.as_posix())}:{inside}" if file else name


def _masked_model(name: Any, info: ValidationInfo) -> Any:
    return name if isinstance(name, str) and not name.startswith((".", "/", "~", DATA)) else locate(name, info)


def _listed(seeds: Any) -> Any:
    if not isinstance(seeds, list):
        raise ValueError("must list the seeds themselves, as in [0, 1, 2]")
    return seeds


def _short_for(key: str) -> BeforeValidator:
    """Lets a bare string stand for the table that has it under this key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


GrammarName = Annotated[str | Path, BeforeValidator(_grammar)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=2, le=MAX_GENERATED)]

_SOURCE_KEYS = {
    "items": ({"items"}, set[str]()),
    "conllu": ({"conllu"}, {"trees", "to_ud"}),
    "trees": ({"trees"}, set[str]()),
    "lepori": ({"lepori", "vocabulary"}, set[str]()),
    "grammar": ({"grammar", "count"}, {"seed"}),
}
"""For each kind of source, the keys that it must have and those that it may."""


class Source(Table):
    """Items: a file of them, a treebank, one of the paper's files, or draws from a grammar."""

    items: Located | None = None
    conllu: Located | None = None
    trees: Located | None = None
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


Sources = Several[Annotated[Source, _short_for("items")]]


class Vectors(Table):
    file: Located | None = None
    text: Several[Located] | None = None
    """Train word2vec vectors on these."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> "Vectors":
        if (self.file is None) == (self.text is None):
            raise ValueError("give either a file to read, or text to train on")
        return self


class Choices(optional_fields(Settings, without=["seed"])):  # type: ignore[misc]
    encoder: Annotated[str | None, BeforeValidator(_encoder)] = None
    encoder_options: dict[str, Plain] | None = None


class Model(Choices):
    name: Annotated[str, Field(min_length=1)] | None = None
    preset: str | None = None


class Training(Table):
    train: Sources
    valid: Sources = Field(default_factory=list)
    vectors: Annotated[Vectors, _short_for("file")] | None = None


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


class Study(Table):
    title: str = "Subject-verb agreement"
    encoders: Several[Annotated[Model, _short_for("encoder")]]
    seeds: Annotated[Several[Seed], BeforeValidator(_listed)] = Field(default_factory=lambda: [0, 1, 2])
    preset: str | None = None
    settings: Choices = Choices()
    vectors: Annotated[Vectors, _short_for("file")] | None = None
    training: Annotated[dict[str, Training], Field(min_length=1)]
    tests: Annotated[dict[str, Test], Field(min_length=1)]
    augmentation: Augmentation | None = None
    nouns: Sources = Field(default_factory=list)
    """Items from which the nearest-noun baseline learns to find nouns; by default the training items."""
    yardsticks: Several[Annotated[str | Path, BeforeValidator(_masked_model)]] = Field(default_factory=list)
    """Hugging Face masked language models: names, or folders if they start with a dot or a slash."""
    errors_from: list[str] | None = None
    """The tests whose sentences the report may quote; by default all."""

    def settings_of(self, model: Model) -> Settings:
        choices = self.settings.model_dump(exclude_none=True) | model.model_dump(exclude_none=True)
        choices.pop("name", None)
        return choose_settings(choices.pop("preset", self.preset), **choices)

    def models(self) -> dict[str, Model]:
        return {self._name(model): model for model in self.encoders}

    def _name(self, model: Model) -> str:
        return model.name or split_name(model.encoder or model.preset or self.settings_of(model).encoder)[1]

    @property
    def baselines(self) -> list[str]:
        """The models that are not trained here."""
        return [*BASELINES, *(model.name if isinstance(model, Path) else model for model in self.yardsticks)]

    @property
    def sizes(self) -> list[int]:
        return [0, *(self.augmentation.sizes if self.augmentation else ())]

    @model_validator(mode="after")
    def _can_run(self) -> "Study":
        if self.preset is not None and self.preset not in PRESETS:
            raise BadKey(unknown_name("preset", self.preset, PRESETS), "preset")
        blamed: tuple[str | int, ...] = ("settings",)
        try:
            choose_settings(**self.settings.model_dump())
            names = [*self.baselines, "Items", "majority"]
            for place, model in enumerate(self.encoders):
                blamed = "encoders", place
                settings = self.settings_of(model)
                complete_options(find_encoder(settings.encoder), settings.encoder_options)
                if self._name(model) in names:
                    raise InputError(f"the name {self._name(model)!r} is taken; give this one a name of its own")
                names.append(self._name(model))
                if self.augmentation:
                    blamed = "augmentation", "settings"
                    choose_settings(None, settings, **self.augmentation.settings.model_dump())
        except InputError as error:
            raise BadKey(str(error), *blamed) from None
        for name in self.errors_from or ():
            if name not in self.tests:
                raise BadKey(unknown_name("test", name, self.tests), "errors_from")
        return self
