from dataclasses import replace

from treeprobe.graphs import Parser, Sentence
from treeprobe.tasks import agreement


def test_only_the_parses_change_and_a_skip_is_counted(command, models, parser, generated):
    items = list(agreement.read_items(generated / "valid.jsonl"))[:6]
    bare = [replace(item, sentence=Sentence(item.sentence.words, document="d")) for item in items]
    agreement.write_items([*bare, bare[0], agreement.Item("long", Sentence(("w",) * 501), 0, True)], "items")
    written = command("agreement", "reparse", "items", "--models", models, "--out", "new", "--json").json
    assert written == {"items": 7, "skipped": {"over 500 words": 1}}
    for new, old in zip(agreement.read_items("new"), [*bare, bare[0]], strict=True):
        (parsed,) = parser.parse([old.sentence.words])
        assert new == replace(
            old, sentence=replace(old.sentence, dependencies=parsed.dependencies, constituency=parsed.constituency)
        )


def test_a_neutral_parser_sees_the_same_whichever_number_the_verb_has(tmp_path, models, monkeypatch):
    seen, real = [], Parser.attach
    monkeypatch.setattr(Parser, "attach", lambda self, batch: seen.extend(batch) or real(self, batch))
    items = [
        agreement.Item(verb, Sentence(("the", "goat", verb, "the", "keys")), 2, verb == "see")
        for verb in ("see", "sees")
    ]
    agreement.write_items(items, tmp_path / "items")
    agreement.reparse(tmp_path / "items", tmp_path / "new", models=models, neutral=True)
    assert len(seen) == 2
    assert len({(each.words, each.xpos, each.features, each.lemmas) for each in seen}) == 1
