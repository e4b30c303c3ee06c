"""Where pieces of work run: in this process, in processes beside it, or on a Dask cluster."""

import os
import queue
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from treeprobe.graphs.errors import InputError, quote

Result = TypeVar("Result")

WAITING = "waiting for workers, as the Dask scheduler has none"

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Placement:
    """What one piece of work may use."""

    device: str = "cpu"
    threads: int | None = None

    def here(self) -> "Placement":
        """With the device as this machine has it. A cluster's workers can differ in what "auto" means."""
        if self.device == "cpu":  # which needs no torch
            return self
        from treeprobe.models.devices import find_device

        return Placement(str(find_device(self.device)), self.threads)


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many pieces can run at once."""

    @property
    def present(self) -> bool:
        """Whether there is any worker just now. A cluster's can join late, or leave."""

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Call ``function(*arguments, placement)``. Paths among the arguments must be absolute."""


class _ThisProcess:
    slots, present = 1, True

    def __init__(self, placement: Placement):
        self._placement = placement

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(function(*arguments, self._placement))
        except Exception as error:  # whoever reads the future gets it, as from any other worker
            future.set_exception(error)
        return future


def _end_with(parent: int) -> None:
    """A worker that outlived a killed parent would hold its folder against the next attempt."""

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Processes:
    """Each placement has a pool of one process, since a process that dies takes its whole pool's work with it."""

    present = True

    def __init__(self, placements: list[Placement]):
        self.slots, self._placements = len(placements), placements
        self._pools: dict[int, Any] = {}
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for place in reversed(range(self.slots)):
            self._free.put(place)
        self._waiting = ThreadPoolExecutor(self.slots)
        self._changing, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._waiting.submit(self._run, function, arguments)

    def _run(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        from loky import ProcessPoolExecutor  # unlike multiprocessing's, it does not rerun the caller's script

        place = self._free.get()
        try:
            with self._changing:
                if self._closed:
                    raise BrokenExecutor
                if place not in self._pools:
                    self._pools[place] = ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),))
                running: Future[Result] = self._pools[place].submit(function, *arguments, self._placements[place])
            return running.result()
        except BrokenExecutor:
            self._pools.pop(place, None)
            raise InputError("a worker process was killed, perhaps for memory; try again with fewer --jobs") from None
        finally:
            self._free.put(place)

    def close(self) -> None:
        self._waiting.shutdown(wait=False, cancel_futures=True)
        with self._changing:
            self._closed = True
        for pool in list(self._pools.values()):
            pool.shutdown(kill_workers=self._free.qsize() < self.slots)
        self._waiting.shutdown()


_ONE_AT_A_TIME = threading.Lock()


def _alone(function: Callable[..., Result], *arguments: Any) -> Result:
    """torch's seed and thread count belong to the process, so a worker's threads must take turns."""
    with _ONE_AT_A_TIME:
        return function(*arguments)


class _Cluster:
    def __init__(self, address: str, placement: Placement):
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask; run `pip install ".[cluster]"` in the checkout') from None
        if address.endswith(".json") and not os.path.isfile(address):
            raise InputError("no such scheduler file; start `dask scheduler --scheduler-file` first", address)
        place: dict[str, Any] = {"scheduler_file" if address.endswith(".json") else "address": address}
        try:
            self._client = Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            cause = f"no Dask scheduler answers at {quote(address)} ({quote(str(error), 120)})"
            raise InputError(f"{cause}; check the address that `dask scheduler` printed") from None
        self._placement, self._executor = placement, self._client.get_executor(pure=False)

    @property
    def slots(self) -> int:
        return max(1, len(self._client.nthreads()))

    @property
    def present(self) -> bool:
        try:
            return self._client.status != "running" or bool(self._client.nthreads())
        except OSError:  # a lost scheduler is reported with the work that it held
            return True

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if not self.present:  # the work is sent all the same, since an adaptive cluster starts workers only then
            warnings.warn(f"{WAITING}; start some with `dask worker`", stacklevel=1)
        future: Future[Result] = self._executor.submit(_alone, function, *arguments, self._placement)
        return future

    def close(self) -> None:
        self._client.close()


def core_count() -> int:
    """The cores that this process may use, which under SLURM or in a container are not all the machine's."""
    from loky import cpu_count

    return int(cpu_count())


def choose_placements(jobs: int | None, device: str, threads: int | None) -> list[Placement]:
    """Jobs share the cores equally and take the GPUs in turn. By default there is one job, or one for each GPU."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    devices = [device]
    if device != "cpu":
        import torch

        from treeprobe.models.devices import find_device

        devices = [str(find_device(device))]
        if devices == ["cuda"]:
            devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    jobs = jobs or len(devices)
    threads = threads or (max(1, core_count() // jobs) if jobs > 1 else None)
    return [Placement(devices[place % len(devices)], threads) for place in range(jobs)]


@contextmanager
def open_workers(
    jobs: int | None = None, scheduler: str | None = None, device: str = "cpu", threads: int | None = None
) -> Iterator[Workers]:
    """Local workers, or those of the Dask ``scheduler`` (an address or a .json file), who must share our files."""
    workers: _Processes | _Cluster
    if scheduler is not None:
        if jobs not in (None, 1):
            raise InputError("with --scheduler the cluster's workers are the jobs; leave out --jobs")
        workers = _Cluster(scheduler, Placement(device, threads))
    elif len(placements := choose_placements(jobs, device, threads)) > 1:
        workers = _Processes(placements)
    else:
        yield _ThisProcess(placements[0])
        return
    try:
        yield workers
    finally:
        workers.close()
