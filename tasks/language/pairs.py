"""What this package exports from ``probing``. A lazy stub can name only its own package's modules."""

from treeprobe.tasks.probing.pairs import read_pairs, score_pairs

__all__ = ["read_pairs", "score_pairs"]
