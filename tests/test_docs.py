"""The manual's examples run as they are printed."""

import json
import re
import runpy
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

from treeprobe.tasks import agreement
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.running.configs import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    notebook = {}
    for block in blocks(page, "python"):
        if "import_dgl" not in block or find_spec("dgl"):
            exec(block, notebook if page.name == "notebooks.md" else {})
    assert capsys.readouterr().err == ""
    if any("import_dgl" in block for block in blocks(page, "python")) and not find_spec("dgl"):
        pytest.skip("DGL is not installed, so only the examples without it ran")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["treebanks.md", "agreement.md", "encoders.md"])
def test_commands_succeed(name, command):
    Path("mine.py").write_text(blocks(ROOT / "docs/encoders.md", "python")[0])
    Path("tests").symlink_to(ROOT / "tests")
    for line in blocks(ROOT / "docs" / name, "sh")[0].splitlines():
        outcome = command(*shlex.split(line)[1:])
        assert outcome.code == 0, outcome.err


def test_the_example_study_is_sound(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[0])
    assert list(read_config(tmp_path / "study.toml", Study, tmp_path).models()) == ["bilstm", "wide"]


@pytest.mark.parametrize("backend", ["dgl", "torch"])
def test_the_example_cell_keeps_the_contract_and_agrees_across_back_ends(tmp_path, generated, backend):
    (tmp_path / "cell.py").write_text(blocks(ROOT / "docs/cells.md", "python")[0])
    encoder, items = f"{tmp_path}/cell.py:MaxTree", generated / "valid.jsonl"
    assert not any(agreement.check_encoder(encoder).values())
    run = agreement.train(items, tmp_path / "run", encoder=encoder, epochs=1)
    reopened = agreement.predict(agreement.load_run(run.folder, backend=backend, encoder=encoder), items)
    assert reopened.log_odds == pytest.approx(agreement.predict(run, items).log_odds, abs=1e-5)


def test_the_example_grammar_generates(command):
    Path("grammar").write_text(blocks(ROOT / "docs/agreement.md", "text")[0])
    assert (
        command("agreement", "generate", "--grammar", "grammar", "--count", 50, "--out", "a", "--json").json["items"]
        == 50
    )


def test_the_gpu_table_has_the_kept_results():
    page = (ROOT / "docs/gpu.md").read_text("utf-8")
    rows = [
        row
        for path in ROOT.glob("artifacts/benchmark/h100-*/results.json")
        for row in json.loads(path.read_text())["results"]
    ]
    shown = [row for row in rows if row["mode"] == "train" or row["contender"] == "resident"]
    assert len(shown) > 40
    for row in shown:
        line = re.search(rf"\| `{row['encoder']}` \| {row['hidden_size']} \| {row['batch_size']:,} \|.*", page)[0]
        assert f" {row['sentences_per_second']:,.0f} " in line.replace("*", "")


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("results", "agreement/tables"),
        ("encoder-results", "encoders/tables"),
        ("classification-results", "labels/tables"),
        ("rnng-results", "rnng/tables"),
        ("probing-results", "probing/comparison"),
    ],
)
def test_the_tables_of_results_are_those_that_the_kept_results_give(name, script):
    page = (ROOT / f"docs/{name}.md").read_text("utf-8")
    for table in runpy.run_path(str(ROOT / f"artifacts/{script}.py"))["TABLES"]:
        assert f"\n\n{table()}\n\n" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
