import csv
import errno
import json
import multiprocessing
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest

from treeprobe.graphs import InputError, read_treebank
from treeprobe.tasks import parsing
from treeprobe.tasks.parsing import progress

LINES = [
    '<doc id="farm">',
    "The keys near the goat like the table.  The goat liked the keys.",
    "",
    "The key near the goats near the tables sees the cabinet.",
    "</doc>",
    '<doc id="=field">',
    "The goats see the key. The table near the goat near the keys liked the key.",
    "</doc>",
]
SUFFIXES = (".conllu", ".ptb", ".skipped.csv", ".parse.json")


@pytest.fixture
def parse(models, tmp_path, monkeypatch):
    """Parses text.txt, which makes three shards, in an otherwise empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("treeprobe.tasks.parsing.annotation.SHARD_CHARACTERS", 1)
    Path("text.txt").write_text("\n".join(LINES))
    return lambda out, **options: parsing.parse("text.txt", out, **{"models": models, "max_words": 11, **options})


@pytest.fixture
def parsed_lines(monkeypatch):
    """The first line of each shard that this process parses."""
    lines, real = [], progress.parse_shard
    monkeypatch.setattr(progress, "parse_shard", lambda *given: lines.append(given[1][0].line) or real(*given))
    return lines


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def interrupt(*_):
    raise KeyboardInterrupt


def test_text_becomes_a_treebank_that_gives_items(command, parse, models):
    result = command("parse", "text.txt", "--out", "a", "--models", models, "--neutral", "--json").json
    assert (result["sentences"], result["skipped"]) == (5, 0)
    assert sorted(os.listdir()) == sorted(["text.txt", *(f"a{suffix}" for suffix in SUFFIXES)])
    assert [each.document for each in read_treebank("a.conllu", "a.ptb")] == ["farm"] * 3 + ["=field"] * 2
    extracted = command("agreement", "extract", "--conllu", "a.conllu", "--trees", "a.ptb", "--out", "items", "--json")
    assert extracted.json == {"items": 3, "skipped": {"tense is not chosen": 2}}
    for each in parsing.read_parsed("a"):
        assert tuple(LINES[each.line - 1][start:end] for start, end in each.spans) == each.sentence.words


def test_skips_are_counted_and_listed(parse):
    summary = parse("a", select="agreement")
    assert (summary.sentences, summary.skipped, summary.reasons) == (2, 3, {"over 11 words": 2, "not selected": 1})
    rows = list(csv.reader(Path("a.skipped.csv").read_text().splitlines()))
    assert rows[:2] == [
        ["line", "start", "document", "reason", "text"],
        ["2", "40", "farm", "not selected", "The goat liked the keys."],
    ]
    assert [row[:3] for row in rows[2:]] == [["4", "0", "farm"], ["7", "23", "'=field"]]


@pytest.mark.parametrize("name", ["plain", "space_in_form", "pair_lrb", "mwt", "bad_unparsed"])
def test_conllu_keeps_its_words(parse, models, inputs, name):
    parsing.parse(inputs / f"{name}.conllu", "a.conllu", models=models)
    rows = [line.split("\t") for line in (inputs / f"{name}.conllu").read_text("utf-8").splitlines()]
    words = [row[1].replace(" ", "\xa0") for row in rows if row[0].isdigit()]
    assert [word for each in parsing.read_parsed("a") for word in each.sentence.words] == words


def test_a_language_without_a_constituency_model_gets_dependencies_alone(parse, models):
    parse("a")
    index = json.loads((models / "resources.json").read_text())
    del index["en"]["packages"]["default"]["constituency"]
    index["en"]["packages"]["default"]["lemma"] = "identity"
    shutil.copytree(models / "en", "other/fr")
    Path("other/resources.json").write_text(json.dumps({"fr": index["en"]}))
    with pytest.warns(UserWarning, match="no constituency model"):
        summary = parse("a", models="other", language="fr", overwrite=True)
    assert summary.files == ["a.conllu", "a.skipped.csv"]
    assert [each.sentence.constituency for each in parsing.read_parsed("a")] == [None] * 3


def test_a_finished_parse_is_reported_and_nothing_else_is_replaced_unasked(parse, parsed_lines):
    first = parse("a")
    assert (parse("a"), parsed_lines) == (first, [2, 4, 7])
    with pytest.raises(InputError, match="already exists"):
        parse("a", neutral=True)
    Path("a.ptb").write_text("corrected")
    with pytest.raises(InputError, match="already exists"):
        parse("a")
    assert Path("a.ptb").read_text() == "corrected"
    assert parse("a", overwrite=True) == first


def test_unfinished_work_is_not_mixed_with_another_parse(parse, parsed_lines):
    with pytest.raises(KeyboardInterrupt):
        parse("a", report=interrupt)
    with pytest.raises(InputError, match="differs in: neutral"):
        parse("a", neutral=True)
    Path("text.txt").write_text("\n".join(LINES[:2]))
    with pytest.raises(InputError, match="differs in: text"):
        parse("a")
    assert (parse("a", overwrite=True).sentences, parsed_lines) == (2, [2, 2])


def test_a_text_that_changes_meanwhile_is_noticed(parse):
    with pytest.raises(InputError, match="changed while"):
        parse("a", report=lambda *_: Path("text.txt").write_text("\n".join(LINES[:2])))
    assert os.listdir() == ["text.txt"]


def test_a_damaged_shard_is_parsed_again(parse):
    with pytest.raises(KeyboardInterrupt):
        parse("a", report=interrupt)
    (shard,) = Path("a.parsing").glob("*.gz")
    shard.write_bytes(shard.read_bytes()[:-30])
    assert parse("a").sentences == 3


def test_a_kill_before_any_change_to_a_file_loses_no_finished_work(parse, parsed_lines):
    parse("whole/a")

    def doomed(step):
        steps = count()

        def deadly(real):
            return lambda *given, **named: os.kill(os.getpid(), 9) if next(steps) == step else real(*given, **named)

        os.replace, Path.unlink = deadly(os.replace), deadly(Path.unlink)
        parse(f"{step}/a")

    for step in count():
        child = multiprocessing.get_context("fork").Process(target=doomed, args=(step,))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        saved = 3 if Path(f"{step}/a.parse.json").exists() else len(list(Path(f"{step}/a.parsing").glob("*.gz")))
        parsed_lines.clear()
        parse(f"{step}/a")
        assert (contents(str(step)), parsed_lines) == (contents("whole"), [2, 4, 7][saved:])
    assert step > 12


@pytest.mark.parametrize("room", range(9))
def test_a_full_disk_loses_no_finished_work(parse, parsed_lines, monkeypatch, room):
    parse("whole/a")
    parsed_lines.clear()
    writes = count()

    def fsync(_):
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(InputError, match="No space left"):
            parse("full/a")
    parse("full/a")
    assert contents("full") == contents("whole")
    assert len(parsed_lines) == (4 if room < 4 else 3)  # only a shard that could not be saved is parsed again


@pytest.mark.parametrize("change", ["emptied", "cut elsewhere"])
def test_a_saved_shard_serves_only_the_passages_that_it_was_made_from(parse, monkeypatch, change):
    with pytest.raises(KeyboardInterrupt):
        parse("cut/a", report=interrupt)
    if change == "emptied":
        next(Path("cut/a.parsing").glob("*.gz")).write_bytes(b"")
    else:
        monkeypatch.setattr("treeprobe.tasks.parsing.annotation.SHARD_CHARACTERS", 10_000)
    assert parse("cut/a").sentences == parse("whole/a").sentences == 3


def test_two_jobs_finish_what_one_began_with_the_same_bytes(parse, parsed_lines):
    parse("whole/a")
    with pytest.raises(KeyboardInterrupt):
        parse("shared/a", report=interrupt)
    parse("shared/a", jobs=2)
    assert (contents("shared"), parsed_lines) == (contents("whole"), [2, 4, 7, 2])


@pytest.mark.slow
def test_a_cluster_gives_the_same_bytes(parse):
    distributed = pytest.importorskip("distributed")
    select = parsing.Selection("plural", words=lambda words: "goats" in words)
    parse("whole/a", select=select)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        assert parse("cluster/a", select=select, scheduler=cluster.scheduler_address).sentences == 1
    assert contents("cluster") == contents("whole")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"<doc>\n \n</doc>\n", [], "text.txt: has no text"),
        (b"The goat.\n" * 3 + b"caf\xe9", [], "text.txt:4: is not UTF-8"),
        (b"The goat.", ["--layout", "sentence"], "did you mean 'sentences'"),
        (b"The goat.", ["--select", "agree"], "did you mean 'agreement'"),
        (b"The goat.", ["--language", "xx"], "unknown language 'xx'"),
        (b"The goat.", ["--max-words", "501"], "from 1 to 500"),
        (b"The goat.", ["--device", "abacus"], "unknown device"),
        (b"The goat.", ["--out", "folder/"], "name the files' stem"),
        (b"The goat.", ["--models", "absent"], "is not a folder"),
    ],
)
def test_bad_input_is_refused_before_any_work(command, parse, models, parsed_lines, content, arguments, message):
    Path("text.txt").write_bytes(content)
    options = {"--out": "a", "--models": models} | dict(zip(arguments[::2], arguments[1::2]))
    assert message in command("parse", "text.txt", *(f"{flag}={value}" for flag, value in options.items())).refusal
    assert (os.listdir(), parsed_lines) == (["text.txt"], [])


def test_the_input_is_never_replaced(command, models, inputs):
    shutil.copy(inputs / "plain.conllu", "a.conllu")
    assert "its own parse" in command("parse", "a.conllu", "--out", "a", "--models", models, "--overwrite").refusal
