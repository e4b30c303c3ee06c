"""Commands that look into an agreement model, or set another beside it."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from treeprobe.tasks import agreement
from treeprobe.tasks.commands.agreement import ItemFiles, RunFolder, score_lines
from treeprobe.tasks.commands.help import INPUT, OUTPUT, option
from treeprobe.tasks.commands.lm import MODEL_KINDS, Vocabulary
from treeprobe.tasks.commands.options import Backend, Beam, Device, Dtype, EncoderFile, Json, Overwrite, StartToken
from treeprobe.tasks.commands.terminal import note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import percent


def explain(
    run: RunFolder,
    items: ItemFiles,
    out: Annotated[Path, option(OUTPUT, "FILE.svg", "Write the picture to this SVG file.")],
    item: Annotated[str, option(INPUT, "N|ID", "Draw the item at this position (from 1), or with this id.")] = "1",
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw where in one item's tree a trained model holds the subject's number.

    A linear probe learns, from the other items, to read the number from a node's state. A node is green where the probe
    reads the true number, and orange where it reads the other. This shows where the number can be read, not that the
    model uses it there.

    Examples:
        treeprobe agreement explain run test.jsonl --item 5 --out five.svg
    """
    from treeprobe.graphs.io.files import check_output

    check_output(out, overwrite)
    found = agreement.explain(agreement.load_run(run, device, backend, encoder), items, item)
    found.write_svg(out, overwrite)
    result = {"id": found.item.id, "label": found.item.label, "words": found.words, "parents": found.tree.parents}
    result |= {key: getattr(found, key) for key in ("carried", "plural_probability", "probe_items", "probe_accuracy")}
    probe = f"{percent(found.probe_accuracy)}% of held-out nodes right, having learned from {found.probe_items:,} items"
    show({**result, "out": str(out)}, as_json, f"wrote {out}", f"the probe gets {probe}")


def yardstick(
    model: Annotated[str, Argument(help=f"Test this language model: {MODEL_KINDS}.")],
    items: ItemFiles,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Measure a language model's accuracy on English items, without training it.

    The model chooses between the singular and plural forms of some forty common verbs. A masked model, such as RoBERTa,
    sees the rest of the sentence. Any other model sees only the words before the verb.

    Examples:
        treeprobe agreement yardstick distilbert/distilgpt2 test.jsonl
    """
    with progress_bar() as update:
        result = agreement.evaluate_language_model(
            model, items, device=device, report=update, start_token=start_token, dtype=dtype, beam=beam,
            vocabulary=vocabulary,
        )  # fmt: skip
    note_bounds(result["conventions"])
    show(result, as_json, *score_lines(result))
