from .annotation import Options as Options
from .annotation import Parsed as Parsed
from .annotation import Skip as Skip
from .annotation import parse_passages as parse_passages
from .selection import AGREEMENT as AGREEMENT
from .selection import Selection as Selection
from .treebanks import parse as parse
from .treebanks import read_parsed as read_parsed
