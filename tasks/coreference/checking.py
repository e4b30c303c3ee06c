"""Finding what would spoil a probe in someone's items and names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from treeprobe.graphs.errors import quote
from treeprobe.graphs.io.files import StrPath
from treeprobe.graphs.io.memory import Source
from treeprobe.graphs.text.splitting import tokenise
from treeprobe.tasks.coreference import materials
from treeprobe.tasks.coreference.materials import GENDERS, PRONOUNS, Context, Finding
from treeprobe.tasks.reporting.results import Rows

if TYPE_CHECKING:
    from treeprobe.models.language.scoring import LanguageModel

_DOUBTS = {
    "unisex": ("unisex name", "is given to both genders"),
    "place": ("ambiguous name", "is also a place"),
    "word": ("ambiguous name", "is also an ordinary word"),
}


def _context_findings(file: StrPath, models: "Mapping[str, LanguageModel]") -> Iterator[Finding]:
    contexts, path = materials.read_contexts(file), str(file)
    yield from materials.design_errors(contexts, path)
    seen: dict[tuple[str, str], Context] = {}
    for row in contexts:
        genders = {PRONOUNS.get(word.lower()) for word in tokenise(row.text)} - {None}
        if genders != {row.gender}:
            cause = "a pronoun of the other gender" if genders else f"none of {', '.join(PRONOUNS)}"
            yield Finding("pronoun", f"the context has {cause}; check it and its pronoun_gender", path, row.line)
        if (twin := seen.setdefault((row.construction, row.text), row)) is not row:
            yield Finding("repeated context", f"line {twin.line} has the same context; change one", path, row.line)
        for name, model in models.items():
            if unknown := model.unknown_words(row.text):
                message = f"{name} reads {', '.join(map(quote, unknown))} as <unk>; use commoner words"
                yield Finding("unknown word", message, path, row.line)


def _name_findings(file: StrPath, models: "Mapping[str, LanguageModel]") -> Iterator[Finding]:
    rows, usual, path = materials.read_name_rows(file), materials.read_names(), str(file)
    yield from materials.name_errors(rows, path)
    for gender in GENDERS:
        if not any(row["gender"] == gender for _, row in rows):
            yield Finding("missing cell", f"has no name of gender {gender}; add some", path, error=True)
    for line, row in rows:
        name = row["name"]
        for doubt in dict.fromkeys(materials.doubtful_names().get(name, []) + ["unisex"] * materials.is_shared(row)):
            yield Finding(_DOUBTS[doubt][0], f"{quote(name)} {_DOUBTS[doubt][1]}; choose another name", path, line)
        if usual.get(name, row["gender"]) != row["gender"]:
            yield Finding("gender", f"{quote(name)} is usually {usual[name]}; check its gender", path, line)
        if name.islower() or (name.isupper() and len(name) > 2):
            yield Finding("letter case", f"{quote(name)} is scored as written; capitalise it as text does", path, line)
        for title, model in models.items():
            if not model.pieces(name):
                yield Finding("unknown name", f"{title} does not know {quote(name)}, so it is left out", path, line)


def check_materials(
    items: Source | None = None, names: Source | None = None, models: "Mapping[str, LanguageModel] | None" = None
) -> Rows[Finding]:
    """All that is wrong or doubtful in these materials, or the shipped ones, with the words that ``models`` lack."""
    items, names = materials.items_file(items) or materials.ITEMS, materials.names_file(names) or materials.NAMES
    findings = [*_context_findings(items, models or {}), *_name_findings(names, models or {})]
    return Rows(sorted(findings, key=lambda finding: (finding.path != str(items), finding.line or 0)))


def require_sound(items: StrPath | None, names: StrPath | None) -> list[str]:
    """Refuse materials that have an error, and return the warnings about any others."""
    findings = check_materials(items, names)
    if error := next((finding for finding in findings if finding.error), None):
        raise error.as_error()
    return [f"{Path(finding.path).name}:{finding.line}: {finding.message}" for finding in findings]
