import os
import signal

import pytest
import torch

from treeprobe.graphs.errors import InputError
from treeprobe.tasks.running.steps import Step, run_steps
from treeprobe.tasks.running.workers import Placement, _ThisProcess, choose_placements, open_workers

pytestmark = pytest.mark.slow


def test_jobs_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [placement.device for placement in choose_placements(None, "cuda", 1)] == ["cuda:0", "cuda:1"]
    assert [placement.device for placement in choose_placements(3, "cuda", 1)] == ["cuda:0", "cuda:1", "cuda:0"]
    assert [placement.device for placement in choose_placements(2, "cuda:1", 1)] == ["cuda:1", "cuda:1"]


def test_jobs_share_the_cores(monkeypatch):
    monkeypatch.setattr("treeprobe.tasks.running.workers.core_count", lambda: 8)
    assert choose_placements(3, "cpu", None) == [Placement("cpu", 2)] * 3
    assert choose_placements(None, "cpu", None) == [Placement("cpu", None)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_error_stays_with_its_own_piece(jobs):
    with open_workers(jobs, threads=1) as workers:
        futures = [workers.submit(lambda number, placement: (6 // number, placement), number) for number in (2, 0, 3)]
        assert isinstance(futures[1].exception(), ZeroDivisionError)
        assert [futures[0].result(), futures[2].result()] == [(3, Placement("cpu", 1)), (2, Placement("cpu", 1))]


def test_a_killed_process_loses_only_its_own_piece():
    def work(number, placement):
        return number if number else os.kill(os.getpid(), signal.SIGKILL)

    with open_workers(2) as workers:
        futures = [workers.submit(work, number) for number in (0, 0, 1, 2, 3)]
        assert [future.result() for future in futures[2:]] == [1, 2, 3]
        with pytest.raises(InputError, match="killed"):
            futures[0].result()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}, "leave out --jobs"),
        ({"scheduler": "absent.json"}, "no such scheduler file"),
        ({"scheduler": "smoke://signal"}, "no Dask scheduler answers"),
        ({"device": "abacus"}, "unknown device"),
        ({"jobs": 0}, "at least 1"),
    ],
)
def test_impossible_workers_are_refused(options, message):
    with pytest.raises(InputError, match=message), open_workers(**options):
        pass


def test_a_scheduler_without_workers_is_said_to_be_waiting_and_works_once_one_joins(tmp_path):
    distributed = pytest.importorskip("distributed")
    step, said = Step("nothing", "working", lambda job: 7, {}), []

    def report(text, *_):
        said.append(text)
        if len(said) == 2:
            cluster.scale(1)

    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0", processes=False
        ) as cluster,
        open_workers(scheduler=cluster.scheduler_address) as workers,
        pytest.warns(UserWarning, match="waiting for workers"),
    ):
        assert run_steps([step], tmp_path, workers, report).finished[step].result == 7
    assert said[1].startswith("waiting for workers")


@pytest.mark.parametrize(("has_gpu", "device"), [(False, "cpu"), (True, "cuda")])
def test_a_worker_finds_its_own_device_for_auto(tmp_path, monkeypatch, has_gpu, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    step = Step("device", "device", lambda job: job.device, {})
    assert run_steps([step], tmp_path, _ThisProcess(Placement("auto"))).finished[step].result == device
