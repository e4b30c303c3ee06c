"""Finding stanza's model files. Only released models that are missing are ever downloaded."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from treeprobe.graphs.errors import InputError, quote, unknown_name
from treeprobe.graphs.io.files import StrPath, digest, read_lines

_NEEDED = ("tokenize", "pos", "lemma", "depparse")
_OPTIONAL = ("mwt", "constituency")
_INDEX = "resources.json"


@dataclass(frozen=True)
class Models:
    """One language's default package in a stanza model folder."""

    folder: Path
    language: str
    packages: tuple[tuple[str, str], ...]
    """Each processor, and the name of its model."""
    files: tuple[Path, ...]

    @property
    def has_trees(self) -> bool:
        return "constituency" in dict(self.packages)

    def digests(self) -> dict[str, str]:
        """Each file's SHA-256, by its place in the folder."""
        return {f"{file.parent.name}/{file.name}": digest(file) for file in self.files}


@contextmanager
def quiet_stanza() -> Iterator[None]:
    """stanza logs what it also raises, and what is reported here in other words."""
    logger = logging.getLogger("stanza")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(before)


def _listed(folder: Path, language: str) -> Models:
    """The models that a folder's index names, whether or not their files are there."""
    index = folder / _INDEX
    if not index.is_file():
        cause = f"has no {_INDEX}" if folder.is_dir() else "is not a folder"
        raise InputError(f"{cause}; name a stanza model folder, which holds {_INDEX} and a folder a language", folder)
    text = "\n".join(line for _, line in read_lines(index))
    try:
        resources = json.loads(text)
        languages = [name for name, entry in resources.items() if isinstance(entry, dict) and "packages" in entry]
        language = resources.get(language, {}).get("alias", language)
        if language not in languages:
            raise InputError(unknown_name("language", language, languages), index)
        default = resources[language]["packages"]["default"]
        if absent := [name for name in _NEEDED if name not in default]:
            raise InputError(f"lists no {absent[0]} model for {quote(language)}; choose other --models", index)
        packages = {name: default[name] for name in (*_NEEDED, *_OPTIONAL) if name in default}
        parts = [part for part in packages.items() if part != ("lemma", "identity")]
        for name, package in list(parts):
            needs = resources[language][name][package].get("dependencies", ())
            parts += [(need["model"], need["package"]) for need in needs]
        files = {folder / language / name / f"{package}.pt" for name, package in parts}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"is not stanza's index of models ({quote(error)}); get it again", index) from None
    return Models(folder, language, tuple(packages.items()), tuple(sorted(files)))


def _released(language: str) -> Models:
    from stanza.resources import common

    folder = Path(common.DEFAULT_MODEL_DIR).absolute()
    with suppress(InputError):  # a missing, damaged or outdated index is replaced below
        models = _listed(folder, language)
        if all(file.is_file() for file in models.files):
            return models
    try:
        # An index that an earlier stanza left has the checksums of earlier models, which no download would match.
        common.download_resources_json(str(folder))
        models = _listed(folder, language)
        if not all(file.is_file() for file in models.files):
            wanted = {name: package for name, package in models.packages if package != "identity"}
            try:
                common.download(models.language, str(folder), package=None, processors=wanted, download_json=False)
            except ValueError:
                # stanza keeps a file that fails its checksum, which the next attempt would take for a model.
                for file in models.files:
                    listed = common.load_resources_json(str(folder))[models.language][file.parent.name][file.stem]
                    if not common.file_exists(file, listed["md5"]):
                        file.unlink(missing_ok=True)
                raise
    except InputError:
        raise
    except Exception as error:  # stanza downloads through several libraries, each with exceptions of its own
        cause = f"stanza's models for {quote(language)} could not be downloaded ({quote(error, 120)})"
        raise InputError(f"{cause}; try again, or name a folder of models with --models", folder) from None
    return models


def find_models(folder: StrPath | None = None, language: str = "en") -> Models:
    """A folder's models, or without one, stanza's released models in its own cache."""
    language = language.strip().lower()
    models = _released(language) if folder is None else _listed(Path(folder).expanduser().absolute(), language)
    for file in models.files:
        if not file.is_file():
            raise InputError(f"is listed in {_INDEX} but missing; copy the whole folder, or finish training it", file)
    return models
