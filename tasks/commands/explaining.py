"""Commands that look into an agreement model, or set another beside it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from treeprobe.tasks import agreement
from treeprobe.tasks.commands.agreement import ItemFiles, RunFolder, score_lines
from treeprobe.tasks.commands.lm import MODEL_HELP, Vocabulary
from treeprobe.tasks.commands.options import Backend, Beam, Device, Dtype, EncoderFile, Json, Overwrite, StartToken
from treeprobe.tasks.commands.terminal import note_bounds, progress_bar, show
from treeprobe.tasks.reporting.tables import percent


def explain(
    run: RunFolder,
    items: ItemFiles,
    out: Annotated[Path, Option(metavar="FILE.svg", help="The picture to write.")],
    item: Annotated[str, Option(metavar="N|ID", help="Which item: its number from 1, or its id.")] = "1",
    encoder: EncoderFile = None,
    device: Device = "cpu",
    backend: Backend = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw one item's tree, with each node coloured by how much it carries the subject's number."""
    from treeprobe.graphs.io.files import check_output

    check_output(out, overwrite)
    found = agreement.explain(agreement.load_run(run, device, backend, encoder), items, item)
    found.write_svg(out, overwrite)
    result = {"id": found.item.id, "label": found.item.label, "words": found.words, "parents": found.tree.parents}
    result |= {key: getattr(found, key) for key in ("carried", "plural_probability", "probe_items", "probe_accuracy")}
    probe = f"{percent(found.probe_accuracy)}% of held-out nodes right, having learned from {found.probe_items:,} items"
    show({**result, "out": str(out)}, as_json, f"wrote {out}", f"the probe gets {probe}")


def yardstick(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    items: ItemFiles,
    start_token: StartToken = None,
    dtype: Dtype = "float32",
    beam: Beam = 100,
    vocabulary: Vocabulary = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Give the accuracy of a language model with no training on the task. A causal one sees nothing after the verb."""
    with progress_bar() as update:
        result = agreement.evaluate_language_model(
            model, items, device=device, report=update, start_token=start_token, dtype=dtype, beam=beam,
            vocabulary=vocabulary,
        )  # fmt: skip
    note_bounds(result["conventions"])
    show(result, as_json, *score_lines(result))
