"""MkDocs hooks that write the references: of the commands from their help, and of the packages from their docstrings.

The exported objects are inspected as they run, since several are bound methods, whose signatures no source file shows.
"""

import ast
import inspect
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from numpy.typing import ArrayLike
from typer.main import get_command

from treeprobe import cli, tasks
from treeprobe.tasks.commands import help

PACKAGES = ["treeprobe.graphs", "treeprobe.models", *(f"treeprobe.tasks.{name}" for name in vars(tasks)["__all__"])]
_COMMANDS = "reference/commands.md"
_WIDTH = 80
_MODULES = r"\b(?:treeprobe|collections|typing|pathlib|os|numpy)(?:\.[a-z_]\w*)*\.(?=\w)|~"
_ARRAY_LIKE = re.sub(_MODULES, "", ", ".join(map(inspect.formatannotation, get_args(ArrayLike))))


def on_config(config: MkDocsConfig) -> None:
    python = [{name.removeprefix("treeprobe."): f"reference/{name}.md"} for name in PACKAGES]
    assert config.nav is not None
    config.nav[-1]["Reference"][:0] = [{"Commands": _COMMANDS}, {"Python": python}]


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = {f"reference/{name}.md": package_page(import_module(name)) for name in PACKAGES}
    for path, paragraphs in {_COMMANDS: command_page(get_command(cli.app)), **pages}.items():
        files.append(File.generated(config, path, content="\n\n".join(paragraphs)))


def _escaped(text: str) -> str:
    """Plain text as Markdown. What stands in backticks stays code."""
    pieces = re.split(r"(``.+?``|`.+?`)", text, flags=re.DOTALL)
    pieces[::2] = [re.sub(r"([\\*_\[\]|#])", r"\\\1", piece).replace("<", "&lt;") for piece in pieces[::2]]
    return "".join(pieces)


def _table(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


def command_page(command: Any, path: str = "treeprobe") -> Iterator[str]:
    """The paragraphs on a command, followed by those on each command under it."""
    depth = len(path.split())
    yield f"{'#' * depth} {path.removeprefix('treeprobe ') if depth > 1 else 'Commands'}"
    yield _escaped(command.help)
    yield f"```sh\n{path} {' '.join(help.usage(command))}\n```"
    inner = getattr(command, "commands", {})
    sections = help.command_sections(command) if inner else {}
    for title, rows in sections.items():
        anchors = {name: "-".join([*path.split()[1:], name]) for name, _ in rows}
        yield _table((title, ""), [(f"[`{name}`](#{anchors[name]})", _escaped(text)) for name, text in rows])
    for title, rows in help.parameter_sections(command.params).items():
        yield _table((title, ""), [(f"`{name}`", _escaped(text)) for name, text in rows])
    if command.epilog:
        yield f"For example:\n\n```sh\n{command.epilog}\n```"
    for rows in sections.values():
        for name, _ in rows:
            yield from command_page(inner[name], f"{path} {name}")


@cache
def _noted(module: str) -> dict[str, str]:
    """The strings that follow a module's assignments, by ``name`` or ``Class.name``. Python itself drops them."""
    tree = ast.parse(inspect.getsource(import_module(module)))
    scopes = {"": tree.body} | {f"{node.name}.": node.body for node in tree.body if isinstance(node, ast.ClassDef)}
    found = {}
    for scope, body in scopes.items():
        for pair in pairwise(body):
            match pair:
                case (
                    ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)),
                    ast.Expr(value=ast.Constant(value=str(text))),
                ):
                    found[scope + name] = inspect.cleandoc(text)
    return found


def _constant_docstring(module: ModuleType, name: str) -> str:
    """Follow a name's imports to the module that assigns it. A package's imports are in its stub."""
    source = Path(inspect.getfile(module))
    stub = source.with_suffix(".pyi")
    for node in ast.parse((stub if stub.exists() else source).read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return _constant_docstring(import_module("." * node.level + (node.module or ""), module.__package__), name)
    return _noted(module.__name__).get(name, "")


def docstring(package: ModuleType, name: str) -> str:
    """An exported name's own docstring: not an inherited one, nor the signature that a dataclass gets in its place."""
    value = getattr(package, name)
    if not callable(value):
        return _constant_docstring(package, name)
    text = inspect.cleandoc(value.__doc__ or "")
    return "" if text.startswith(f"{name}(") else text


def _prose(text: str) -> Iterator[str]:
    """A docstring's paragraphs. Indented ones, such as equations, stay as they are, and "Args:" becomes a table."""
    for paragraph in text.split("\n\n"):
        if paragraph.startswith("Args:"):
            rows = re.findall(r"^    (\S[^:]*): (.*(?:\n {8}.*)*)", paragraph, re.MULTILINE)
            yield _table(("Argument", "Meaning"), [(f"`{name}`", _escaped(meaning)) for name, meaning in rows])
        elif paragraph.startswith("    "):
            yield f"```\n{inspect.cleandoc(chr(10) + paragraph)}\n```"
        else:
            yield _escaped(re.sub(r"::$", ":", paragraph))


def _short(code: object) -> str:
    """Code without modules' names or validators, with NumPy's aliases, and "..." for a default that is a function."""
    text = re.sub(r"<function .*? at 0x\w+>|<factory>", "...", str(code))
    text = re.sub(r"Annotated\[((?:[^][,]|\[[^]]*\])+), [^]]*\]", r"\1", text)
    text = re.sub(r"ndarray\[tuple\[[^]]*\], (?:numpy\.)?dtype\[([^]]*)\]\]", r"NDArray[\1]", text)
    text = re.sub(_MODULES, "", text).replace(_ARRAY_LIKE, "ArrayLike")
    return re.sub(
        r"Union\[(ArrayLike[^]]*)\]", lambda union: union[1].replace(", ", " | ").replace("NoneType", "None"), text
    )


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    returned = signature.empty if inspect.isclass(function) else signature.return_annotation
    line = name + _short(signature.replace(parameters=parameters, return_annotation=returned))
    if len(line) > _WIDTH and parameters:
        pieces = [_short(each) for each in parameters]
        kinds = [each.kind.name for each in parameters]
        if "KEYWORD_ONLY" in kinds and "VAR_POSITIONAL" not in kinds:
            pieces.insert(kinds.index("KEYWORD_ONLY"), "*")
        ending = _short(inspect.Signature(return_annotation=returned))[1:]
        line = "\n".join([f"{name}(", *(f"    {piece}," for piece in pieces), ending])
    return f"```python\n{line}\n```"


def _members(kind: type) -> Iterator[str]:
    """A class's fields, properties and methods, with those that it inherits from treeprobe's other classes."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("treeprobe.")]
    members = {name: value for base in own for name, value in vars(base).items() if not name.startswith("_")}
    notes = {
        name.partition(".")[2]: text
        for base in own
        for name, text in _noted(base.__module__).items()
        if name.startswith(f"{base.__name__}.")
    }
    notes |= {
        name: each.__doc__ or "" for name, each in members.items() if isinstance(each, property | cached_property)
    }
    if rows := [(f"`{name}`", _escaped(text)) for name, text in notes.items() if text and not name.startswith("_")]:
        yield _table(("Attribute", "Meaning"), rows)
    for name in members:
        if inspect.isroutine(method := getattr(kind, name)) and callable(method) and name != "extra_repr":
            yield f"#### {kind.__name__}.{_escaped(name)}"
            yield _signature(name, method)
            yield from _prose(inspect.cleandoc(method.__doc__ or ""))


def package_page(package: ModuleType) -> Iterator[str]:
    """The paragraphs on a package and on each name that it exports."""
    yield f"# {package.__name__}"
    yield from _prose(package.__doc__ or "")
    for name in sorted(package.__all__, key=str.lower):
        value = getattr(package, name)
        yield f"## {_escaped(name)}"
        if inspect.isclass(value) and issubclass(value, Warning):
            yield f"A kind of `{value.__bases__[0].__name__}`."
        elif callable(value):
            yield _signature(f"class {name}" if inspect.isclass(value) else name, value)
        elif isinstance(value, tuple | dict):
            yield f"Its {'keys' if isinstance(value, dict) else 'items'} are {', '.join(f'`{key}`' for key in value)}."
        yield from _prose(docstring(package, name))
        if inspect.isclass(value):
            yield from _members(value)
