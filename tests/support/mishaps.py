"""A disk that fills, and a command that is killed."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pytest


@contextmanager
def filling_disk(room):
    """Lets that many more files be written."""
    fsync, left = os.fsync, iter(range(room))

    def limited(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with mock.patch.object(os, "fsync", limited):
        yield


@contextmanager
def files_of_at_most(size):
    """Makes the system itself refuse to write further, as it does on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def wait_for(condition):
    deadline = time.monotonic() + 240  # only so that a fault ends the test
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def kill_when(condition, *arguments):
    """Run treeprobe, and kill it and its workers as soon as the condition holds."""
    command = [sys.executable, "-m", "treeprobe.cli", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_for(lambda: condition() or process.poll() is not None)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
