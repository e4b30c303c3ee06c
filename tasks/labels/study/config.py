"""What the config of a study of labelled sentences may say."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from treeprobe.graphs.corpus import Corpus
from treeprobe.models.encoders import find_encoder
from treeprobe.tasks.classification.baselines import BAG_OF_WORDS
from treeprobe.tasks.classification.study import config
from treeprobe.tasks.classification.study.config import Vectors
from treeprobe.tasks.labels.dataset import pack_entries
from treeprobe.tasks.labels.evaluation import Predictions, score
from treeprobe.tasks.labels.settings import READING, Settings
from treeprobe.tasks.labels.study.sets import STORED_LABELS, read_sets
from treeprobe.tasks.labels.task import Run
from treeprobe.tasks.running.configs import Alternatives, BadKey, Located, Several, Table

_OF_THE_FILES = (*READING, "tokenised", "language")
"""The settings that say how files are read, which a study does once for all its models."""


def _predict(run: Run, items: list[Path]) -> Predictions:
    return score(run, items, labelled=True, models=None, columns={})


class Choices(config.Choices, config.setting_keys(Settings)):  # type: ignore[misc]
    pass


class Model(Choices, config.Model):
    pass


class Training(Table):
    train: Several[Located]
    valid: Several[Located] = Field(default_factory=list)
    vectors: Vectors | None = None


class Test(Table):
    items: Several[Located]


class Study(config.Study[Choices, Model, Settings]):
    task = STORED_LABELS
    predict = staticmethod(_predict)
    measures = ("accuracy", "macro_f1")

    title: str = "Sentence classification"
    training: Annotated[dict[str, Training], Field(min_length=1)]
    tests: Annotated[dict[str, Test], Field(min_length=1)]
    parser: Located | None = None
    """The folder of the parser's models, for sentences that lack a parse which an encoder needs."""

    @property
    def baselines(self) -> list[str]:
        return [BAG_OF_WORDS]

    @classmethod
    def corpus(cls, files: list[Path], settings: Settings, training: bool) -> Corpus:
        return pack_entries(read_sets(files), (), find_encoder("linear"), settings, labelled=False).corpus

    @property
    def reading(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.given().items() if key in _OF_THE_FILES}

    @model_validator(mode="after")
    def _reads_files_in_one_way(self) -> "Study":
        advice = "says how the files are read, so all models share it; give it one value, under settings"
        for key, value in self.reading.items():
            if isinstance(value, Alternatives):
                raise BadKey(advice, "settings", key)
        for place, model in enumerate(self.encoders):
            if keys := [key for key in model.given() if key in _OF_THE_FILES]:
                raise BadKey(advice, "encoders", place, keys[0])
        return self
