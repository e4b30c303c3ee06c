from pathlib import Path

import pytest

from treeprobe.graphs import InputError
from treeprobe.tasks.agreement.study.config import Study
from treeprobe.tasks.fetching import CATALOGUE
from treeprobe.tasks.running.configs import read_config

CONFIG = """encoders = ["bilstm", { name = "wide", encoder = "head", hidden_size = 200 }]
seeds = [0, 1]
[settings]
batch_size = 8
[training.mine]
train = "a.jsonl"
[tests.first]
items = "data:b.jsonl"
[tests.second]
items = { grammar = "test", count = 40 }
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "a.jsonl").touch()
        (tmp_path / "data/b.jsonl").touch()
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path / "study.toml", Study, tmp_path / "data")

    return read


def test_paths_start_from_the_config_or_the_data_and_a_model_overrides_the_settings(read, tmp_path):
    study = read(CONFIG)
    assert study.training["mine"].train[0].items == tmp_path / "a.jsonl"
    assert study.tests["first"].items[0].items == tmp_path / "data/b.jsonl"
    settings = {name: study.candidates(model)[0].settings for name, model in study.models().items()}
    sizes = {name: (each.encoder, each.hidden_size, each.batch_size) for name, each in settings.items()}
    assert sizes == {"bilstm": ("bilstm", 100, 8), "wide": ("head", 200, 8)}


def test_an_included_file_names_encoders_and_yardsticks_from_its_own_folder(read, tmp_path):
    folder = tmp_path / "shared"
    (folder / "bert").mkdir(parents=True)
    (folder / "mine.py").write_text(
        "from treeprobe.models.encoders import find_encoder\n"
        "class Mine(find_encoder('bilstm')):\n    defaults = {'pool': 'max'}\n"
    )
    (folder / "models.toml").write_text(
        'encoders = [{ encoder = "mine.py:Mine", encoder_options.pool = "mean" }]\nyardsticks = ["./bert", "a/b"]'
    )
    study = read('include = "shared/models.toml"\n' + CONFIG.partition("\n")[2])
    settings = study.candidates(study.models()["Mine"])[0].settings
    assert (settings.encoder, settings.encoder_options) == (f"{folder / 'mine.py'}:Mine", {"pool": "mean"})
    assert study.yardsticks == [folder / "bert", "a/b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_config_reads_the_same_however_it_was_saved(read, encoding):
    typed = CONFIG.replace("batch_size", "Batch-Size").replace("[tests", "\n\t[Tests").replace("\n", " \r\n")
    assert read(typed, encoding) == read(CONFIG)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seed", r":2: seed: unknown key 'seed' \(did you mean 'seeds'\?\)"),
        ("batch_size", "bach_size", r":4: settings.bach_size: unknown key .*did you mean 'batch_size'"),
        ("count", "cuont", r":10: tests.second.items\[1\].cuont: .*did you mean 'count'"),
        ("batch_size = 8", 'batch_size = "8"', ":4: settings.batch_size: must be a whole number, not '8'"),
        ("batch_size = 8", "batch_size = 0", ":3: settings: batch size must be at least 1"),
        ('"bilstm"', '"bilsm"', r":1: encoders\[1\]: unknown encoder 'bilsm' \(did you mean 'bilstm'"),
        ('"wide"', '"bilstm"', r":1: encoders\[2\]: the name 'bilstm' is taken"),
        ("= 8", "= [8, 16]", ":5: training.mine: has no valid items, on which to choose batch_size for bilstm"),
        ("= 8", '= [8, "16"]', ":4: settings.batch_size: must be a whole number, not '16'"),
        ("= 8", "= [8, 0]", ":3: settings: batch size must be at least 1"),
        ("= 8", "= [8, 8]", r":4: settings.batch_size\[2\]: repeats an earlier entry"),
        ("= 8", "= []", ":4: settings.batch_size: is empty"),
        ("= 8", f"= {[*range(1, 21)]}\nepochs = {[*range(1, 21)]}", ":3: settings: the lists make 400 combinations"),
        (
            "seeds = [0, 1]",
            "augmentation = { sizes = 9, settings.epochs = [1, 2] }",
            ":2: .*epochs: fine-tuning has",
        ),
        ("seeds = [0, 1]", 'choose_by = "los"', ":2: choose_by: unknown measure .*did you mean 'loss'"),
        ("seeds = [0, 1]", 'report_each = "epochs"', ":2: report_each: no model lists values of 'epochs'"),
        ("[0, 1]", "3", ":2: seeds: must list the seeds"),
        ('"test", count', '"tset", count', ":10: .*did you mean 'test'"),
        (
            '["bilstm", {',
            '[\n{ encoder = "head", epochs = 1 }, # a, [\n"bilstm",\n{ epochs = "1",',
            r":4: encoders\[3\].epochs",
        ),
        ("[0, 1]", "[0, 0]", r":2: seeds\[2\]: repeats an earlier entry"),
        ('train = "a.jsonl"', "", ":5: training.mine: train is missing"),
        (", count = 40", "", ":10: .*grammar: also needs count"),
        ("count = 40", "count = 40, to_ud = true", ":10: .*to_ud: does not go with grammar"),
        ('"a.jsonl"', "\u201ca.jsonl\u201d", ":6: is not valid TOML .*use straight quotes"),
        ('"a.jsonl"', '"C:\\Users\\a.jsonl"', ":6: is not valid TOML .*write / for"),
        ("encoders", "My study\nencoders", ":1: is not valid TOML .*a title with #"),
        ("a.jsonl", "c.jsonl", ":6: there is no file or folder .*c.jsonl"),
        ("seeds = [0, 1]", 'errors_from = ["frist"]', ":2: errors_from: unknown test .*did you mean 'first'"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CONFIG.replace(old, new))


SHIPPED = [
    path
    for folder in ("agreement", "encoders")
    for path in sorted((Path(__file__).parents[4] / "artifacts" / folder).glob("*.toml"))
]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_config_is_sound_and_names_only_what_can_be_fetched_or_its_recipe_makes(path, tmp_path):
    def obtain(wanted):
        wanted.parent.mkdir(parents=True, exist_ok=True)
        wanted.touch()

    seeds = {"search": 1, "small-search": 1, "endings": 5, "contextual": 5}.get(path.stem, 3)
    assert len(read_config(path, Study, tmp_path, obtain).seeds) == seeds
    made = {"made"} if path.parent.name == "encoders" else set()
    assert {folder.name for folder in tmp_path.iterdir()} <= set(CATALOGUE) | made
