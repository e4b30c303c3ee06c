def weights(run):
    """The bytes of all that a classifier learned."""
    return [(run.folder / name).read_bytes() for name in ("weights.safetensors", "vectors.safetensors")]
