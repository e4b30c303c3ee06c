from . import agreement as agreement
from . import benchmark as benchmark
from . import coreference as coreference
from . import fetching as fetching
from . import labels as labels
from . import language as language
from . import parsing as parsing
from . import probing as probing
