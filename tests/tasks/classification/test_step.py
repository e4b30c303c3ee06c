import copy

import numpy as np
import pytest
import torch

from treeprobe.graphs import pack
from treeprobe.models import Embedding
from treeprobe.tasks import agreement
from treeprobe.tasks.classification.model import Classifier
from treeprobe.tasks.classification.noise import Noise
from treeprobe.tasks.classification.settings import Settings
from treeprobe.tasks.classification.step import choose_step, copy_tensors

ORDER = np.array([3, 0, 6, 1, 5, 2, 4])


def new_step(**choices):
    items, settings = list(agreement.generate_items(agreement.load_grammar("test"), 7)), Settings(**choices)
    corpus = pack([item.sentence for item in items], ["constituency"])
    model = Classifier(settings, Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 5).requires_grad_(False))
    batcher = model.batcher(corpus)
    return choose_step(model, batcher, np.array([item.plural for item in items]), Noise(settings, batcher), settings)


def test_updates_are_torchs_adam_on_the_heads_plain_loss():
    step, total = new_step(hidden_size=4), 0
    plain = copy.deepcopy(step.model)
    optimiser = torch.optim.Adam(plain.parameters(), Settings.learning_rate)
    for chosen in np.split(ORDER, [3, 6]):
        outputs = plain.readout(plain.encoder(step.batcher(chosen)))
        loss = plain.readout.loss(outputs, plain.readout.targets(step.targets[chosen]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.item() * len(chosen)
    assert list(step.updates(ORDER, 3, 0)) == [3, 3, 1]
    torch.testing.assert_close(step.model.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)
    assert (step.take_loss(), step.take_loss()) == (pytest.approx(total, rel=1e-5), 0)


def test_copying_into_its_state_takes_a_step_back_to_any_update():
    step = new_step(hidden_size=4, word_dropout=0.5)
    live, updates = step.state_dict(), step.updates(ORDER, 3, 0)
    next(updates)
    early = copy.deepcopy(live)
    list(updates)
    late = copy.deepcopy(live)
    assert not any(torch.equal(early[name], late[name]) for name in live)
    copy_tensors(early, live)
    list(step.updates(ORDER[3:], 3, 1))
    torch.testing.assert_close(step.state_dict(), late, atol=0, rtol=0)
