"""Opening a Hugging Face model, from safetensors and without any code of its own."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from treeprobe.graphs.errors import InputError, is_out_of_memory, quote

_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")
_BATCH_PIECES = 2048


@dataclass(frozen=True)
class Pretrained:
    name: str
    kind: str
    """causal, masked, or bare for a model without an output layer."""
    model: Any
    tokenizer: Any
    revision: str | None
    """The commit on the Hub that the weights come from. A folder has none."""


def longest_input(opened: Pretrained) -> int:
    """How many pieces the model can read at once. Two are kept back, since RoBERTa counts its positions from two."""
    positions = getattr(opened.model.config, "max_position_embeddings", 512)
    return int(min(opened.tokenizer.model_max_length, (positions if positions > 0 else 512) - 2))


def equal_lengths(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The places of sequences, in batches that need no padding."""
    groups = defaultdict(list)
    for place, length in enumerate(lengths):
        groups[length].append(place)
    for length, places in groups.items():
        size = max(1, _BATCH_PIECES // length)
        yield from (places[start : start + size] for start in range(0, len(places), size))


def split_revision(name: str) -> tuple[str, str | None]:
    """The two parts of NAME@REVISION. A path that exists is taken as it stands."""
    repository, _, revision = name.partition("@")
    return (repository, revision) if revision and not os.path.exists(name) else (name, None)


@contextmanager
def _quietly(logging: Any) -> Iterator[None]:
    """Its warnings are checked for below, and its bars belong on a terminal."""
    level, hides_bars = logging.get_verbosity(), logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    logging.set_verbosity_error()
    if hides_bars:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if hides_bars:
            logging.enable_progress_bar()


def cached_commit(name: str, revision: str | None) -> str | None:
    """The commit whose weights Hugging Face's cache holds for this revision, if it holds any."""
    import huggingface_hub as hub

    paths = (hub.try_to_load_from_cache(name, file, revision=revision) for file in _WEIGHT_FILES)
    try:
        return next((os.path.basename(os.path.dirname(path)) for path in paths if isinstance(path, str)), None)
    except hub.errors.HFValidationError:  # no name on the Hub looks like this one
        return None


def _require_safetensors(name: str, revision: str | None) -> None:
    """Given a Hub model without them, transformers would ask an outside service to convert it."""
    import huggingface_hub as hub

    if os.path.isdir(name) or cached_commit(name, revision):
        return
    if not any(hub.file_exists(name, file, revision=revision) for file in _WEIGHT_FILES):
        cause = "has no safetensors weights, and other formats can run code"
        raise InputError(f"{cause}; choose another model, or save this one as safetensors and name that folder", name)


def _find_kind(transformers: Any, tokenizer: Any, name: str, options: dict[str, Any]) -> str:
    if tokenizer.mask_token_id is None:
        return "causal"
    config = transformers.AutoConfig.from_pretrained(name, **options)
    decodes = any(getattr(config, flag, False) for flag in ("is_decoder", "is_encoder_decoder", "causal"))
    return "masked" if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not decodes else "causal"


def open_pretrained(
    name: str, device: torch.device, dtype: torch.dtype = torch.float32, kind: str | None = None
) -> Pretrained:
    """A model and its tokenizer, from a folder or by NAME or NAME@REVISION on the Hub. ``kind`` insists on one."""
    try:
        import transformers
    except ImportError:
        cause = "a Hugging Face model needs transformers"
        cause = cause if kind == "bare" else f"is no run or checkpoint, and {cause}"
        raise InputError(f'{cause}; check the path, or run `pip install ".[lm]"` in the checkout', name) from None
    source, revision = split_revision(name)
    if revision and os.path.exists(source):
        raise InputError("is on this machine, and only a model on the Hub has revisions; leave out the @", source)
    options: dict[str, Any] = {"trust_remote_code": False, "revision": revision}
    try:
        with _quietly(transformers.logging):
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
            _require_safetensors(source, revision)
            kind = kind or _find_kind(transformers, tokenizer, source, options)
            opener = "AutoModel" if kind == "bare" else f"AutoModelFor{kind.title()}LM"
            model, loading = getattr(transformers, opener).from_pretrained(
                source, use_safetensors=True, output_loading_info=True, dtype=dtype, **options
            )
    except Exception as error:  # transformers, tokenizers, safetensors and the Hub's client share no base class
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        wanted = kind if kind in ("causal", "masked") else "language"
        cause = f"cannot be opened as a {wanted} model with safetensors weights ({quote(str(error), 160)})"
        advice = "the name, the revision and the network" if revision else "the path, or the name and the network"
        raise InputError(f"{cause}; check {advice}", name) from None
    if missing := sorted(key for key in loading["missing_keys"] if not key.startswith("pooler.")):  # never read
        whole = "model" if kind == "bare" else f"{kind} language model"
        raise InputError(f"has no weights for {missing[0]}; choose a whole {whole}", name)
    if broken := next((key for key, weight in model.named_parameters() if not weight.isfinite().all()), None):
        raise InputError(f"holds a weight that is not a finite number, in {broken}; get it again", name)
    if len(tokenizer) > model.get_input_embeddings().num_embeddings or not tokenizer.tokenize("a"):
        raise InputError("has no tokenizer that fits it; save the model's own tokenizer beside it", name)
    commit = None if os.path.isdir(source) else cached_commit(source, revision) or revision
    return Pretrained(name, kind, model.to(device).eval(), tokenizer, commit)
