"""Which column holds what, in CoNLL-U and in its relatives."""

import re
from dataclasses import dataclass

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import StrPath

STANDARD = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")

DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
"""The comment with which CoNLL-U Plus names its columns."""

_CORENLP = ("ID", "FORM", "LEMMA", "XPOS", "NER", "HEAD", "DEPREL")
# Each annotation has a gold column and then a predicted one. Semantic roles follow, in any number of columns.
_CONLL_2009 = ("ID", "FORM", "LEMMA", "LEMMA", "XPOS", "XPOS", "FEATS", "FEATS", "HEAD", "HEAD", "DEPREL", "DEPREL")


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    open_ended: bool = False
    """Whether more columns may follow."""

    def fit(self, cells: list[str]) -> bool:
        return len(cells) == len(self.names) or (self.open_ended and len(cells) > len(self.names))

    def standard_row(self, cells: list[str]) -> list[str]:
        """A line's cells as CoNLL-U's ten. Of two columns with one name, the first that is filled counts."""
        filled = {name: cell for name, cell in reversed(list(zip(self.names, cells))) if cell != "_"}
        return [filled.get(name, "_") for name in STANDARD]


CONLLU = Columns(STANDARD)
_UNDECLARED = (Columns(STANDARD[:8]), Columns(_CORENLP), Columns(_CONLL_2009, open_ended=True))


def split_cells(line: str) -> list[str]:
    """Tab-separated cells, or space-separated ones where an editor has replaced every tab."""
    line = line.lstrip().rstrip(" \t")
    return line.split("\t") if "\t" in line else re.split(" +", line)


def _is_head(cell: str) -> bool:
    return cell == "_" or cell.isdecimal()


def declared_columns(names: str, path: StrPath, line: int) -> Columns:
    found = tuple(names.upper().split())
    if missing := [name for name in STANDARD[:2] if name not in found]:
        raise InputError(f"global.columns names no {missing[0]} column; add it", path, line)
    if repeated := [name for name in STANDARD if found.count(name) > 1]:
        raise InputError(f"global.columns names {repeated[0]} twice; rename one of them", path, line)
    return CONLLU if found == STANDARD else Columns(found)


def recognise_columns(line: str) -> Columns | None:
    """The columns of a file that does not declare them, from its first word line."""
    cells = split_cells(line)
    if len(cells) == len(STANDARD):
        return CONLLU
    for columns in _UNDECLARED if "\t" in line else ():
        heads = [cell for name, cell in zip(columns.names, cells) if name == "HEAD"]
        others = [cell for name, cell in zip(columns.names, cells) if name in ("FEATS", "DEPREL")]
        if columns.fit(cells) and all(map(_is_head, heads)) and not any(map(str.isdecimal, others)):
            return columns
    return None


def opens_conllu(line: str) -> bool:
    """Whether a line declares columns, or could be the first word line of a sentence."""
    if DECLARATION.match(line.strip()):
        return True
    cells, columns = split_cells(line), recognise_columns(line)
    if columns is None or not re.fullmatch(r"1|[01][-.][0-9]+", cells[0]):
        return False
    return _is_head(columns.standard_row(cells)[STANDARD.index("HEAD")])
