"""A task that is not agreement, with three classes and no compiled loss, gets all the machinery."""

from types import SimpleNamespace

import pytest
import torch

from treeprobe.graphs import InputError, Sentence
from treeprobe.tasks import agreement, language
from treeprobe.tasks.classification.evaluation import Predictions
from treeprobe.tasks.classification.examples import SentencePacker
from treeprobe.tasks.classification.heads import Head
from treeprobe.tasks.classification.runs import load_run
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.task import Task
from treeprobe.tasks.classification.training import train


class Softmax(Head):
    def targets(self, classes):
        return torch.from_numpy(classes)

    def loss(self, outputs, targets):
        return torch.nn.functional.cross_entropy(outputs, targets)

    def predicted(self, log_odds):
        return log_odds.argmax(1)


class Colours(Task):
    name, classes, settings = "colours", ("red", "green", "blue"), Settings
    presets = dict.fromkeys(())

    def examples(self, paths, encoder, settings, training=False):
        packer, lines = SentencePacker(encoder, settings), paths[0].read_text().splitlines()
        for line in lines:
            packer.add(Sentence(tuple(line.split())))
        targets = torch.tensor([self.classes.index(line.split()[-1]) for line in lines]).numpy()
        return SimpleNamespace(corpus=packer.build(), ids=lines, targets=targets)

    def head(self, width):
        return Softmax(width, 3)

    def groups(self, examples):
        return {"warmth": {"warm": examples.targets == 0}}


class ColourPredictions(Predictions):
    task = Colours()


def test_another_task_is_trained_stored_and_scored(tmp_path):
    task, path = Colours(), tmp_path / "lines"
    path.write_text("it is red\n" * 6 + "it is green\n" * 4 + "it looks blue\n" * 2)
    choices = {"encoder": "bilstm", "hidden_size": 8, "learning_rate": 0.1, "balance": True}
    with pytest.warns(UserWarning, match="also a training file"):
        done = train(task, path, tmp_path / "run", valid=path, **choices).record["training"]
    assert (done["items"], done["history"][-1]["valid_accuracy"]) == (6, 1)
    run = load_run(task, tmp_path / "run")
    summary = ColourPredictions.of(run, task.examples([path], type(run.model.encoder), run.settings)).summary()
    assert (summary["balanced_accuracy"], summary["majority_baseline"]) == (1, 0.5)
    assert summary["by_warmth"]["warm"]["items"] == 6
    for other, command in (agreement, "agreement train"), (language, "lm train"):
        with pytest.raises(InputError, match=f"was not written by `{command}`"):
            other.load_run(tmp_path / "run")
