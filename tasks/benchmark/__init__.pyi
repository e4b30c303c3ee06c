from .grid import Grid as Grid
from .runner import run_benchmark as run_benchmark
from .workload import Workload as Workload
from .workload import load_workload as load_workload
