"""Commands for looking at a treebank."""

from pathlib import Path
from typing import Annotated

from typer import Option

from treeprobe.tasks.commands.options import Conllu, Json, Overwrite, Trees
from treeprobe.tasks.commands.terminal import show
from treeprobe.tasks.tables import table


def inspect(conllu: Conllu = None, trees: Trees = None, as_json: Json = False) -> None:
    """Check a treebank, and count what it holds."""
    from treeprobe.graphs.treebank import describe_treebank

    found = describe_treebank(conllu, trees)
    lengths = sorted(found["lengths"])
    rows = [(name, f"{found[name]:,}") for name in ("documents", "sentences", "words")]
    rows += [("median length", f"{lengths[len(lengths) // 2]:,}"), ("longest sentence", f"{lengths[-1]:,}")]
    show(found, as_json, *table(("", ""), rows)[2:], f"graphs: {', '.join(found['graphs'])}")


def draw(
    conllu: Conllu = None,
    trees: Trees = None,
    sentence: Annotated[int, Option(min=1, metavar="N", help="Which sentence, counting from 1.")] = 1,
    graph: Annotated[
        str | None, Option(metavar="KIND", help="constituency, dependency or head. [default: the first there is]")
    ] = None,
    branching: Annotated[str, Option(metavar="SIDE", help="Binarise to the right or left.")] = "right",
    out: Annotated[Path | None, Option(metavar="FILE.svg", help="Write a picture instead of an outline.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draw the graph that an encoder would run over."""
    from treeprobe.graphs.drawing import draw_text, write_svg
    from treeprobe.graphs.treebank import find_tree

    kind = graph or ("constituency" if trees else "dependency")
    words, tree = find_tree(conllu, trees, sentence, kind, branching)
    if out is not None:
        write_svg(tree, words, out, overwrite)
    result = {"graph": kind, "forms": words, **vars(tree), "out": out and str(out)}
    show(result, as_json, *([f"wrote {out}"] if out else draw_text(tree, words).split("\n")))
