"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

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
