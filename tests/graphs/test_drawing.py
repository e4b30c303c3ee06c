from xml.etree import ElementTree

from treeprobe import graphs
from treeprobe.graphs import Dependencies, Sentence, build_tree


def test_an_outline_shows_labels_and_heads(inputs):
    sentence = next(graphs.read_treebank(inputs / "plain.conllu", inputs / "plain.mrg"))
    assert graphs.draw_text(build_tree(sentence, "head"), sentence.words).splitlines() == [
        "S [swims]", "├─ NP [otter]", "│  ├─ The", "│  └─ otter", "└─ @S [swims]", "   ├─ swims (VP)", "   └─ .",
    ]  # fmt: skip


def test_words_stay_text_in_drawings():
    sentence = Sentence(("<script>&", "\x1b[31m"), Dependencies((-1, 0)))
    tree = build_tree(sentence, "dependency")
    texts = ElementTree.fromstring(graphs.draw_svg(tree, sentence.words)).findall("{*}text")
    assert [text.text for text in texts] == ["<script>&", "\\x1b[31m"]
    assert "\x1b" not in graphs.draw_text(tree, sentence.words)
