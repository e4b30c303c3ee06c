"""The fused CPU back end: compiled sweeps over flat buffers, with a hand-derived backward pass."""
