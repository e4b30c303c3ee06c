"""What the config of any study of classifiers may say. A task adds its own settings and sources."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BeforeValidator, Field, ValidationInfo, WrapValidator, model_validator

from treeprobe.graphs.corpus import Corpus
from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import split_name
from treeprobe.models.encoders.stacks import STACK_OPTIONS
from treeprobe.models.words.contextual_cache import ContextualCache
from treeprobe.tasks.classification.evaluation import Predictions
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.classification.study import grid
from treeprobe.tasks.classification.study.grid import Candidate
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.configs import (
    DATA,
    OR_ALTERNATIVES,
    Alternatives,
    BadKey,
    Located,
    Plain,
    Several,
    Table,
    blaming,
    locate,
    optional_fields,
)

_ALL = "all"
_CHECKED_BY_MODEL = (grid.OPTIONS, "layer", "contextual_dtype")
"""The shared settings that mean something only with a model's own encoder or transformer."""

Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _encoder(name: Any, info: ValidationInfo) -> Any:
    file, inside = split_name(name if isinstance(name, str) else "")
    return f"{locate(name, info, file.as_posix())}:{inside}" if file else name


def name_or_folder(name: Any, info: ValidationInfo) -> Any:
    """A pretrained model's name as it is, or its folder if it starts as a path does."""
    return name if isinstance(name, str) and not name.startswith((".", "/", "~", DATA)) else locate(name, info)


def _transformer(name: Any, info: ValidationInfo) -> Any:
    return str(name_or_folder(name, info)) if isinstance(name, str) else name


def _or_all(layer: Any, check: Callable[[Any], Any]) -> Any:
    return _ALL if layer == _ALL else check(layer)


def _listed(seeds: Any) -> Any:
    if not isinstance(seeds, list):
        raise ValueError("must list the seeds themselves, as in [0, 1, 2]")
    return seeds


def short_for(key: str) -> BeforeValidator:
    """Lets a bare string stand for the table that has it under this key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class _Vectors(Table):
    file: Located | None = None
    text: Several[Located] | None = None
    """Train word2vec vectors on these."""

    @model_validator(mode="after")
    def _of_one_kind(self) -> "_Vectors":
        if (self.file is None) == (self.text is None):
            raise ValueError("give either a file to read, or text to train on")
        return self


Vectors = Annotated[_Vectors, short_for("file")]


class Choices(Table):
    """Settings, any of which may be a list of values to try."""

    encoder: Annotated[str | None, BeforeValidator(_encoder), OR_ALTERNATIVES] = None
    encoder_options: dict[str, Plain] | None = None
    contextual: Annotated[str | None, BeforeValidator(_transformer), OR_ALTERNATIVES] = None
    layer: Annotated[int | None, OR_ALTERNATIVES, WrapValidator(_or_all)] = None

    @model_validator(mode="before")
    @classmethod
    def _no_stray_options(cls, table: Any) -> Any:
        """Of the settings, ``layer`` and ``word_dropout`` are the nearest to these, and mean something else."""
        for key in STACK_OPTIONS if isinstance(table, dict) else ():
            if key in table:
                raise BadKey(f"is an option of the encoder; write it as {grid.OPTIONS}.{key}", key)
        return table

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value is not None and key not in ("name", "preset")}


def setting_keys(settings: type) -> Any:
    """A base that gives a task's ``Choices`` a key for each of its settings."""
    return optional_fields(settings, ["seed", *Choices.model_fields], OR_ALTERNATIVES)


class Model(Choices):
    name: Annotated[str, Field(min_length=1)] | None = None
    preset: str | None = None


C = TypeVar("C", bound=Choices)
M = TypeVar("M", bound=Model)


class Study(Table, Generic[C, M, S]):
    task: ClassVar[Task]
    predict: ClassVar[Callable[..., Predictions]]
    """The task's function from a run and item files to its answers, as a static method."""
    measures: ClassVar[tuple[str, ...]] = ("accuracy", "balanced_accuracy")

    title: str = ""
    encoders: Several[Annotated[M, short_for("encoder")]]
    seeds: Annotated[Several[Seed], BeforeValidator(_listed)] = Field(default_factory=lambda: [0, 1, 2])
    preset: str | None = None
    settings: C = Field(default={}, validate_default=True)
    search_seeds: Annotated[Several[Seed], BeforeValidator(_listed)] = Field(default_factory=list)
    """Those with which every candidate of a grid is trained; by default all of ``seeds``."""
    choose_by: str = "accuracy"
    report_each: str | None = None
    """A setting whose values are all reported, each as a model of its own, instead of being chosen among."""
    vectors: Vectors | None = None
    training: Mapping[str, Any]
    tests: Mapping[str, Any]

    def _choices(self, model: Model) -> dict[str, Any]:
        choices = self.settings.given() | model.given()
        if choices.get("layer") == _ALL:
            if not isinstance(name := choices.get("contextual"), str):
                raise InputError(f'layer = "{_ALL}" needs one transformer; name it as contextual')
            if name not in self._depths:
                self._depths[name] = ContextualCache(name).shape.depth
            choices["layer"] = Alternatives(range(self._depths[name] + 1))
        return choices

    @cached_property
    def _depths(self) -> dict[str, int]:
        return {}

    @classmethod
    def corpus(cls, files: list[Path], settings: S, training: bool) -> Corpus:
        """The words of these items as a model with these settings reads them."""
        corpus: Corpus = cls.task.examples(files, find_encoder("linear"), settings, training).corpus
        return corpus

    def _combinations(self, model: Model) -> list[dict[str, Any]]:
        usual = self.task.choose_settings(model.preset or self.preset)
        return grid.combinations(self._choices(model), usual.encoder)

    def candidates(self, model: Model) -> list[Candidate[S]]:
        """A recipe for each combination of the values that a model's settings list."""
        preset, choices = model.preset or self.preset, self._choices(model)
        return [
            Candidate(values, self.task.choose_settings(preset, **grid.with_values(choices, values)))
            for values in self._combinations(model)
        ]

    @cached_property
    def series(self) -> dict[str, dict[str, M]]:
        """For each entry of ``encoders`` that lists values of ``report_each``, a model for each value."""
        found: dict[str, dict[str, M]] = {}
        for model in self.encoders:
            for values in self._combinations(model):
                if key := next((key for key in values if self.report_each in (key, grid.short_name(key))), None):
                    value = grid.spelled(key, values[key])
                    fixed = grid.with_values(self._choices(model), {key: values[key]})
                    fixed["name"] = f"{self._name(model)}, {grid.short_name(key)} {value}"
                    found.setdefault(self._name(model), {})[value] = model.model_copy(update=fixed)
        return found

    def _reported(self, model: M) -> list[M]:
        return list(self.series.get(self._name(model), {"": model}).values())

    def models(self) -> dict[str, M]:
        return {self._name(each): each for model in self.encoders for each in self._reported(model)}

    def _name(self, model: Model) -> str:
        if model.name:
            return model.name
        named = model.encoder or model.preset or self.settings.encoder or self.task.choose_settings(self.preset).encoder
        return " or ".join(split_name(each)[1] for each in ([named] if isinstance(named, str) else named))

    @property
    def seeds_searched(self) -> list[int]:
        return self.search_seeds or self.seeds

    @property
    def baselines(self) -> list[str]:
        """The models that are not trained here."""
        return []

    @property
    def sizes(self) -> list[int]:
        """How many generated sentences each model is fine-tuned on, from 0."""
        return [0]

    @model_validator(mode="after")
    def _can_run(self) -> "Study[C, M, S]":
        with blaming("preset"):
            self.task.choose_settings(self.preset)
        with blaming("settings"):
            shared = {key: value for key, value in self.settings.given().items() if key not in _CHECKED_BY_MODEL}
            for values in grid.combinations(shared, ""):
                self.task.choose_settings(**shared | values)
        names = [*self.baselines, "Items", "majority"]
        for place, model in enumerate(self.encoders):
            with blaming("encoders", place):
                for candidate in self.candidates(model):
                    complete_options(find_encoder(candidate.settings.encoder), candidate.settings.encoder_options)
                if self._name(model) in names:
                    raise InputError(f"the name {self._name(model)!r} is taken; give this one a name of its own")
            names.append(self._name(model))
        return self

    @model_validator(mode="after")
    def _can_choose(self) -> "Study[C, M, S]":
        if self.choose_by not in (known := [*self.measures, "loss"]):
            raise BadKey(unknown_name("measure", self.choose_by, known), "choose_by")
        if self.report_each and not self.series:
            raise BadKey(f"no model lists values of {quote(self.report_each)}; give it a list", "report_each")
        if len(self.models()) < sum(len(self._reported(model)) for model in self.encoders):
            raise BadKey("gives a model the name of another; rename that one", "report_each")
        for name, model in self.models().items():
            candidates = self.candidates(model)
            unvalidated = (key for key, training in self.training.items() if len(candidates) > 1 and not training.valid)
            if (key := next(unvalidated, None)) is not None:
                cause = f"has no valid items, on which to choose {', '.join(candidates[0].values)} for {name}"
                raise BadKey(f"{cause}; add them, or give single values", "training", key)
        return self
