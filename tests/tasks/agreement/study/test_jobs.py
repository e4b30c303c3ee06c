from types import SimpleNamespace

import pytest
from filelock import FileLock, Timeout

from treeprobe.tasks.agreement.extraction import Written
from treeprobe.tasks.agreement.study import jobs


def test_no_other_job_can_read_one_of_the_authors_files_meanwhile(tmp_path, monkeypatch):
    def import_lepori(*_, **__):
        with pytest.raises(Timeout):
            FileLock(tmp_path / ".lepori.lock").acquire(blocking=False)
        return Written(2, {"split": 1})

    monkeypatch.setattr(jobs, "import_lepori", import_lepori)
    done = jobs.make_items(SimpleNamespace(folder=tmp_path / "items"), lepori="a", vocabulary="b")
    assert done == {"items": 2, "skipped": {"split": 1}}
