"""What --help shows: whole summaries, named sections and examples.

It is plain text. Typer's own sections need rich, which makes --help much slower to start, and
reads brackets as markup.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

from typer import Option, Typer
from typer.core import TyperCommand, TyperGroup
from typer.models import CommandFunctionType

ARGUMENTS = "Arguments"
INPUT = "Input"
OUTPUT = "Output"
COLUMNS = "Table columns"
MODEL = "Model"
METHOD = "Method"
VECTORS = "Word vectors"
VOCABULARY = "Vocabulary"
TRAINING = "Training"
AUGMENTATION = "Data augmentation"
TREES = "Trees and controls"
PARSER = "Parser"
SCORING = "Scoring"
ANALYSIS = "Analysis"
TIMING = "Timing"
HARDWARE = "Hardware"
OTHER = "Other options"
_ORDER = (
    ARGUMENTS, INPUT, OUTPUT, COLUMNS, MODEL, METHOD, VECTORS, VOCABULARY, TRAINING, AUGMENTATION, TREES, PARSER,
    ANALYSIS, SCORING, TIMING, HARDWARE, OTHER,
)  # fmt: skip
_GLUE = "\N{NO-BREAK SPACE}"

Sections = dict[str, list[tuple[str, str]]]
"""Under each title, names with their descriptions."""


def option(section: str, metavar: str, text: str, *flags: str, default: str | None = None, **limits: Any) -> Any:
    """An option that takes a value. ``default`` tells the reader what happens when the signature's default is None."""
    return Option(*flags, metavar=metavar, help=text, rich_help_panel=section, show_default=default or True, **limits)


def switch(section: str, flag: str, text: str) -> Any:
    """An option that takes no value. ``--on/--off`` is a pair of them."""
    return Option(flag, help=text, rich_help_panel=section)


def _name(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"{parameter.metavar}{'...' if parameter.nargs == -1 else ''}"
    if parameter.is_flag:
        return " / ".join((*parameter.opts, *parameter.secondary_opts))
    return f"{', '.join(parameter.opts)} {parameter.metavar}"


def _default(parameter: Any) -> Any:
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.secondary_opts and parameter.default is not None:
        return (parameter.opts if parameter.default else parameter.secondary_opts)[0]
    return None if parameter.default is False else parameter.default


def _description(parameter: Any) -> str:
    notes = ["required"] if parameter.required else []
    if parameter.multiple and parameter.param_type_name == "option":
        notes.append("may repeat")
    if (default := _default(parameter)) is not None:
        notes.append(f"default: {default}")
    return f"{parameter.help} [{'; '.join(notes)}]" if notes else str(parameter.help)


def parameter_sections(parameters: Iterable[Any]) -> Sections:
    """A command's arguments and options, with the sections in one order for all commands."""
    sections: Sections = {title: [] for title in _ORDER}
    for each in parameters:
        title = ARGUMENTS if each.param_type_name == "argument" else each.rich_help_panel or OTHER
        sections.setdefault(title, []).append((_name(each), _description(each)))
    return {title: rows for title, rows in sections.items() if rows}


def command_sections(group: Any) -> Sections:
    """A group's commands with their summaries, in the order in which they were added."""
    sections: Sections = {}
    for name, command in group.commands.items():
        sections.setdefault(command.rich_help_panel or "Commands", []).append((name, command.short_help))
    return sections


def usage(command: Any) -> list[str]:
    """What follows a command's name: its arguments, and the options that it cannot do without."""
    if isinstance(command, TyperGroup):
        return ["[OPTIONS]", "COMMAND", "[ARGS]..."]
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    required = [each for each in command.params if each.required and each not in arguments]
    return [*(_name(each) if each.required else f"[{_name(each)}]" for each in (*arguments, *required)), "[OPTIONS]"]


def _fill(text: str, width: int, first: str, rest: str) -> str:
    """Click's own wrapping would break a flag at a hyphen, and a short note such as a default in the middle."""
    text = re.sub(r"\[[^\[]{,40}\]$", lambda note: note[0].replace(" ", _GLUE), text)
    lines = textwrap.fill(
        text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
    )
    return lines.replace(_GLUE, " ")


def _shell_lines(pieces: Iterable[str], width: int, first: str, joint: str) -> str:
    lines = [first]
    for piece in pieces:
        if len(f"{lines[-1]} {piece}") > width - len(joint):
            lines.append(" " * 5)
        lines[-1] += f" {piece}"
    return f"{joint}\n".join(lines)


_WORD = r'(?:"[^"]*"|\S)+'
_FLAG_WITH_VALUE = re.compile(rf"--\S+ (?!--){_WORD}|{_WORD}")


class _Help:
    """A command's docstring is a summary, any further paragraphs, and "Examples:" with a shell command on each line."""

    help: str | None
    short_help: str | None
    epilog: str | None
    params: list[Any]

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        text, _, examples = inspect.cleandoc(self.help or "").partition("\n\nExamples:\n")
        paragraphs = [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]
        self.short_help, self.help = paragraphs[0], "\n\n".join(paragraphs)
        self.epilog = "\n".join(" ".join(line.split()) for line in examples.splitlines())
        for each in self.params:
            if each.param_type_name == "argument":
                each.metavar = each.metavar or each.name.upper()

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_shell_lines(usage(self), formatter.width, f"Usage: {ctx.command_path}", "") + "\n")

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        width = formatter.width
        blocks = [_fill(paragraph, width, "  ", "  ") for paragraph in (self.help or "").split("\n\n")]
        if isinstance(self, TyperGroup):
            column = max(map(len, self.commands)) + 4
            for title, rows in command_sections(self).items():
                entries = (_fill(text, width, f"  {name}".ljust(column), " " * column) for name, text in rows)
                blocks.append("\n".join((f"{title}:", *entries)))
        for title, rows in parameter_sections(self.get_params(ctx)).items():
            entries = (f"  {name}\n{_fill(text, width, ' ' * 6, ' ' * 6)}" for name, text in rows)
            blocks.append("\n".join((f"{title}:", *entries)))
        if self.epilog:
            examples = (_FLAG_WITH_VALUE.findall(line) for line in self.epilog.splitlines())
            blocks.append("\n".join(("Examples:", *(_shell_lines(each, width, " ", " \\") for each in examples))))
        formatter.write("".join(f"\n{block}\n" for block in blocks))


class Command(_Help, TyperCommand):
    """A command that does something."""


class Group(_Help, TyperGroup):
    """A command with commands under it."""


class App(Typer):
    """A Typer whose commands have this help."""

    def __init__(self, cls: type[Group] = Group, **settings: Any) -> None:
        super().__init__(cls=cls, no_args_is_help=True, rich_markup_mode=None, **settings)

    def command(self, *args: Any, **settings: Any) -> Callable[[CommandFunctionType], CommandFunctionType]:
        return super().command(*args, **{"cls": Command, **settings})
