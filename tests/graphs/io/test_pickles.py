import io
import pickle

import pytest

from treeprobe.graphs import InputError
from treeprobe.graphs.io import pickles
from treeprobe.graphs.io.pickles import read_pickle


@pytest.mark.parametrize("content", [b"\x80\x03]r\xff\xff\xff\x7f.", b"]p2147483647\n."])
def test_a_pickle_cannot_ask_for_a_huge_table(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match="more objects than it could hold"):
        read_pickle(tmp_path / "a")


@pytest.mark.parametrize("protocol", range(6))
def test_a_sound_pickle_of_any_protocol_is_read_up_to_the_limit(tmp_path, monkeypatch, protocol):
    value = [[number, 0.5, "r\xff" * 3, (None, True, 2**70)] for number in range(3000)]
    (tmp_path / "a").write_bytes(pickle.dumps(value, protocol))
    assert read_pickle(tmp_path / "a") == value
    monkeypatch.setattr(pickles, "MAX_PICKLE" if protocol > 1 else "_MAX_OLD_PICKLE", 1000)
    with pytest.raises(InputError, match="is over 1,000 bytes"):
        read_pickle(tmp_path / "a")


def test_pickles_are_read_in_turn_and_each_is_held_to_its_own_length():
    greedy = b"\x80\x03]r\x00\x00\x02\x00."
    stream = io.BytesIO(pickle.dumps([1]) + pickle.dumps("two") + greedy + bytes(1 << 18))
    assert [pickles.DataUnpickler(stream, "a", {}.get).load() for _ in range(2)] == [[1], "two"]
    with pytest.raises(ValueError, match="more objects than it could hold"):
        pickles.DataUnpickler(stream, "a", {}.get)
