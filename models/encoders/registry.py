"""Encoders by name: the built-in ones, those of installed packages, and classes in users' files."""

import hashlib
import inspect
import json
import sys
import traceback
import types
import warnings
from collections.abc import Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from treeprobe.graphs.errors import InputError, printable, quote, unknown_name
from treeprobe.graphs.io.files import check_input
from treeprobe.graphs.text.spelling import as_texts
from treeprobe.graphs.trees import GRAPH_KINDS
from treeprobe.models.cells import TreeCell
from treeprobe.models.encoders import bilstm, combined, convolution, dependents, latent, stacked, transformer, tree
from treeprobe.models.encoders import downward as down
from treeprobe.models.encoders.base import Encoder, EncoderConfig
from treeprobe.models.encoders.linear import LinearEncoder

ENTRY_POINTS = "treeprobe.encoders"
PAPER_ENCODERS = ("bilstm", "dependency", "constituency", "head")
"""The names of the four encoders that Lepori et al. (2020) compare."""

ENCODERS: dict[str, type[Encoder]] = {
    "bilstm": bilstm.BiLSTMEncoder,
    "dependency": tree.DependencyEncoder,
    "constituency": tree.ConstituencyEncoder,
    "head": tree.HeadEncoder,
    "typed": dependents.TypedEncoder,
    "ordered": dependents.OrderedEncoder,
    "rerooted": dependents.RerootedEncoder,
    "labelled": tree.LabelledEncoder,
    "tree-gru": tree.TreeGRUEncoder,
    "attentive": tree.AttentiveEncoder,
    "top-down": down.TopDownEncoder,
    "bidirectional": down.BidirectionalEncoder,
    "bilstm-tree": stacked.BiLSTMTreeEncoder,
    "joint": stacked.JointEncoder,
    "gcn": convolution.GCNEncoder,
    "gat": convolution.GATEncoder,
    "rgcn": convolution.RGCNEncoder,
    "transformer": transformer.TransformerEncoder,
    "latent": latent.LatentTreeEncoder,
    "combined": combined.CombinedEncoder,
    "linear": LinearEncoder,
}
"""The class of each built-in encoder, by its name."""

Choice = str | type[Encoder]
"""A registered name, ``file.py:Class``, or the class itself."""


def is_built_in(encoder: type[Encoder]) -> bool:
    return encoder in ENCODERS.values()


def declared_options(encoder: type[Encoder]) -> dict[str, Any]:
    """All the options that an encoder takes, with their defaults."""
    return {**encoder.defaults, **(encoder.stack_options if is_built_in(encoder) else {})}


def split_name(name: str) -> tuple[Path | None, str]:
    """The file and the class of ``file.py:Class``. A registered name has no file."""
    file, colon, inside = name.rpartition(":")
    return (Path(file), inside) if colon else (None, name)


def source_of(choice: Choice) -> Path | None:
    """The user's file that defines an encoder, if it has one."""
    if isinstance(choice, str):
        return split_name(choice)[0]
    file = getattr(sys.modules.get(choice.__module__), "__file__", None)
    return Path(file) if file and not is_built_in(choice) and Path(file).is_file() else None


def is_own(choice: Choice) -> bool:
    """Whether it is a user's class or file, and not a registered name."""
    return split_name(stored_name(choice))[0] is not None


def stored_name(choice: Choice) -> str:
    """What a run records: without the file's folder, which would mean nothing on another machine."""
    if isinstance(choice, str):
        file, name = split_name(choice)
        return f"{file.name}:{name}" if file else name
    file = source_of(choice)
    registered = (name for name, encoder in ENCODERS.items() if encoder is choice)
    return next(registered, f"{file.name if file else choice.__module__}:{choice.__name__}")


def _run_file(path: Path) -> types.ModuleType:
    """Once for each content. It is compiled afresh, since Python's own cache can miss a quick edit."""
    check_input(path)
    source = path.read_bytes()
    name = f"treeprobe_encoder_{hashlib.sha256(bytes(path.absolute()) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = file = str(path.absolute())
        if (folder := str(path.absolute().parent)) not in sys.path:
            sys.path.append(folder)  # for the modules beside it; last, so that none hides an installed one
        try:
            exec(compile(source, file, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            raise InputError(f"{type(error).__name__}: {error}; correct the file", path, line) from error
    return sys.modules[name]


def _is_encoder(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Encoder) and value is not Encoder


def _load(name: str) -> Any:
    file, inside = split_name(name)
    if file is not None:
        defined = vars(_run_file(file))
        if inside not in defined:
            raise InputError(unknown_name("class", inside, [k for k, v in defined.items() if _is_encoder(v)]), file)
        return defined[inside]
    if name.endswith(".py"):
        raise InputError(f"name the class too, as in {name}:MyEncoder")
    if name in ENCODERS:
        return ENCODERS[name]
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        raise InputError(unknown_name("encoder", name, [*ENCODERS, *sorted(installed.names)]))
    try:
        return installed[name].load()
    except Exception as error:
        cause = (
            f"the encoder {quote(name)} ({installed[name].value}) cannot be loaded ({type(error).__name__}: {error})"
        )
        raise InputError(f"{cause}; reinstall its package") from error


def find_encoder(name: Choice) -> type[Encoder]:
    """An encoder's class. Given ``file.py:Class`` this runs the file, so never pass it a name from stored data."""
    found: type[Encoder] = _load(name) if isinstance(name, str) else name
    if inspect.isclass(found) and issubclass(found, TreeCell):
        raise InputError(f"{quote(name)} is a cell, not an encoder; name an Encoder that runs it in a TreeLayer")
    if not _is_encoder(found):
        raise InputError(f"{quote(name)} is not an encoder; subclass treeprobe.models.Encoder")
    if isinstance(found.graphs, str) or not set(found.graphs) <= set(GRAPH_KINDS):
        cause = f"{found.__name__}.graphs is {quote(found.graphs)}"
        raise InputError(f"{cause}; make it a tuple of any of {', '.join(GRAPH_KINDS)}", source_of(found))
    try:
        json.dumps(dict(found.defaults), allow_nan=False)
    except (TypeError, ValueError):
        cause = f"{found.__name__}.defaults cannot be stored"
        raise InputError(f"{cause}; use only numbers, text, booleans and lists", source_of(found)) from None
    return found


def find_stored_encoder(stored: str, named: Choice | None = None) -> type[Encoder]:
    """The encoder that a run records. One from a file must be ``named`` again: stored data never runs a file."""
    file, name = split_name(stored)
    if named is None and file:
        cause = f"its encoder comes from a file, {quote(stored)}, which is run only when you name it"
        raise InputError(f"{cause}; pass --encoder FILE.py:{printable(name)[:60]}")
    if named is not None and split_name(stored_name(named))[1] != name:
        raise InputError(f"its encoder is {quote(stored)}, not {quote(stored_name(named))}; name that one")
    return find_encoder(stored if named is None else named)


def describe_encoder(encoder: type[Encoder]) -> str:
    """The first line of its docstring."""
    return inspect.cleandoc(encoder.__doc__ or "").partition("\n")[0]


def describe_encoders(more: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Each registered encoder and ``more``: its needs, options and number of parameters at widths of 100."""
    installed, entries = sorted(entry_points(group=ENTRY_POINTS).names), []
    for name in set(installed) & ENCODERS.keys():
        warnings.warn(f"a package registers {name}, which the built-in encoder of that name hides", stacklevel=2)
    for name in dict.fromkeys([*ENCODERS, *installed, *as_texts(more)]):
        entry: dict[str, Any] = {"name": name, "graphs": [], "labelled": False, "options": {}, "parameters": 0}
        try:
            encoder = find_encoder(name)
            entry |= {"graphs": list(encoder.graphs), "labelled": encoder.labelled}
            entry["options"] = declared_options(encoder)
            entry["parameters"] = sum(weight.numel() for weight in encoder(EncoderConfig(100, 100)).parameters())
            entry["description"] = describe_encoder(encoder)
        except Exception as error:  # one broken package should not hide the rest
            if name in more or name in ENCODERS:
                raise
            entry["description"] = f"broken: {error}"
        entries.append(entry)
    return entries
