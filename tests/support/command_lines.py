"""treeprobe's commands by their paths, such as "treeprobe lm train"."""

import shlex

import typer

from treeprobe import cli


def walk(command, path):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, f"{path} {name}")


COMMANDS = dict(walk(typer.main.get_command(cli.app), "treeprobe"))


def parse(example):
    """Reads a command line as treeprobe would, without running it, and gives the command's path."""
    path, *words = shlex.split(example)
    while hasattr(COMMANDS[path], "commands"):
        path += f" {words.pop(0)}"
    if words != ["--help"]:
        COMMANDS[path].make_context(path, words)
    return path
