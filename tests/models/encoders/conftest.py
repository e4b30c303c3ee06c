import pytest

from treeprobe import graphs


@pytest.fixture
def sentences(inputs):
    pairs = [(inputs / f"pair_{name}.conllu", inputs / f"pair_{name}.mrg") for name in ("plain", "lrb", "mwt")]
    one_word = graphs.Sentence(("Go",), graphs.Dependencies((-1,)), graphs.Constituency((-1,), ()))
    return [*(sentence for pair in pairs for sentence in graphs.read_treebank(*pair)), one_word]
