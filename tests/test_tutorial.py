"""The commands of the tutorial and the README run as they are printed, and print what is shown."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from command_lines import parse
from language_models import distilgpt2

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
OPENING, *PARTS = re.split(r"\n## \d\. ", (ROOT / "docs/tutorial.md").read_text("utf-8"))
TREEBANK, CELL, LABELS, QUESTION, SPEED = PARTS

NOT_RUN = {
    "make demo": "It installs packages. test_cli.py runs `treeprobe demo`, which is all that it does besides.",
    "make test": "It runs these tests.",
    "make quick": "It runs some of these tests.",
    "make docs": "It installs packages. test_site.py runs its build.",
    "source .venv/bin/activate": "It changes the reader's shell.",
    'pip install -c constraints.txt -e ".[vectors,lm]"': "It downloads packages. `make test` installs these and more.",
    "cp -r artifacts/example tutorial": "It would write into the repository. `follow` makes the copy elsewhere.",
    "cd tutorial": "It changes the reader's shell.",
    "treeprobe fetch gum --to data": "It needs GitHub. The tests of fetching use a local server.",
    "treeprobe agreement study artifacts/agreement/craft-gum.toml --out study": (
        "It takes over ten minutes. The tutorial runs the command on a smaller config."
    ),
    "treeprobe coreference probe --model distilbert/distilgpt2 --out probe": (
        "It takes about a minute of CPU. coreference/test_probing.py runs the command on fewer items and names."
    ),
}
DECIMAL = r"\d+\.\d+"


def command_lines(text):
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "").splitlines()
    return [line.partition(" #")[0].strip() for line in lines]


def assert_shown(shown, printed, tolerance):
    """`…` stands for any text. Words and counts must be the same, and decimals close, in columns of any width."""
    shown, printed = (re.sub("-+", "-", " ".join(text.split())) for text in (shown, printed))
    pieces = [f"({DECIMAL})".join(map(re.escape, re.split(DECIMAL, piece.strip()))) for piece in shown.split("…")]
    found = re.fullmatch(".*?".join(pieces), printed)
    assert found, printed
    expected = [float(number) for number in re.findall(DECIMAL, shown)]
    assert [float(number) for number in found.groups()] == pytest.approx(expected, abs=tolerance), printed


@pytest.fixture
def follow(command):
    """Does what a part of the tutorial says, in a copy of the example files, and gives its last output."""
    shutil.copytree(ROOT / "artifacts/example", ".", dirs_exist_ok=True)

    def run(part, tolerance):
        printed = ""
        for block in re.finditer(r"(?:`(\S+)`(?: begins)?:\n\n)?```(\w+)\n(.*?)```", part, re.DOTALL):
            file, language, text = block.groups()
            if language == "sh":
                outcomes = [command(*shlex.split(line)[1:]) for line in command_lines(block[0]) if line not in NOT_RUN]
                assert [outcome.err for outcome in outcomes if outcome.code] == []
                printed = "".join(outcome.out for outcome in outcomes)
            elif language == "text":
                assert_shown(text, printed, tolerance)
            elif language == "csv":
                assert Path(file).read_text("utf-8").startswith(text)
            else:
                Path(file).write_text(text, "utf-8")
        return printed

    return run


def test_the_commands_that_are_not_run_are_listed_and_would_be_accepted():
    assert (
        set(command_lines(README + OPENING)) <= set(NOT_RUN) <= set(command_lines("".join([README, OPENING, *PARTS])))
    )
    for line in NOT_RUN:
        if line.startswith("treeprobe"):
            assert line.startswith(parse(line))
        elif line.startswith("make"):
            assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize("printed", ["wrote 3 items, 71.0% right", "wrote 2 items, 60.0% right", "wrote 2 items"])
def test_other_output_would_be_noticed(printed):
    assert_shown("wrote 2 … 70.0% right", "wrote 2 items, 71.0% right", tolerance=2)
    with pytest.raises(AssertionError):
        assert_shown("wrote 2 … 70.0% right", printed, tolerance=2)


@pytest.mark.parametrize("graph", ["constituency", "dependency"])
def test_the_readme_shows_the_graphs_that_are_drawn(command, graph):
    example = ROOT / "artifacts/example"
    files = "--conllu", example / "goats.conllu", "--trees", example / "goats.ptb"
    assert command("draw", *files, "--sentence", 1, "--graph", graph, "--out", "drawn.svg").code == 0
    assert Path("drawn.svg").read_text("utf-8") == (example / f"{graph}.svg").read_text("utf-8")


def test_from_a_treebank_to_a_report(follow, data):
    Path("data").symlink_to(data.resolve())
    follow(TREEBANK, tolerance=5)
    sections = re.findall(r"^\| (.+?) \|", TREEBANK, re.MULTILINE)[1:]
    assert set(sections) <= set(re.findall(r"^## (.+)", Path("study/report.md").read_text("utf-8"), re.MULTILINE))
    assert len(sections) == 4


@pytest.mark.slow
@pytest.mark.parametrize("part", [CELL, LABELS], ids=["cell", "labels"])
def test_training_with_a_cell_or_labels_of_ones_own(follow, part):
    assert follow(part, tolerance=5)


@pytest.mark.slow
def test_a_question_to_a_language_model(follow):
    distilgpt2()
    follow(QUESTION, tolerance=0.01)
    assert Path("attraction/report.html").exists()


@pytest.mark.slow
@pytest.mark.dgl
def test_measuring_speed(follow):
    assert {"fused", "prop_nodes_topo", "sentences/s", "behind"} <= set(follow(SPEED, tolerance=0).split())
