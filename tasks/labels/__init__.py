"""Classifying sentences by any labels: sentiment, acceptability, or a set of your own."""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use because torch is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
