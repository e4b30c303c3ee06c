from . import graphs as graphs
from . import models as models
from . import tasks as tasks

__version__: str
