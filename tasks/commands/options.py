"""Options that several commands share."""

import warnings
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

from treeprobe.graphs.errors import InputError, quote
from treeprobe.tasks.commands.help import (
    HARDWARE,
    INPUT,
    MODEL,
    OUTPUT,
    SCORING,
    Command,
    Group,
    option,
    switch,
)

Json = Annotated[bool, switch(OUTPUT, "--json", "Print the result as one JSON value, for use in scripts.")]
Overwrite = Annotated[bool, switch(OUTPUT, "--overwrite", "Replace the output if it already exists.")]
Conllu = Annotated[
    Path | None, option(INPUT, "PATH", "Read dependency parses from this CoNLL-U file, or folder of such files.")
]
Trees = Annotated[
    Path | None,
    option(
        INPUT, "PATH", "Read constituency parses from this file of Penn-style bracketed trees, or folder of such files."
    ),
]
Device = Annotated[
    str,
    option(
        HARDWARE, "NAME", "Run on this device: cpu, cuda, cuda:N, mps, or auto, which takes cuda if there is a GPU."
    ),
]
Backend = Annotated[
    str | None,
    option(
        HARDWARE,
        "NAME",
        "Choose how the encoder is computed: fused (compiled for the CPU), triton (compiled for an NVIDIA GPU), "
        "torch (plain PyTorch) or dgl (the slow reference).",
        default="the fastest for the device",
    ),
]
Precision = Annotated[
    str, option(HARDWARE, "NAME", "Multiply matrices in float32, or on an NVIDIA GPU in the less exact tf32 or bf16.")
]
Threads = Annotated[
    int | None, option(HARDWARE, "N", "Use this many CPU threads.", default="one for each core", min=1, max=1024)
]
Jobs = Annotated[
    int | None,
    option(
        HARDWARE,
        "N",
        "Share the work between this many processes.",
        default="1, or one for each GPU in use",
        min=1,
        max=1024,
    ),
]
Scheduler = Annotated[
    str | None,
    option(
        HARDWARE,
        "ADDRESS",
        'Run on a Dask cluster, given by its scheduler\'s address or .json file. This needs pip install ".[cluster]".',
    ),
]
Mirror = Annotated[
    str | None,
    option(
        INPUT,
        "URL|DIR",
        "Download from this address or folder instead of the original source.",
        default="$TREEPROBE_MIRROR, if it is set",
    ),
]
EncoderFile = Annotated[
    str | None,
    option(
        MODEL,
        "FILE.py:CLASS",
        "If the run was trained with an encoder from your own Python file, name that file and class again.",
        "--encoder",
    ),
]
EncoderOptions = Annotated[
    list[str] | None,
    option(
        MODEL,
        "NAME=VALUE",
        "Set one of the encoder's own options, such as layers=2. `treeprobe encoders` lists them.",
        "--option",
    ),
]
Layout = Annotated[
    str,
    option(
        INPUT,
        "NAME",
        "Say how raw text is laid out: paragraphs (one on each line), wrapped (blank lines separate the "
        "paragraphs), or auto (decide between those for each file).",
    ),
]
StartToken = Annotated[
    str | None,
    option(
        SCORING,
        "TEXT|none",
        "Make the model read this token before each text, or no token if you give none.",
        default="the token that separated documents in the model's training",
    ),
]
Dtype = Annotated[
    str,
    option(
        SCORING,
        "NAME",
        "Load the weights as float32, float64, bfloat16 or float16. The last two halve the memory, but round "
        "the scores.",
    ),
]
Beam = Annotated[
    int,
    option(
        SCORING,
        "N",
        "For an RNNG (a language model that builds trees), keep this many partial parses during the search. "
        "More is slower and more exact.",
        min=1,
        max=100_000,
    ),
]
Data = Annotated[
    Path | None,
    option(
        INPUT,
        "DIR",
        'Look in this folder for the config\'s paths that start with "data:".',
        default="the cache that `treeprobe fetch` fills",
    ),
]


class ManyValues(Command):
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


class NoLostValues(Group):
    """Notices, in any command below it, two values for an option that takes one.

    The last wins with a warning, since scripts override the entries of a shared list of options in that way.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # the shell is completing a line that is still being typed
            return super().parse_args(ctx, args)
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
