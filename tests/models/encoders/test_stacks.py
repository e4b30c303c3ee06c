"""The options ``layers`` and ``dropout``."""

import numpy as np
import pytest
import torch
from oracle import assert_close, recursive_states

from treeprobe import graphs
from treeprobe.models import Batcher, Embedding, Encoder, EncoderConfig, find_encoder
from treeprobe.models.encoders import ENCODERS
from treeprobe.models.encoders.options import complete_options
from treeprobe.tasks import agreement
from treeprobe.tasks.classification.model import Classifier

STACKED = [name for name, encoder in ENCODERS.items() if encoder.stack_options]


def build(name, sentences, **options):
    torch.manual_seed(0)
    kind = find_encoder(name)
    if name == "combined" and "dropout" in options:
        options["unit_dropout"] = options.pop("dropout")
    corpus = graphs.pack(sentences, kind.graphs)
    batch = Batcher(corpus, Embedding.from_scratch(dict.fromkeys(corpus.types, 2), 6))(np.arange(len(corpus)))
    batch.vectors.detach().normal_()
    return kind(EncoderConfig(6, 10, options=options)), batch


@pytest.mark.parametrize("name", ["dependency", "head"])
def test_each_layer_reads_the_states_of_the_one_below(name, sentences):
    encoder, batch = build(name, sentences[2:3], layers=3)
    tree, kind = graphs.build_tree(sentences[2], name), "child-sum" if name == "dependency" else "binary"
    h = batch.vectors[batch.tokens[list(tree.words)]]
    for cell in (layer.cell for layer in (encoder.layer, *encoder.layer_stack.layers)):
        h = recursive_states(kind, cell.W, cell.U, cell.b, h, tree.parents, tree.slots)
    assert len(encoder.layer_stack.layers) == 2
    assert_close(encoder.node_states(batch), h, "nodes")
    assert_close(encoder(batch)[0], h[tree.parents.index(-1)], "root")


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_bilstm_is_torchs_read_at_the_focus(layers, sentences):
    encoder, batch = build("bilstm", sentences, layers=layers)
    lstm = torch.nn.LSTM(6, 10, layers, bidirectional=True)
    for suffix, way in (("", "rightwards"), ("_reverse", "leftwards")):
        for depth, layer in enumerate([getattr(encoder, way), *getattr(encoder, f"{way}_stack").layers]):
            cell = layer.cell
            for name, value in {
                "weight_ih": cell.W,
                "weight_hh": cell.U,
                "bias_ih": cell.b,
                "bias_hh": cell.b * 0,
            }.items():
                i, o, u, f = value.detach().chunk(4)
                getattr(lstm, f"{name}_l{depth}{suffix}").data.copy_(torch.cat([i, f, u, o]))
    expected = torch.cat([lstm(words)[0] for words in batch.vectors[batch.tokens].split(batch.lengths.tolist())])
    assert_close(encoder.node_states(batch), expected, "words")
    assert_close(encoder(batch), expected[batch.offsets[:-1] + batch.focus], "focus")


@pytest.mark.parametrize("name", STACKED)
def test_every_weight_of_two_layers_learns(name, sentences):
    (one, _), (two, batch) = build(name, sentences), build(name, sentences, layers=2)
    two(batch).square().sum().backward()
    cells = [[weight for key, weight in each.named_parameters() if ".cell." in key] for each in (one, two)]
    assert len(cells[1]) == 2 * len(cells[0])
    assert all(weight.grad.any() for weight in cells[1])


@pytest.mark.parametrize("name", STACKED)
def test_dropout_reaches_inputs_and_outputs_in_training_alone(name, sentences):
    (plain, batch), (encoder, _) = build(name, sentences, layers=2), build(name, sentences, layers=2, dropout=0.5)
    for states in (encoder(batch), encoder.node_states(batch)):
        assert (states == 0).float().mean() == pytest.approx(0.5, abs=0.2)
        (gradient,) = torch.autograd.grad(states.sum(), batch.vectors)
        assert (gradient[gradient.any(1)] == 0).any()
    state = torch.get_rng_state()
    assert torch.equal(encoder.eval()(batch), plain(batch))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("options", [{"layers": 0}, {"dropout": 1.0}, {"dropout": -0.1}], ids=str)
def test_a_value_out_of_range_is_refused(options, sentences):
    with pytest.raises(graphs.InputError, match=f"the option {next(iter(options))} must be"):
        build("head", sentences, **options)


def test_a_run_records_only_what_differs_from_one_plain_layer():
    assert complete_options(ENCODERS["head"], {"layers": 1, "dropout": 0.5}) == {"dropout": 0.5}
    assert complete_options(ENCODERS["combined"], {}) == {"sequence": False, "dropout": 0.0}


def test_a_users_own_options_of_those_names_do_not_reach_a_built_in_part():
    class Derived(ENCODERS["dependency"]):
        pass

    class Holding(Encoder):
        def __init__(self, config):
            super().__init__(config)
            self.inner = ENCODERS["bilstm"](config)

    settings, embedding = agreement.Settings(encoder_options={"layers": 2}), Embedding.from_scratch({"a": 2}, 6)
    for kind in (Derived, Holding):
        assert not any("stack" in key for key in Classifier(settings, embedding, encoder=kind).state_dict())
