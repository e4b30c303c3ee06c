import bz2
import errno
import gzip
import lzma
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from treeprobe.graphs import InputError
from treeprobe.graphs.io import files

TEXT = "caf\u00e9 \u0085 one\n\ntwo \u2028 words\n"
LINES = [(1, "caf\u00e9 \u0085 one"), (2, ""), (3, "two \u2028 words")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress, bz2.compress])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending, compress):
    (tmp_path / "file").write_bytes(compress(TEXT.replace("\n", ending).encode(encoding)))
    assert list(files.read_lines(tmp_path / "file")) == LINES


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])
def test_an_archive_cut_short_is_refused(tmp_path, compress):
    (tmp_path / "file").write_bytes(compress(TEXT.encode() * 999)[:-9])
    with pytest.raises(InputError, match="cut short"):
        list(files.read_lines(tmp_path / "file"))


def test_an_overlong_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE", 10)
    (tmp_path / "file").write_text("x" * 10 + "\n" + "x" * 11)
    with pytest.raises(InputError, match="file:2: line is over 10"):
        list(files.read_lines(tmp_path / "file"))


@pytest.mark.parametrize("name", ["a.txt", "a.gz", "a.xz", "new/a.bz2"])
def test_what_is_written_reads_back(tmp_path, name):
    files.write_text(tmp_path / name, TEXT)
    assert list(files.read_lines(tmp_path / name)) == LINES
    assert ((tmp_path / name).read_bytes() == TEXT.encode()) == name.endswith("txt")


def test_nothing_is_replaced_unasked(tmp_path):
    files.write_text(tmp_path / "a", "first")
    with pytest.raises(InputError, match="--overwrite"):
        files.write_text(tmp_path / "a", "second")
    assert (tmp_path / "a").read_text() == "first"


@pytest.mark.parametrize("name", ["old", "new/folder/file"])
def test_a_full_disk_leaves_things_as_they_were(tmp_path, name):
    (tmp_path / "old").write_text("kept")

    def write():
        with files.write_bytes(tmp_path / name, overwrite=True) as stream:
            stream.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match="No space left"):
        write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "kept")]


def test_checking_a_pipe_takes_nothing_from_it():
    reader, writer = os.pipe()
    os.write(writer, TEXT.encode())
    os.close(writer)
    files.check_input(f"/dev/fd/{reader}")
    with pytest.raises(InputError, match="is a pipe"):
        files.digest(f"/dev/fd/{reader}")
    assert list(files.read_lines(f"/dev/fd/{reader}")) == LINES
    os.close(reader)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_at_the_end_of_the_sample_does_not_change_the_encoding(tmp_path, monkeypatch, encoding, shift):
    monkeypatch.setattr(files, "_SAMPLE", 64)
    line = "Some words " + "x" * shift + "é\U0001f600" * 40
    (tmp_path / "file").write_bytes(line.encode(encoding))
    assert list(files.read_lines(tmp_path / "file", spreadsheet=True)) == [(1, line)]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\n\ufeff"), min_size=1))
@example("м")
@example("\u2713")
def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, word):
    path = tmp_path_factory.getbasetemp() / "table"
    path.write_bytes(f"name,gender\n{word},f\n".encode())
    assert list(files.read_lines(path, spreadsheet=True)) == [(1, "name,gender"), (2, f"{word},f")]


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_only_a_spreadsheet_may_be_in_windows_1252(tmp_path):
    (tmp_path / "file").write_bytes("name,gender\nZoë,f\n".encode("cp1252"))
    assert list(files.read_lines(tmp_path / "file", spreadsheet=True))[1] == (2, "Zoë,f")
    with pytest.raises(InputError, match="file:2: is not UTF-8"):
        list(files.read_lines(tmp_path / "file"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16", "utf-32"])
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\n"), min_size=1))
@example("\u6c34\u736d \u2192\u2200\u2713 \uac01\ud7a3")
def test_wide_encodings_are_read_whatever_their_script(tmp_path_factory, encoding, text):
    path = tmp_path_factory.getbasetemp() / "wide"
    path.write_bytes(f"1\t{text}\n".encode(encoding))
    assert list(files.read_lines(path)) == [(1, f"1\t{text}")]


def test_a_stray_nul_does_not_make_a_file_utf_16(tmp_path):
    (tmp_path / "file").write_bytes(b"ab\0cde")
    with pytest.raises(InputError, match="file:1: holds a NUL"):
        list(files.read_lines(tmp_path / "file"))
