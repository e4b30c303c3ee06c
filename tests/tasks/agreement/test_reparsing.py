import os
import threading
from dataclasses import replace

import pytest
from mishaps import filling_disk

from treeprobe.graphs import InputError, Parser, Sentence
from treeprobe.tasks import agreement
from treeprobe.tasks.parsing import annotation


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


def test_an_interrupted_run_parses_only_what_is_left_and_ends_with_the_same_bytes(
    tmp_path, models, generated, monkeypatch
):
    items = list(agreement.read_items(generated / "valid.jsonl"))[:4]
    files = [tmp_path / "a", tmp_path / "b"]
    agreement.write_items([items[0], items[0], items[1]], files[0])
    agreement.write_items(items[2:], files[1])
    monkeypatch.setattr(annotation, "SHARD_CHARACTERS", 1)
    agreement.reparse(files, tmp_path / "whole", models=models)
    with filling_disk(3), pytest.raises((InputError, OSError), match="space"):  # the recipe and two shards
        agreement.reparse(files, tmp_path / "new", models=models)
    for given, options, change in [(files, {"neutral": True}, "neutral"), (files[:1], {}, "text")]:
        with pytest.raises(InputError, match=f"unfinished parse that differs in: {change}"):
            agreement.reparse(given, tmp_path / "new", models=models, **options)

    seen, real = [], Parser.attach
    monkeypatch.setattr(Parser, "attach", lambda self, batch: seen.extend(batch) or real(self, batch))
    assert agreement.reparse(files, tmp_path / "new", models=models).items == 5
    assert [sentence.words for sentence in seen] == [item.sentence.words for item in items[2:]]
    assert (tmp_path / "new").read_bytes() == (tmp_path / "whole").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", "new", "whole"}
    with pytest.raises(InputError, match="overwrite"):
        agreement.reparse(files, tmp_path / "new", models=models)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes here")
def test_items_may_come_from_a_pipe(tmp_path, models, generated):
    os.mkfifo(tmp_path / "pipe")
    line = (generated / "valid.jsonl").read_text().splitlines()[0]
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[line], daemon=True).start()
    assert agreement.reparse(tmp_path / "pipe", tmp_path / "new", models=models).items == 1
