"""Training and scoring with all the work on the GPU, for the encoders that allow it. This needs Triton."""
