from .contrasting import report_scores as report_scores
from .contrasting import run_contrasts as run_contrasts
from .contrasts import analyse_scores as analyse_scores
from .contrasts import contrast_statistics as contrast_statistics
from .pair_files import read_pairs as read_pairs
from .pairs import score_pairs as score_pairs
