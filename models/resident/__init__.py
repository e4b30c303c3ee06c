"""Keeping a corpus on the GPU, and replaying the work on its batches as CUDA graphs. This needs Triton."""
