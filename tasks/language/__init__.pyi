from .loading import load_model as load_model
from .pairs import read_pairs as read_pairs
from .pairs import score_pairs as score_pairs
from .runs import Run as Run
from .runs import load_run as load_run
from .settings import Settings as Settings
from .training import train as train
