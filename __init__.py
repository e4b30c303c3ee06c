"""Fast Tree-LSTMs, and experiments on what syntax a neural network knows."""

from typing import TYPE_CHECKING

import lazy_loader

__version__ = "0.1.0"

if TYPE_CHECKING:
    from treeprobe import graphs as graphs
    from treeprobe import models as models
    from treeprobe import tasks as tasks
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["graphs", "models", "tasks"])
