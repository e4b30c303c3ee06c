import csv
import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from mirror import archive, authors_entry, pickled, serving
from mishaps import filling_disk, kill_when, wait_for

from treeprobe.graphs import InputError
from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.study import plan, running
from treeprobe.tasks.running.folders import Report

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[4]
CONFIG = """
encoders = ["bilstm", "constituency"]
seeds = [0, 1]
settings = { hidden_size = 8, epochs = 2, learning_rate = 0.02 }
augmentation.sizes = 20
errors_from = []
training.mine.train = "{0}/train.jsonl"
tests.mine.items = "test.jsonl"
"""


def configure(folder, generated, text=CONFIG):
    (folder / "test.jsonl").write_bytes((generated / "test.jsonl").read_bytes())
    (folder / "study.toml").write_text(text.replace("{0}", generated.as_posix()))
    return folder / "study.toml"


def figures(result):
    return result["accuracy"], result["comparisons"], result["failures"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, generated):
    folder = tmp_path_factory.mktemp("undisturbed")
    return agreement.run_study(configure(folder, generated), folder / "out", jobs=1)


def test_each_figure_is_the_mean_of_what_evaluate_gives_for_its_runs(undisturbed, generated):
    out = Path(undisturbed["report"]).parent
    for size in (0, 20):
        runs = [row for row in undisturbed["runs"] if (row["model"], row["size"]) == ("constituency", size)]
        scores = [agreement.evaluate(out / row["run"], generated / "test.jsonl") for row in runs]
        rows = {
            r["attractors"]: r for r in undisturbed["accuracy"] if (r["model"], r["size"]) == ("constituency", size)
        }
        assert [score["seed"] for score in scores] == [0, 1]
        for group, found in {"all": scores, "0": [score["by_attractors"]["0"] for score in scores]}.items():
            for key in ("items", "accuracy", "balanced_accuracy", "majority_baseline"):
                assert rows[group][key] == pytest.approx(np.mean([each[key] for each in found]), abs=1e-6)
    means = {
        row["model"]: row["accuracy"]
        for row in undisturbed["accuracy"]
        if (row["size"], row["attractors"]) == (0, "all")
    }
    first = undisturbed["comparisons"][0]
    assert first["lead"] == pytest.approx(means[first["model"]] - means[first["against"]], abs=2e-6)


def test_the_page_needs_no_other_file_and_the_markdown_finds_its_figures(undisturbed):
    out = Path(undisturbed["report"]).parent
    sources = re.findall(r'(?:src|href)="(.{5})', (out / "report.html").read_text("utf-8"))
    assert set(sources) == {"data:", "#part"}
    pictures = re.findall(r"!\[\]\((.+)\)", (out / "report.md").read_text("utf-8"))
    assert [(out / name).exists() for name in pictures] == [True] * sources.count("data:")
    with open(out / "tables/accuracy.csv") as stream:
        assert len(list(csv.DictReader(stream))) == len(json.loads((out / "results.json").read_text())["accuracy"])


def test_a_changed_test_reruns_only_scoring_and_a_failed_job_spares_the_rest(command, tmp_path, generated):
    config = configure(tmp_path, generated, CONFIG.replace("[0, 1]", "[0]"))
    study = "agreement", "study", config, "--out", "out", "--jobs", 1, "--json"
    assert command(*study).json["cells"] == {"ran": 13, "finished": 13}
    again = command(*study).json
    assert (again["cells"]["ran"], again["earlier_report"]) == (0, None)

    records = [json.loads(line) for line in Path("test.jsonl").read_text().splitlines()]
    Path("test.jsonl").write_text("".join(json.dumps({**each, "constituency": None}) + "\n" for each in records))
    outcome = command(*study)
    result = json.loads(outcome.out)
    assert (outcome.code, result["earlier_report"]) == (1, "out/earlier/1")
    assert "has no constituency parse" in outcome.err
    assert "has no constituency parse" in Path("out/report.html").read_text("utf-8")
    assert result["runs"][0] == again["runs"][0]
    assert {row["model"] for row in result["accuracy"]} == {"bag of words", "nearest noun", "bilstm"}
    assert len(list(Path("out/cells").glob("t*"))) == 4


def test_a_killed_study_keeps_its_jobs_and_ends_as_an_undisturbed_one(tmp_path, generated, undisturbed):
    config, out = configure(tmp_path, generated), tmp_path / "out"
    kill_when(
        lambda: list(out.glob("cells/train-*/cell.json")), "agreement", "study", config, "--out", out, "--jobs", 2
    )
    kept = len(list(out.glob("cells/*/cell.json")))
    result = agreement.run_study(config, out, jobs=1)
    assert 0 < kept == result["cells"]["finished"] - result["cells"]["ran"] < result["cells"]["finished"]
    assert figures(result) == figures(undisturbed)


def test_a_full_disk_loses_no_finished_job(tmp_path, generated, undisturbed, monkeypatch):
    config = configure(tmp_path, generated)
    with monkeypatch.context() as patch:
        patch.setattr(running, "compose", lambda *_: Report("", {"failures": [], "warnings": []}, []))
        for writes in (5, 8, 3, 11, 7, 20):
            with filling_disk(writes), pytest.raises(InputError, match="No space left"):
                agreement.run_study(config, tmp_path / "out", jobs=1)
    result = agreement.run_study(config, tmp_path / "out", jobs=1)
    assert result["cells"]["ran"] < result["cells"]["finished"] - 8
    assert figures(result) == figures(undisturbed)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, generated, undisturbed):
    from distributed import Client

    config, out, address = configure(tmp_path, generated), tmp_path / "out", str(tmp_path / "scheduler.json")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", address

    def start(kind, *more):
        command = [sys.executable, "-m", "dask", kind, *local, *more]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    def kill_the_first_to_train():
        wait_for(lambda: list(out.glob("cells/train-*/run")))
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        os.kill(pids[busy], signal.SIGKILL)

    with ExitStack() as stack:
        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(scheduler_file=address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        pids = client.run(os.getpid)
        threading.Thread(target=kill_the_first_to_train, daemon=True).start()
        result = agreement.run_study(config, out, scheduler=address)
        assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert figures(result) == figures(undisturbed)


@pytest.mark.exhaustive
def test_the_replication_config_runs_against_a_mirror_in_the_authors_format(command, generated, inputs, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    items = list(agreement.read_items(generated / "train.jsonl"))
    words = ["***mask***", "***unk***", *sorted({word for item in items for word in item.sentence.words})]
    ids = {word: number for number, word in enumerate(words)}
    sets = {
        "train": items[:8],
        "val": items[8:20],
        "no_attractors": [each for each in items[20:] if not each.attractors],
    }
    hard = ["one_attractor", "two_attractors", "three_attractors", "four_attractors", "any_attractors"]
    files = {f"final_{name}": [authors_entry(item, ids) for item in part] for name, part in sets.items()}
    for count, name in enumerate(hard, 1):
        files[f"final_{name}"] = [[*entry[:5], count] for entry in files["final_no_attractors"][25 * count :][:25]]
    files |= {"word2idx": ids, "embed_matrix": np.random.default_rng(0).normal(size=(len(ids), 100))}
    mirror = {f"lepori/{name}.pkl.gz": pickled(value) for name, value in files.items()}
    conllu = (inputs / "plain.conllu").read_text()
    mirror["ewt/15d613d.tar.gz"] = archive({f"en_ewt-ud-{split}.conllu": conllu for split in ("train", "dev", "test")})

    with serving(mirror) as (address, _):
        assert command("fetch", "lepori", "--to", "data", "--mirror", address, "--no-verify").code == 0
        config = ROOT / "artifacts/agreement/paper.toml"
        result = command(
            "agreement", "study", config, "--out", "out", "--data", "data", "--mirror", address, "--jobs", 1, "--json"
        ).json
    assert "lepori/final_train.pkl.gz is unverified: it differs from the published file" in result["warnings"]
    assert (len(result["runs"]), len(result["claims"])) == (24, 6)
    rows = {(row["model"], row["size"], row["test"], row["attractors"]): row for row in result["accuracy"]}
    assert [rows["bilstm", size, "Wikipedia", "3"]["published"] for size in (0, 500)] == [0.484, 0.801]
    assert rows["dependency", 500, "constructed", "all"]["published"] == 0.758
    assert rows["head", 0, "Wikipedia", "any"]["items"] == rows["nearest noun", 0, "Wikipedia", "any"]["items"] == 100
    assert len(list(Path("out/figures").glob("error-*.svg"))) == 12
    base, tuned = (agreement.load_run(Path("out", result["runs"][place]["run"])) for place in (0, -1))
    assert (base.settings.batch_size, base.settings.balance, base.settings.backoff) == (1, True, False)
    assert (tuned.record["training"]["sentences_seen"], tuned.settings.learning_rate) == (500, 0.001)


def test_new_extraction_rules_or_tenses_redo_only_the_jobs_that_they_change(tmp_path, inputs, generated, monkeypatch):
    def run(keys=""):
        source = f'{{ conllu = "{inputs.as_posix()}/plain.conllu", trees = "{inputs.as_posix()}/plain.mrg"{keys} }}'
        text = CONFIG.replace('"test.jsonl"', source).replace("augmentation.sizes = 20", "").replace("0, 1", "0")
        return agreement.run_study(configure(tmp_path, generated, text), tmp_path / "out", jobs=1)

    assert run()["failures"] == []
    assert run()["cells"]["ran"] == 0
    monkeypatch.setattr(plan, "RULES_VERSION", plan.RULES_VERSION + 1)
    assert run()["cells"]["ran"] == 1
    assert run(', tenses = ["present", "past"]')["cells"]["ran"] == 1
    assert run(', tenses = "Past, Pres"')["cells"]["ran"] == 0
    assert "gives no items" in run(', tenses = "past"')["failures"][0]
    with pytest.raises(InputError, match=r"study.toml:\d+: .*tenses.*pasts"):
        run(', tenses = "pasts"')
