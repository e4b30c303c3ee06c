"""Word-by-word surprisal, as a table with a row a word and as a plot of one sentence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import pairwise
from pathlib import Path

from treeprobe.graphs.errors import InputError, printable, quote
from treeprobe.graphs.io.files import StrPath, check_output, plain_name, read_lines, write_text
from treeprobe.graphs.io.memory import Source, as_table, listed
from treeprobe.graphs.io.spreadsheets import column_name, read_table
from treeprobe.graphs.sentence import Sentence
from treeprobe.graphs.text.spelling import Texts
from treeprobe.models.language.regions import written
from treeprobe.models.language.scoring import LanguageModel, Reporter, TextTooLong, UnscorableText, to_bits
from treeprobe.tasks.reporting.results import Rows
from treeprobe.tasks.running.storage import csv_text

_LONGEST_PLOT = 200
"""In words."""


@dataclass(frozen=True, slots=True)
class WordSurprisal:
    sentence: int
    position: int
    """Both count from 1."""
    word: str
    surprisal: float | None
    """In bits, summed over the word's tokens. None if the model does not know the word."""
    tokens: int
    note: str
    """Why the word has no surprisal, or only a part of one."""


@dataclass(frozen=True)
class TextFile:
    path: StrPath
    sentences: Sequence[str]
    lines: Sequence[int]
    others: Sequence[Mapping[str, str]] = field(default=())
    """For a table, each sentence's other cells."""


def read_text(path: Source, column: str | None = None) -> TextFile:
    """The sentences of a file that has one a line, or those in one column of a CSV. Blank lines are passed over."""
    path = as_table(path, "sentences")
    if column is not None:
        name = column_name(column.strip())
        lines, rows = zip(*read_table(path, [name], others=True))
        return TextFile(path, [row.pop(name) for row in rows], lines, rows)
    if plain_name(path).suffix.lower() in (".csv", ".tsv"):
        raise InputError("is a table; name the column that holds the sentences with --column", path)
    if not (filled := {number: line for number, line in read_lines(path) if line.strip()}):
        raise InputError("has no words; check that it is the right file", path)
    return TextFile(path, list(filled.values()), list(filled))


def _sentence_rows(model: LanguageModel, number: int, words: list[str], bits: list[float]) -> Iterator[WordSurprisal]:
    (text,) = model.tokenise([written(words)])
    for place, (start, stop) in enumerate(pairwise((0, *text.ends))):
        unknown = model.unknown in text.tokens[start:stop]
        partial = model.start_token is None and start == 0 < stop
        note = "unknown word" if unknown else "first token not scored" if partial else ""
        yield WordSurprisal(number, place + 1, words[place], None if unknown else bits[place], stop - start, note)


def word_surprisals(
    model: LanguageModel,
    text: Texts | Iterable[Sentence] | TextFile,
    corrected: bool = False,
    window: bool = False,
    report: Reporter = lambda *_: None,
) -> Rows[WordSurprisal]:
    """Each word's surprisal in its sentence. Words are split at white space, so punctuation stays with its word.

    A sentence beyond the model's context is refused, or with ``window`` read in overlapping windows.
    """
    given = text.sentences if isinstance(text, TextFile) else listed(text)
    sentences = [list(each.words) if isinstance(each, Sentence) else each.split() for each in given]
    try:
        scores = model.score_regions(sentences, corrected, report, window=window)
    except UnscorableText as error:
        place = (text.path, text.lines[error.index]) if isinstance(text, TextFile) else (None, None)
        advice = ", or pass --window" if isinstance(error, TextTooLong) else ""
        raise InputError(f"{error}{advice}", *place) from None
    scored = enumerate(zip(sentences, map(to_bits, scores)), 1)
    return Rows(row for number, (words, bits) in scored for row in _sentence_rows(model, number, words, bits.tolist()))


def write_surprisals(
    words: Sequence[WordSurprisal],
    path: StrPath,
    text: TextFile | None = None,
    constants: Mapping[str, object] = {},
    overwrite: bool = False,
) -> None:
    """Write a CSV. Each row also has the other cells of its sentence's row in ``text``, and the ``constants``."""
    own, others = [each.name for each in fields(WordSurprisal)], text.others if text else ()
    carried = [f"item_{name}" if name in (*own, *constants) else name for name in (others[0] if others else ())]

    def cells(word: WordSurprisal) -> list[object]:
        rounded = asdict(word) | {"surprisal": word.surprisal and round(word.surprisal, 6)}
        return [*rounded.values(), *(others[word.sentence - 1].values() if others else ()), *constants.values()]

    write_text(path, csv_text([*own, *carried, *constants], map(cells, words)), overwrite)


def check_plot(path: StrPath, sentence: int, length: int, overwrite: bool = False) -> None:
    """Refuse a plot that could not be made of a sentence with so many words."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"a plot is .png, .svg or .pdf, not {quote(Path(path).suffix)}; rename it", path)
    if not length:
        raise InputError(f"there is no sentence {sentence} to plot; choose another, counting from 1")
    if length > _LONGEST_PLOT:
        raise InputError(f"sentence {sentence} has {length:,} words, and a plot holds {_LONGEST_PLOT}; choose another")
    check_output(path, overwrite)


def plot_surprisals(
    words: Sequence[WordSurprisal], path: StrPath, sentence: int = 1, title: str = "", overwrite: bool = False
) -> None:
    """Draw one sentence, with a bar for each word, as .png, .svg or .pdf."""
    from treeprobe.tasks.reporting.figures import new_figure, series_styles, wrapped, write_figure

    shown = [word for word in words if word.sentence == sentence]
    check_plot(path, sentence, len(shown), overwrite)
    with new_figure(max(4.5, 1.2 + 0.42 * len(shown)), 3.6) as figure:
        axes, colour = figure.subplots(), series_styles([""])[""]["color"]
        bars = axes.bar(range(len(shown)), [word.surprisal or 0 for word in shown], color=colour)
        axes.bar_label(bars, ["" if word.note else f"{word.surprisal:.1f}" for word in shown], padding=2, fontsize=8)
        for place, word in enumerate(shown):
            if word.note:
                axes.text(
                    place, 0.04, word.note, transform=axes.get_xaxis_transform(), rotation=90, ha="center", size=8
                )
        labels = [printable(word.word if len(word.word) <= 24 else f"{word.word[:23]}…") for word in shown]
        axes.set_xticks(range(len(shown)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set(ylabel="Surprisal (bits)", title=wrapped(title[-80:], 40), xlim=(-0.7, len(shown) - 0.3))
        axes.margins(y=0.1)
        axes.grid(False, axis="x")
        write_figure(figure, path, overwrite)
