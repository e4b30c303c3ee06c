"""From a published archive to files by split. No name inside an archive is ever used as a path to write."""

import codecs
import gzip
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

Files = Iterator[tuple[str, Iterable[bytes]]]
"""Each file's name, and its content in pieces."""

SPLITS = ("train", "dev", "test")
MAX_UNPACKED = 1 << 30
"""The most bytes that are taken from one archive."""


def _members(archive: Path, pattern: str) -> dict[str, bytes]:
    """The files whose path below the top folder matches."""
    found, size = {}, 0
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
        for member in members:
            name = member.name.partition("/")[2]
            if member.isfile() and re.fullmatch(pattern, name) and (content := members.extractfile(member)):
                if (size := size + member.size) > MAX_UNPACKED:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED:,} bytes")
                found[name] = content.read()
        while stream.read(1 << 20):  # gzip checks its sum only at the end
            pass
    if not found:
        raise ValueError("it holds none of the expected files")
    return found


def _joined(members: Mapping[str, bytes], splits: Mapping[str, list[str]], conllu: str, trees: str) -> Files:
    for split in SPLITS:
        names = splits[split]
        if not names:
            raise ValueError(f"its {split} split is empty")
        parses = [members[conllu.format(name)].removeprefix(codecs.BOM_UTF8) for name in names]
        marks = [
            b"" if b"# newdoc" in text else f"# newdoc id = {name}\n".encode() for name, text in zip(names, parses)
        ]
        yield f"{split}.conllu.xz", [mark + text.rstrip() + b"\n\n" for mark, text in zip(marks, parses)]
        yield f"{split}.ptb.xz", [members[trees.format(name)].rstrip() + b"\n" for name in names]


def craft(archive: Path) -> Files:
    conllu, trees = "structural-annotation/dependency/conllu/{}.conllu", "structural-annotation/treebank/penn/{}.tree"
    members = _members(archive, "|".join([conllu, trees, "articles/ids/craft-ids-{}.txt"]).replace("{}", r"\w+"))
    splits = {split: members[f"articles/ids/craft-ids-{split}.txt"].decode().split() for split in SPLITS}
    return _joined(members, splits, conllu, trees)


def gum(archive: Path) -> Files:
    members = _members(archive, r"dep/\w+\.conllu|const/\w+\.ptb|splits\.md")
    sections = re.findall(r"^## *(\w+)(.*?)(?=^## |\Z)", members["splits.md"].decode(), re.MULTILINE | re.DOTALL)
    splits = {split: re.findall(r"^\s*\* *(GUM_(?!reddit)\w+)", text, re.MULTILINE) for split, text in sections}
    return _joined(members, splits, "dep/{}.conllu", "const/{}.ptb")


def universal_dependencies(archive: Path) -> Files:
    members = {name.rpartition("-")[2]: text for name, text in _members(archive, r"\w+-ud-\w+\.conllu").items()}
    return ((f"{split}.conllu.xz", [members[f"{split}.conllu"]]) for split in SPLITS)


def wikipedia(archive: Path) -> Files:
    members = _members(archive, r"text/AA/wiki_\d\d")
    yield "articles.txt.xz", [members[name] for name in sorted(members)]


def litbank(archive: Path) -> Files:
    members = _members(archive, r"original/\w+\.txt")
    works = []
    for name in sorted(members):
        text = members[name].removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        works.append(b'<doc id="%s">\n%s\n</doc>\n' % (Path(name).stem.encode(), text))
    yield "novels.txt.xz", works


def zipped(name: str, archive: Path) -> Files:
    with zipfile.ZipFile(archive) as members, members.open(name) as content:
        if members.getinfo(name).file_size > MAX_UNPACKED:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED:,} bytes")
        yield name, iter(lambda: content.read(1 << 20), b"")
