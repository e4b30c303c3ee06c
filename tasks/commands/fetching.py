"""The command that downloads public data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treeprobe.tasks import fetching
from treeprobe.tasks.commands.options import Json, Mirror, Overwrite
from treeprobe.tasks.commands.terminal import note, progress_bar, show


def fetch(
    name: Annotated[str, Argument(help="lepori, glove, craft, gum, ewt, french or wikipedia.")],
    to: Annotated[Path | None, Option(metavar="DIR", help="Put the files in DIR/NAME. [default: the cache]")] = None,
    mirror: Mirror = None,
    no_verify: Annotated[bool, Option("--no-verify", help="Keep a whole file whose checksum differs.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Download a treebank, word vectors or the agreement paper's data. Repeat the command to resume it."""
    from treeprobe.tasks.fetching.collection import caveats

    with progress_bar() as update:
        record = fetching.fetch(
            name, to, mirror=mirror, verify=not no_verify, overwrite=overwrite, report=update, announce=note
        )
    verified = sum(download["verified"] for download in record["downloads"])
    lines = [f"{record['folder']} holds {', '.join(record['files'])}"]
    lines += [f"{verified} of {len(record['downloads'])} downloads match their pinned checksum", *caveats(record)]
    show(record, as_json, *lines)
