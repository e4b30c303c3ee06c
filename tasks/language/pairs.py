"""What this package exports from ``probing``. A lazy stub can name only its own package's modules."""

from treeprobe.tasks.probing.pair_files import read_pairs
from treeprobe.tasks.probing.pairs import score_pairs

__all__ = ["read_pairs", "score_pairs"]
