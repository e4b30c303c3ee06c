"""A trained language model and its record, in a folder that needs no other file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.models.devices import find_device
from treeprobe.models.language.vocabulary import Lexicon
from treeprobe.tasks.language.corpus import TRAIN, VALID
from treeprobe.tasks.language.settings import Network, Settings
from treeprobe.tasks.running.runs import CHECKPOINT, RECORD, WEIGHTS, Record, RunStore
from treeprobe.tasks.running.storage import read_json, write_json, write_tensors

WORDS = "words.json"
NEW_WORDS = "tokens.json"
"""The words of the token files, which become ``WORDS`` once training has finished."""
TREE_NOTES = "tokens.trees.json"
"""For a corpus of trees, its labels and skipped sentences, which go into the record once training has finished."""
PACKED = (NEW_WORDS, TRAIN, VALID)
SCRATCH = (*PACKED, TREE_NOTES, CHECKPOINT)
FILES = (RECORD, WORDS, WEIGHTS, *SCRATCH)
_TRAINING = ("words", "parameters", "tokens_seen", "seconds", "train_tokens", "valid_tokens", "perplexity", "history")


@dataclass(frozen=True)
class Run:
    """A trained language model, with its folder, its vocabulary, its settings and the record of its training."""

    folder: Path
    model: Network
    lexicon: Lexicon
    settings: Settings
    record: Record

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, {len(self.lexicon.words):,} words, hidden_size={self.settings.hidden_size})"


def run_store(folder: StrPath) -> RunStore:
    return RunStore(Path(folder), "treeprobe language model", "lm train", Settings, _TRAINING)


def read_words(path: Path, labels: Sequence[str] = ()) -> Lexicon:
    words = read_json(path)
    try:
        return Lexicon(words, labels)
    except (LookupError, TypeError):
        raise InputError("is not a model's list of words; restore it from a copy", path) from None


def save_run(store: RunStore, model: Network, record: Record) -> None:
    folder = store.folder
    store.remove([RECORD])
    write_json(folder / WORDS, read_json(folder / NEW_WORDS), overwrite=True, indent=0)
    write_tensors(folder / WEIGHTS, model.state_dict(), overwrite=True)
    store.write_record(record, (WORDS, WEIGHTS))


def load_run(folder: StrPath, device: str = "cpu") -> Run:
    """Open a run for scoring or further training. Nothing in it is executed."""
    target, store = find_device(device), run_store(folder)
    record, lexicon = store.read_record(), read_words(store.folder / WORDS)
    with store.loading(record, WEIGHTS) as weights:
        settings = Settings(**record["recipe"]["settings"])
        if settings.architecture == "rnng":
            lexicon.labels = [str(label) for label in record["training"]["labels"]]
        model = settings.new_model(len(lexicon), lexicon.end, lexicon.labels)
        model.load_state_dict(weights)
    return Run(store.folder, model.to(target).eval(), lexicon, settings, record)
