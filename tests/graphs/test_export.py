import networkx

from treeprobe import graphs


def test_networkx_gets_the_edges_and_their_names(inputs):
    sentence = next(graphs.read_treebank(inputs / "plain.conllu"))
    graph = graphs.to_networkx(sentence, "dependency")
    assert networkx.is_arborescence(graph.reverse())
    assert list(graph.edges(data="relation")) == [(0, 1, "det"), (1, 2, "nsubj"), (3, 2, "punct")]
    assert graph.nodes[2]["form"] == "swims"
