"""The checkpoint of Gulordava et al. (2018), and others that their training code wrote."""

from pathlib import Path

import torch

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.torch_files import read_torch_file
from treeprobe.models.language.vocabulary import Lexicon, read_lexicon


def load_gulordava(checkpoint: StrPath, vocabulary: StrPath | None) -> tuple[WordLSTM, Lexicon]:
    """Open a checkpoint. Its words are in ``vocabulary``, or else in the vocab.txt beside it."""
    weights = read_torch_file(checkpoint)
    try:
        (words, width), hidden_size = weights["encoder.weight"].shape, weights["rnn.weight_hh_l0"].shape[1]
        with torch.device("meta"):
            model = WordLSTM(words, width, hidden_size, sum(name.startswith("rnn.weight_hh_l") for name in weights))
        model.load_state_dict(weights, assign=True)
    except (LookupError, RuntimeError, ValueError):
        cause = "does not hold an LSTM with Gulordava's encoder, rnn and decoder"
        raise InputError(f"{cause}; check that it is the right file", checkpoint) from None
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise InputError("holds a weight that is not a finite number; get it again", checkpoint)
    beside = Path(checkpoint).with_name("vocab.txt")
    if vocabulary is None and not beside.is_file():
        raise InputError("has no vocab.txt beside it; put its words there, or pass --vocabulary", checkpoint)
    if len(lexicon := read_lexicon(vocabulary or beside)) != words:
        cause = f"has {len(lexicon):,} words, but {Path(checkpoint).name} has {words:,}"
        raise InputError(f"{cause}; use the vocabulary that it was trained with", vocabulary or beside)
    return model, lexicon
