"""Fetching a whole collection into its folder."""

import os
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from treeprobe.graphs.errors import InputError, require_known, unknown_name
from treeprobe.graphs.io.files import (
    DAMAGED_ARCHIVE,
    StrPath,
    cache_folder,
    digest,
    open_bytes,
    remove_drafts,
    write_bytes,
)
from treeprobe.tasks.fetching.catalogue import CATALOGUE, Collection
from treeprobe.tasks.fetching.transfer import Reporter, fault, is_verified, transfer
from treeprobe.tasks.running.storage import read_json, sole_writer, write_json

RECORD = "fetched.json"


def data_folder(chosen: StrPath | None = None) -> Path:
    """The folder that holds a folder for each collection."""
    return cache_folder() / "data" if chosen is None else Path(chosen).absolute()


def _holds(path: Path, pieces: Iterable[bytes]) -> bool:
    with open_bytes(path) as stream, suppress(*DAMAGED_ARCHIVE):
        return all(stream.read(len(piece)) == piece for piece in pieces) and not stream.read(1)
    return False


def _unpack(collection: Collection, folder: Path, overwrite: bool, report: Reporter) -> None:
    archive = folder / collection.remotes[0].name
    try:
        for name, pieces in collection.unpack(archive) if collection.unpack else ():
            report(f"unpacking {name}", 0, 0)
            remove_drafts(path := folder / name)
            if overwrite or not path.exists():
                with write_bytes(path, overwrite) as stream:
                    for piece in pieces:
                        stream.write(piece)
            elif not _holds(path, pieces):
                raise InputError(f"is not what {archive.name} holds; pass --overwrite to replace it", path)
    except InputError:
        raise
    except (KeyError, ValueError, tarfile.TarError, zipfile.BadZipFile, *DAMAGED_ARCHIVE) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"is not the expected archive ({cause}); check the mirror, and pass --overwrite", archive
        ) from None


def fetch(
    name: str,
    to: StrPath | None = None,
    *,
    mirror: str | None = None,
    verify: bool = True,
    overwrite: bool = False,
    only: str | None = None,
    report: Reporter = lambda *_: None,
    announce: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Put a collection into the folder ``to/name``, and return its record. Sound files that are there are kept.

    Args:
        to: by default the cache's data folder.
        mirror: an address or a folder that holds ``name/FILE`` for each download; by default $TREEPROBE_MIRROR.
        verify: refuse a file that lacks its pinned checksum.
        only: of a collection that is published as separate files, the one that is wanted.
        announce: is told the licence, before anything is fetched.
    """
    require_known("collection", name, CATALOGUE)
    collection, folder = CATALOGUE[name], data_folder(to) / name
    mirror = mirror or os.environ.get("TREEPROBE_MIRROR")
    if mirror and mirror.startswith("file:"):
        mirror = url2pathname(urlparse(mirror).path)
    announce(f"{collection.title}. Licence: {collection.licence}.")
    with sole_writer(folder, [RECORD]):
        downloads = []
        for remote in collection.remotes:
            path = folder / remote.name
            if only and not collection.unpack and only != remote.name:
                if not path.exists():
                    continue
            elif overwrite or not path.exists():
                source = f"{mirror.rstrip('/')}/{name}/{remote.name}" if mirror else remote.url
                transfer(source, remote, path, verify, report)
            elif cause := fault(path, remote, verify):
                raise InputError(f"is there already, but {cause}; pass --overwrite to fetch it again", path)
            known = {"name": remote.name, "url": remote.url, "sha256": digest(path)}
            downloads.append({**known, "verified": is_verified(path, remote), "checksum": remote.algorithm})
        record = {"version": 1, "name": name, "title": collection.title, "licence": collection.licence}
        _unpack(collection, folder, overwrite, report)
        record |= {"downloads": downloads, "files": [file for file in collection.files if (folder / file).exists()]}
        write_json(folder / RECORD, record, overwrite=True)
    return {**record, "folder": str(folder)}


def caveats(record: dict[str, Any]) -> list[str]:
    """A sentence for each of a collection's downloads that could not be verified."""
    reasons = ("it differs from the published file", "no checksum is known for it, though it is whole")
    return [
        f"{record['name']}/{download['name']} is unverified: {reasons[download['checksum'] is None]}"
        for download in record["downloads"]
        if not download["verified"]
    ]


class DataFolder:
    """Fetches a collection when a file of it is wanted and missing, and keeps the caveats of those that are used."""

    def __init__(self, chosen: StrPath | None = None, **fetch_options: Any):
        self.path, self._options = data_folder(chosen), fetch_options
        self.caveats: dict[str, None] = {}

    def obtain(self, wanted: Path) -> None:
        name, record = wanted.parent.name, wanted.parent / RECORD
        if wanted.parent.parent != self.path or name not in CATALOGUE:
            return
        if not wanted.exists():
            if wanted.name not in CATALOGUE[name].files:
                raise InputError(unknown_name(f"{name} file", wanted.name, CATALOGUE[name].files), wanted)
            try:
                fetch(name, self.path, only=wanted.name, **self._options)
            except InputError as error:
                raise InputError(f"{error} (in `treeprobe fetch {name} --to {self.path}`)") from None
        if record.exists():
            try:
                self.caveats |= dict.fromkeys(caveats(read_json(record)))
            except (LookupError, TypeError):
                raise InputError(f"is damaged; run `treeprobe fetch {name} --to {self.path}`", record) from None
