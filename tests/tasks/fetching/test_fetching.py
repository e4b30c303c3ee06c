import gzip
import hashlib
import io
import lzma
import random
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from mirror import archive, serving

from treeprobe.graphs import InputError, read_treebank
from treeprobe.graphs.text.prose import read_sentences
from treeprobe.tasks.fetching import CATALOGUE, fetch, transfer
from treeprobe.tasks.fetching.catalogue import Collection, Remote
from treeprobe.tasks.fetching.collection import DataFolder

CONTENT = gzip.compress(random.Random(0).randbytes(300_000))
FILES = {"pinned/a.gz": CONTENT, "loose/a.gz": CONTENT}


@pytest.fixture(autouse=True)
def _collections(monkeypatch):
    pinned = Remote("a.gz", "unused", "md5", (hashlib.md5(CONTENT).hexdigest(),))
    monkeypatch.setitem(CATALOGUE, "pinned", Collection("Noise", "CC0", (pinned,)))
    monkeypatch.setitem(CATALOGUE, "loose", Collection("Noise", "CC0", (Remote("a.gz", "unused"),)))
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def test_a_download_shows_its_licence_goes_to_the_cache_and_is_made_once(command, monkeypatch, tmp_path):
    monkeypatch.setenv("TREEPROBE_CACHE", str(tmp_path))
    with serving(FILES) as (address, requests):
        first, second = (command("fetch", "pinned", "--mirror", address, "--json") for _ in range(2))
        loose = command("fetch", "loose", "--mirror", address)
    assert first.json == second.json
    assert first.json["downloads"][0]["verified"]
    assert "Licence: CC0" in first.err
    assert (tmp_path / "data/pinned/a.gz").read_bytes() == CONTENT
    assert [path for path, _ in requests] == ["/pinned/a.gz", "/loose/a.gz"]
    assert "loose/a.gz is unverified" in loose.out


@pytest.mark.parametrize("name", ["pinned", "loose"])
@pytest.mark.parametrize("fault", ["busy", "cut", "cut without a length", "corrupt", "a web page"])
def test_a_spoiled_reply_is_tried_again_and_never_kept(name, fault, tmp_path):
    with serving(FILES, [fault] * 3) as (address, _), pytest.raises(InputError, match="try again later"):
        fetch(name, tmp_path, mirror=address)
    assert list(tmp_path.glob("*/[!.]*")) == []
    with serving(FILES, [fault]) as (address, requests):
        fetch(name, tmp_path, mirror=address)
    assert (len(requests), (tmp_path / name / "a.gz").read_bytes()) == (2, CONTENT)


@pytest.mark.parametrize("then", [None, "no ranges"])
def test_a_cut_reply_is_resumed_where_the_server_can(tmp_path, then):
    with serving(FILES, ["cut", then]) as (address, requests):
        fetch("pinned", tmp_path, mirror=address)
    assert 0 < int(requests[1][1][6:-1]) <= len(CONTENT) // 2
    assert (len(requests), (tmp_path / "pinned/a.gz").read_bytes()) == (2, CONTENT)


def test_a_missing_file_is_not_asked_for_again(tmp_path):
    with serving({}) as (address, requests), pytest.raises(InputError, match="answered 404"):
        fetch("pinned", tmp_path, mirror=address)
    assert (len(requests), list(tmp_path.iterdir())) == (1, [])


def test_another_file_is_neither_trusted_nor_replaced_unasked(command):
    Path("mirror/pinned").mkdir(parents=True)
    Path("mirror/pinned/a.gz").write_bytes(gzip.compress(b"another"))
    fetching = "fetch", "pinned", "--to", "data", "--mirror", "mirror"
    assert "not the pinned one" in command(*fetching).err
    assert "differs from the published file" in command(*fetching, "--no-verify").out
    Path("mirror/pinned/a.gz").write_bytes(CONTENT)
    assert "pass --overwrite" in command(*fetching).err
    assert command(*fetching, "--overwrite", "--json").json["downloads"][0]["verified"]


def test_the_blob_id_is_the_one_that_git_gives(tmp_path):
    (tmp_path / "a").write_bytes(CONTENT)
    expected = subprocess.run(["git", "hash-object", "a"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert transfer.checksum(tmp_path / "a", "git") == expected.strip()


def test_the_authors_own_files_have_their_pinned_ids(data):
    present = [remote for remote in CATALOGUE["lepori"].remotes if (data / "lepori" / remote.name).exists()]
    assert [transfer.is_verified(data / "lepori" / remote.name, remote) for remote in present] == [True] * 3


def test_a_study_fetches_just_the_file_that_it_names(data, tmp_path):
    folder = DataFolder(tmp_path, mirror=data.absolute().as_uri())
    folder.obtain(tmp_path / "lepori/final_val.pkl.gz")
    assert ({path.name for path in (tmp_path / "lepori").iterdir()}, folder.caveats) == (
        {"final_val.pkl.gz", "fetched.json"},
        {},
    )
    with pytest.raises(InputError, match=r"did you mean 'test\.conllu\.xz'"):
        folder.obtain(tmp_path / "ewt/tset.conllu.xz")


def unpacked(name, content, tmp_path, **options):
    with serving({f"{name}/{CATALOGUE[name].remotes[0].name}": content}) as (address, _):
        record = fetch(name, tmp_path, mirror=address, **options)
    assert record["files"] == list(CATALOGUE[name].files)
    return Path(record["folder"])


def documents(folder, split):
    return [each.document for each in read_treebank(folder / f"{split}.conllu.xz", folder / f"{split}.ptb.xz")][::2]


def test_treebanks_are_joined_by_split_and_keep_their_documents(inputs, tmp_path):
    conllu, trees = ((inputs / f"pair_plain.{kind}").read_text().strip() for kind in ("conllu", "mrg"))
    craft = {
        f"articles/ids/craft-ids-{split}.txt": ids for split, ids in {"train": "2\n1", "dev": "3", "test": "4"}.items()
    }
    craft |= {f"structural-annotation/dependency/conllu/{name}.conllu": conllu for name in "1234"}
    craft |= {f"structural-annotation/treebank/penn/{name}.tree": trees for name in "1234"}
    assert documents(unpacked("craft", archive(craft), tmp_path), "train") == ["2", "1"]

    gum = {"splits.md": "# Splits\n## dev\n  * GUM_a\n## test\n  * GUM_b\n  * GUM_reddit_e\n## test2\n  * GENTLE_d\n"}
    gum["splits.md"] += "## train\n  * GUM_c\n"
    gum |= {f"dep/GUM_{name}.conllu": conllu for name in "abc"} | {f"const/GUM_{name}.ptb": trees for name in "abc"}
    assert documents(unpacked("gum", archive(gum), tmp_path), "test") == ["GUM_b"]

    ud = {f"fr_gsd-ud-{split}.conllu": conllu for split in ("train", "dev", "test")}
    ud |= {"not-to-release/fr_gsd-ud-dev.conllu": "broken", "../../escape-ud-x.conllu": ""}
    assert len(list(read_treebank(unpacked("french", archive(ud), tmp_path) / "dev.conllu.xz"))) == 2
    (tmp_path / "french/dev.conllu.xz").write_bytes(lzma.compress(conllu[:-1].encode()))
    with pytest.raises(InputError, match=r"dev\.conllu\.xz: is not what 830e278\.tar\.gz holds"):
        fetch("french", tmp_path, mirror="unused")
    with pytest.raises(InputError, match=r"is not the expected archive \(it lacks 'train.conllu'\)"):
        unpacked("ewt", archive({"en_ewt-ud-dev.conllu": conllu}), tmp_path)


def test_vectors_and_articles_are_unpacked(tmp_path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as packed:
        packed.writestr("glove.6B.100d.txt", "the 1 2\n")
    assert (
        unpacked("glove", stream.getvalue(), tmp_path, verify=False) / "glove.6B.100d.txt"
    ).read_text() == "the 1 2\n"
    folder = unpacked("wikipedia", archive({"text/AA/wiki_01": "b\n", "text/AA/wiki_00": "a\n"}), tmp_path)
    assert lzma.decompress((folder / "articles.txt.xz").read_bytes()) == b"a\nb\n"


def test_novels_are_joined_as_documents_of_wrapped_text(tmp_path):
    works = {"original/2_b.txt": "\ufeffShe left\r\nearly.", "original/10_a.txt": "It rained.\n"}
    novels = unpacked("litbank", archive({**works, "entities/brat/2_b_brat.txt": "She"}), tmp_path) / "novels.txt.xz"
    expected = b'<doc id="10_a">\nIt rained.\n\n</doc>\n<doc id="2_b">\nShe left\nearly.\n</doc>\n'
    assert lzma.decompress(novels.read_bytes()) == expected
    sentences = [(0, ["It", "rained", "."]), (1, ["She", "left", "early", "."])]
    assert list(read_sentences(novels, layout="wrapped")) == sentences


def test_every_commit_is_pinned_whole_and_every_file_to_a_checksum_of_its_own():
    remotes = [remote for collection in CATALOGUE.values() for remote in collection.remotes if "github" in remote.url]
    assert len(remotes) == 16
    assert all(re.search(r"/[0-9a-f]{40}[/.]", remote.url) for remote in remotes)
    ids = {remote.name: remote.checksums for remote in CATALOGUE["lepori"].remotes}
    assert len({id for (id,) in ids.values()}) == 10
    assert ids["final_no_attractors.pkl.gz"] == ("608ceb78a4567ce253395f8a81ac4a0574521d7f",)
