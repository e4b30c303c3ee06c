"""Getting one file whole: from a web server or a folder, with retries, checked before it is kept."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import requests

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import DAMAGED_ARCHIVE, open_bytes
from treeprobe.tasks.fetching.catalogue import Remote

Reporter = Callable[[str, int, int], None]

PAUSES = (1, 3, 10)
"""The seconds before each further attempt."""

MAX_DOWNLOAD = 4 << 30

_BLOCK = 1 << 16
_TIMEOUT = 30


class _Spoiled(Exception):
    """A transfer that may go better next time."""


def checksum(path: Path, algorithm: str) -> str:
    hasher = hashlib.new("sha1" if algorithm == "git" else algorithm, usedforsecurity=False)
    if algorithm == "git":
        hasher.update(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def is_verified(path: Path, remote: Remote) -> bool:
    return remote.algorithm is not None and checksum(path, remote.algorithm) in remote.checksums


def _is_whole(path: Path, name: str) -> bool:
    """Every published file is compressed, so it carries a sum of its own that shows damage, though not forgery."""
    try:
        if name.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        with open_bytes(path) as stream:
            size = sum(map(len, iter(lambda: stream.read(1 << 20), b"")))
        with path.open("rb") as raw:
            return size > 0 and raw.read(2) == b"\x1f\x8b"
    except (*DAMAGED_ARCHIVE, zipfile.BadZipFile, InputError):
        return False


def fault(path: Path, remote: Remote, verify: bool) -> str | None:
    """Why a file is not the published one, as far as can be told."""
    if is_verified(path, remote):
        return None
    if verify and remote.algorithm:
        return f"its {remote.algorithm} checksum is {checksum(path, remote.algorithm)}, which is not the pinned one"
    return None if _is_whole(path, remote.name) else "it is damaged, cut short or not an archive"


def _receive(url: str, draft: Path, report: Callable[[int, int], None]) -> None:
    """Go on from where the draft ends, if the server can."""
    done = draft.stat().st_size if draft.exists() else 0
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={done}-"} if done else {})}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as reply:
            status = f"the server answered {reply.status_code} {reply.reason}"
            if reply.status_code == 416:
                draft.unlink(missing_ok=True)
            if reply.status_code in (408, 416, 429) or reply.status_code >= 500:
                raise _Spoiled(status)
            if reply.status_code not in (200, 206):
                raise InputError(f"{status}; check the address, or name a copy with --mirror", url)
            done *= reply.status_code == 206
            length = reply.headers.get("Content-Length", "")
            total = done + int(length) if length.isdecimal() else 0
            with draft.open("ab" if done else "wb") as stream:
                for block in reply.iter_content(_BLOCK):
                    done += stream.write(block)
                    report(done, total)
                    if max(done, total) > MAX_DOWNLOAD:
                        raise InputError(f"is over {MAX_DOWNLOAD:,} bytes long; check the address", url)
    except (requests.exceptions.ChunkedEncodingError, requests.exceptions.ContentDecodingError):
        raise _Spoiled("the reply was cut short") from None
    except requests.RequestException as error:
        raise _Spoiled(f"the server could not be reached ({type(error).__name__})") from None


def transfer(source: str, remote: Remote, target: Path, verify: bool, report: Reporter) -> None:
    """Bring a file from an address or a path. What an interrupted attempt received is not fetched again."""
    draft = target.with_name(f".{target.name}.download")
    online = source.lower().startswith(("http://", "https://"))
    if not online and not Path(source).is_file():
        raise InputError("no such file; a mirror holds each file as MIRROR/NAME/FILE", source)
    pauses = PAUSES if online else ()
    for pause in (*pauses, None):
        try:
            if online:
                _receive(source, draft, lambda done, total: report(f"fetching {remote.name}", done, total))
            else:
                shutil.copyfile(source, draft)
            if cause := fault(draft, remote, verify):
                draft.unlink()
                raise _Spoiled(cause)
            draft.replace(target)
            return
        except _Spoiled as error:
            if pause is None:
                advice = "name a copy with --mirror" + ", or trust it with --no-verify" * ("checksum" in str(error))
                raise InputError(f"{error}; try again later, or {advice}", source) from None
            report(f"{remote.name}: {error}; trying again", 0, 0)
            time.sleep(pause)
        except OSError as error:
            raise InputError(f"cannot be written ({error.strerror})", target) from None
