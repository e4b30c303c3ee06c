from pathlib import Path
from xml.etree import ElementTree

import pytest

from treeprobe.tasks import agreement


def test_the_subject_and_the_root_carry_its_number_and_an_article_does_not(command, generated):
    items = generated / "train.jsonl"
    agreement.train(items, "run", hidden_size=16, epochs=12, learning_rate=0.01)
    number, item = next((n, each) for n, each in enumerate(agreement.read_items(items), 1) if not each.attractors)
    result = command("agreement", "explain", "run", items, "--item", number, "--out", "a.svg", "--json").json
    carried = result["carried"]
    assert (result["id"], len(carried)) == (item.id, 2 * len(item.sentence.words) - 1)
    assert carried[-1] > 0.8
    assert carried[item.subject] > 0.55
    assert carried[0] == pytest.approx(0.5, abs=0.1)
    assert len(ElementTree.parse("a.svg").findall("{*}circle")) == len(item.sentence.words) - 1
    assert command("agreement", "explain", "run", items, "--item", item.id, "--out", "b.svg").code == 0
    assert Path("a.svg").read_bytes() == Path("b.svg").read_bytes()
    assert "from 1 to 400" in command("agreement", "explain", "run", items, "--item", 401, "--out", "c.svg").refusal
