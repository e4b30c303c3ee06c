"""Putting questions to a language model, and the statistics of its answers."""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use because torch is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
