import gzip
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treeprobe.graphs import InputError
from treeprobe.graphs.io.editing import Replacement, replace_words
from treeprobe.graphs.io.files import read_lines

PARTS = ["Ann", "Ann", " ", "\t", "\n", "\r\n", "\r", "\ufeff", "\x85", "\u2028", "é", "\U0001f600"]
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@given(st.lists(st.sampled_from(PARTS), max_size=30), st.sampled_from(ENCODINGS), st.booleans(), st.booleans())
def test_only_the_replaced_bytes_change(parts, encoding, marked, compressed):
    text = "\ufeff" * (marked or "32" in encoding) + "So " + "".join(parts)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "a"), Path(folder, "b.gz" if compressed else "b")
        source.write_bytes((gzip.compress if compressed else bytes)(text.encode(encoding)))
        places = [(n, at) for n, line in read_lines(source) for at in range(len(line)) if line.startswith("Ann", at)]
        replace_words(source, target, (Replacement(*place, "Ann", "Zoë Jo") for place in places))
        written = (gzip.decompress if compressed else bytes)(target.read_bytes())
    assert written == text.replace("Ann", "Zoë Jo").encode(encoding)


@pytest.mark.parametrize("replacement", [Replacement(1, 1, "Ann", "Tom"), Replacement(3, 0, "Ann", "Tom")])
def test_a_word_that_is_not_there_is_an_error_and_nothing_is_written(replacement, tmp_path):
    (tmp_path / "a").write_text("Ann\n")
    with pytest.raises(InputError, match="changed while"):
        replace_words(tmp_path / "a", tmp_path / "b", [replacement])
    assert not (tmp_path / "b").exists()
