from .checking import check_materials as check_materials
from .control import run_control as run_control
from .materials import read_items as read_items
from .materials import read_names as read_names
from .probing import probe as probe
from .ranking import rank_names as rank_names
