"""Every command explains itself, and its examples are commands that it accepts."""

import dataclasses
import re
import shlex
from pathlib import Path

import pytest
import typer
from command_lines import COMMANDS, parse

from treeprobe.tasks.agreement import settings as agreement
from treeprobe.tasks.commands.help import OTHER, command_sections, parameter_sections
from treeprobe.tasks.labels import settings as labels
from treeprobe.tasks.language import settings as language

every_command = pytest.mark.parametrize("path", COMMANDS)


def shown(path):
    """The help on a terminal of 80 columns."""
    return typer.Context(COMMANDS[path], info_name=path, terminal_width=78).get_help()


def unwrapped(text):
    return " ".join(text.replace("\\\n", "").split())


def is_sentence(text):
    return bool(re.fullmatch(r'[A-Z]\S* \S+ .+\."?', text or ""))


@every_command
def test_the_summary_is_one_sentence_and_is_listed_whole(path):
    summary = COMMANDS[path].short_help
    assert is_sentence(summary)
    assert not re.search(r"\. [A-Z]", summary)
    assert summary in unwrapped(shown(path.rpartition(" ")[0] or path))


@every_command
def test_the_examples_parse_and_can_be_copied(path):
    examples = COMMANDS[path].epilog.splitlines()
    assert examples
    for example in examples:
        assert parse(example).startswith(path)
        assert all((Path(__file__).parents[1] / file).exists() for file in re.findall(r"artifacts/\S+", example))
    assert shlex.split(shown(path).partition("\nExamples:\n")[2].replace("\\\n", "")) == shlex.split(" ".join(examples))


@pytest.mark.parametrize(
    ("example", "fault"),
    [("treeprobe demo --fast", "No such option"), ("treeprobe lm train text.txt", "Missing")],
)
def test_a_wrong_example_would_be_noticed(example, fault):
    with pytest.raises(Exception, match=fault):
        parse(example)


@every_command
def test_every_argument_and_option_has_a_sentence_that_is_shown_as_written(path):
    text = unwrapped(shown(path))
    assert [each.name for each in COMMANDS[path].params if not (is_sentence(each.help) and each.help in text)] == []
    assert unwrapped(COMMANDS[path].help) in text
    assert max(map(len, shown(path).splitlines())) <= 78


@every_command
def test_options_and_long_lists_of_commands_are_in_named_sections(path):
    command = COMMANDS[path]
    if not hasattr(command, "commands"):
        assert OTHER not in parameter_sections(command.params)
    elif len(command.commands) > 4:
        assert "Commands" not in command_sections(command)


@every_command
def test_the_options_and_commands_that_a_description_names_exist(path):
    command = COMMANDS[path]
    text = " ".join([command.help, *(f"{each.help} {each.show_default}" for each in command.params)])
    for mention in re.findall(r"`(treeprobe[^`]*)`", text):
        assert mention.partition(" --")[0] in COMMANDS or parse(mention)
    own = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    assert set(re.findall(r"--[a-z-]+", re.sub(r"`.*?`", "", text))) <= {*own, "--help"}


@pytest.mark.parametrize(("task", "settings"), [("agreement", agreement), ("classify", labels), ("lm", language)])
def test_the_defaults_and_presets_that_are_shown_are_those_of_the_settings(task, settings):
    options = {each.name: each for each in COMMANDS[f"treeprobe {task} train"].params}
    real = {each.name: each.default for each in dataclasses.fields(settings.Settings) if each.name in options}
    real = {name: value for name, value in real.items() if options[name].default is None and not options[name].is_flag}
    real = {name: value for name, value in real.items() if value not in (None, "none")}
    assert len(real) > 8
    assert {name: type(value)(options[name].show_default) for name, value in real.items()} == real
    assert set(settings.PRESETS) <= set(re.findall(r"[\w-]+", options["preset"].help))


def test_the_help_shows_what_is_required_and_what_is_assumed(command):
    text = unwrapped(command("agreement", "import-linzen", "--help").out)
    assert text.startswith("Usage: treeprobe agreement import-linzen FILE --out ITEMS [OPTIONS] ")
    assert all(note in text for note in ("[required]", "[default: cpu]", "[default: --neutral]", '".[cluster]"'))
    assert "Missing argument 'RUN'" in command("agreement", "evaluate").err


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("treeprobe agreement ev", ["evaluate"]),
        ("treeprobe lm train --arch", ["--architecture"]),
        ("treeprobe --version lm score --word is --word are --cor", ["--corrected"]),
    ],
)
def test_the_shell_completes_commands_and_options(command, monkeypatch, line, offered):
    monkeypatch.setenv("_TREEPROBE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", line)
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
    outcome = command()
    assert (outcome.out.split(), outcome.err) == (offered, "")
