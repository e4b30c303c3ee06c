"""Options that several commands share."""

import warnings
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand, TyperGroup

from treeprobe.graphs.errors import InputError, quote

Json = Annotated[bool, Option("--json", help="Print the result as one JSON value.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Conllu = Annotated[Path | None, Option(metavar="PATH", help="Dependency parses: a CoNLL-U file, or a folder.")]
Trees = Annotated[Path | None, Option(metavar="PATH", help="Constituency parses: a bracket file, or a folder.")]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda, cuda:N, mps, or auto for cuda if there is a GPU.")]
Backend = Annotated[
    str | None, Option(metavar="NAME", help="dgl, torch, fused or triton. [default: the fastest for the device]")
]
Precision = Annotated[str, Option(metavar="NAME", help="float32, or on a GPU tf32 or bf16.")]
Threads = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="CPU threads. [default: one a core]")]
Jobs = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Processes to work side by side.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster: its address, or its scheduler's .json file.")
]
Mirror = Annotated[
    str | None, Option(metavar="URL|DIR", help="Download from this copy. [default: $TREEPROBE_MIRROR, or the source]")
]
EncoderFile = Annotated[
    str | None, Option("--encoder", metavar="FILE.py:CLASS", help="The run's encoder, if it is from a file of yours.")
]
EncoderOptions = Annotated[
    list[str] | None, Option("--option", metavar="NAME=VALUE", help="One of the encoder's own options; may repeat.")
]
Layout = Annotated[
    str,
    Option(
        metavar="NAME",
        help="How the text marks paragraphs: one a line (paragraphs), by blank lines (wrapped), or either (auto).",
    ),
]
StartToken = Annotated[
    str | None,
    Option(metavar="TEXT|none", help="The token that is read before each text. [default: the document separator]"),
]
Dtype = Annotated[
    str, Option(metavar="NAME", help="The number format of the weights: float32, float64, bfloat16 or float16.")
]
Beam = Annotated[
    int,
    Option(min=1, max=100_000, metavar="N", help="For an RNNG, how many partial parses to keep after each action."),
]
Data = Annotated[Path | None, Option(metavar="DIR", help="Where a config's data: paths lead. [default: the cache]")]


class ManyValues(TyperCommand):
    """Lets ``--train a b``, as a shell pattern gives it, mean ``--train a --train b``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {flag for option in self.params if option.multiple for flag in option.opts}
        spelled_out: list[str] = []
        for argument in args:
            if len(spelled_out) > 1 and spelled_out[-2] in repeatable and not argument.startswith("-"):
                spelled_out.append(spelled_out[-2])
            spelled_out.append(argument)
        return super().parse_args(ctx, spelled_out)


_QUESTIONS = ("--context", "--text", "--word")
"""What a command is asked about. A second one is a second question, never a change of mind."""


class NoLostValues(TyperGroup):
    """Notices, in any command below it, two values for an option that takes one.

    The last wins with a warning, since scripts override the entries of a shared list of options in that way.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        command: Any = self
        given: dict[str, str] = {}
        waiting = iter(args)
        for argument in takewhile(lambda each: each != "--", waiting):
            flag, equals, value = argument.partition("=")
            option = next((each for each in command.params if flag.startswith("-") and flag in each.opts), None)
            if argument in getattr(command, "commands", ()):
                command = command.commands[argument]
            elif option is not None and not option.is_flag:
                value = value if equals else next(waiting, "")
                if not option.multiple and (first := given.setdefault(option.name, value)) != value:
                    cause = f"{flag} takes one value, and is given both {quote(first)} and {quote(value)}"
                    if flag in _QUESTIONS:
                        raise InputError(f"{cause}; keep one, or run the command once for each")
                    warnings.warn(f"{cause}; only the last is used", stacklevel=1)
        return super().parse_args(ctx, args)
