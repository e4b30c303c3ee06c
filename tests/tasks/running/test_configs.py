from pathlib import Path

import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks.running.configs import Located, Plain, Several, Table, read_config


class Source(Table):
    files: Several[Located]
    max_words: int = 0


class Config(Table):
    title: Plain = None
    sources: dict[str, Source]


SHARED = """title = "shared"
[sources.a]
files = ["x", "data:y"]
Max-Words = 1
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(main, **others):
        Path("in").mkdir()
        for name, text in {"x": "", "y": "", "in/x": "", "main": main}.items():
            Path(name).write_text(text)
        for name, text in others.items():
            Path("in", name).write_text(text)
        return read_config("main", Config, tmp_path)

    return read


def test_a_path_starts_from_the_file_that_states_it(read, tmp_path):
    config = read('Include = "in/shared"\nsources.b.files = "x"', shared=SHARED)
    files = [(name, source.files) for name, source in config.sources.items()]
    assert files == [("a", [tmp_path / "in/x", tmp_path / "y"]), ("b", [tmp_path / "x"])]
    assert (config.title, type(config.title)) == ("shared", str)


def test_tables_are_joined_and_other_values_replaced_however_their_keys_are_spelt(read, tmp_path):
    config = read(
        'include = ["in/shared", "in/b"]\n[Sources.a]\nfiles = ["y"]', shared=SHARED, b="sources.a.max_words=2"
    )
    assert config.sources["a"].model_dump() == {"files": [tmp_path / "y"], "max_words": 2}


def test_a_file_that_is_included_twice_does_not_undo_what_came_between(read):
    first, second = 'include = "shared"\ntitle = "first"', 'include = "../in/shared"'
    assert read('include = ["in/first", "in/second"]', shared=SHARED, first=first, second=second).title == "first"


@pytest.mark.parametrize(
    ("main", "shared", "message"),
    [
        ("", SHARED.replace("= 1", "= true"), "shared:4: sources.a.max_words: must be a whole number"),
        ("", SHARED.replace("title", "titel"), "shared:1: titel: unknown key"),
        ("", SHARED.replace('"x"', '"z"'), "shared:3: there is no file or folder .*in/z"),
        (
            "",
            SHARED.replace('"shared"', '"""\nMax-Words = 2\n"""').replace("= 1", "= []"),
            "shared:6: sources.a.max_words",
        ),
        ("", SHARED + "words", "shared:5: is not valid TOML"),
        ("sources.b.files = 'x'", SHARED.replace('"x"', "1"), r"shared:3: sources.a.files\[1\]: must be a path"),
        ("sources.a.max_words = '1'", SHARED, "main:2: sources.a.max_words: must be a whole number"),
        ("sources.a.files = 1", SHARED, r"main:2: sources.a.files\[1\]: must be a path"),
        ("sources.b = {}", SHARED, "main:2: sources.b: files is missing"),
        ("sources.a.max_words = 1\nsources.a.MAX_WORDS = 2", SHARED, "main:2: .*max_words is given twice"),
        ("", '\ninclude = "../main"', "shared:2: include: '../main' leads back to this file"),
        ("", 'include = "shared"', "shared:1: include: 'shared' leads back to this file"),
        ("", 'include = [\n"x",\n"gone"]', "shared:3: include: there is no file .*in/gone"),
        ("", "include = 3", "shared:1: include: must be a path in quotes"),
    ],
)
def test_a_mistake_is_named_with_its_own_file_and_line(read, main, shared, message):
    with pytest.raises(InputError, match=message):
        read(f'include = "in/shared"\n{main}', shared=shared)
