from .catalogue import CATALOGUE as CATALOGUE
from .collection import fetch as fetch
