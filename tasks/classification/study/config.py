"""What the config of any study of classifiers may say. A task adds its own settings and sources."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from treeprobe.graphs.errors import InputError
from treeprobe.models.encoders import find_encoder
from treeprobe.models.encoders.options import complete_options
from treeprobe.models.encoders.registry import split_name
from treeprobe.tasks.classification.settings import S
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.running.configs import Located, Plain, Several, Table, blaming, locate

Seed = Annotated[int, Field(ge=0, lt=2**32)]


def _encoder(name: Any, info: ValidationInfo) -> Any:
    file, inside = split_name(name if isinstance(name, str) else "")
    return f"{locate(name, info, file.as_posix())}:{inside}" if file else name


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
    encoder: Annotated[str | None, BeforeValidator(_encoder)] = None
    encoder_options: dict[str, Plain] | None = None


class Model(Choices):
    name: Annotated[str, Field(min_length=1)] | None = None
    preset: str | None = None


C = TypeVar("C", bound=Choices)
M = TypeVar("M", bound=Model)


class Study(Table, Generic[C, M, S]):
    task: ClassVar[Task]

    encoders: Several[Annotated[M, short_for("encoder")]]
    seeds: Annotated[Several[Seed], BeforeValidator(_listed)] = Field(default_factory=lambda: [0, 1, 2])
    preset: str | None = None
    settings: C = Field(default={}, validate_default=True)
    vectors: Vectors | None = None
    training: Mapping[str, Any]
    tests: Mapping[str, Any]

    def settings_of(self, model: Model) -> S:
        choices = self.settings.model_dump(exclude_none=True) | model.model_dump(exclude_none=True)
        choices.pop("name", None)
        settings: S = self.task.choose_settings(choices.pop("preset", self.preset), **choices)
        return settings

    def models(self) -> dict[str, M]:
        return {self._name(model): model for model in self.encoders}

    def _name(self, model: Model) -> str:
        return model.name or split_name(model.encoder or model.preset or self.settings_of(model).encoder)[1]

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
            self.task.choose_settings(**self.settings.model_dump())
        names = [*self.baselines, "Items", "majority"]
        for place, model in enumerate(self.encoders):
            with blaming("encoders", place):
                settings = self.settings_of(model)
                complete_options(find_encoder(settings.encoder), settings.encoder_options)
                if self._name(model) in names:
                    raise InputError(f"the name {self._name(model)!r} is taken; give this one a name of its own")
            names.append(self._name(model))
        return self
