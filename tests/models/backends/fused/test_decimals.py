import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treeprobe.models.backends.fused.decimals import parse_decimals

NUMBER = st.from_regex(r"-?[0-9]{0,4}\.?[0-9]{0,17}(e-[0-9]{1,2})?", fullmatch=True) | st.text("0-.e+ 1", max_size=5)


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.lists(NUMBER, min_size=4, max_size=4) | st.lists(st.floats(-9, 9).map("{:.6g}".format), min_size=4, max_size=4)
)
def test_the_fast_number_reader_agrees_with_python_or_declines(values):
    out = np.zeros((2, 2), np.float32)
    if parse_decimals(np.frombuffer("{} {}\n{} {}\n".format(*values).encode(), np.uint8), out):
        assert out.flatten().tolist() == [float(np.float32(float(value))) for value in values]
    else:
        assert not all(re.fullmatch(r"-?\d\.\d{1,9}(e-0\d)?", value) for value in values)
