"""Where each collection is published, how its files can be checked, and under what terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from treeprobe.tasks.fetching import unpacking


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    algorithm: str | None = None
    """md5, or git for the id of a git blob. None where no checksum is known."""
    checksums: tuple[str, ...] = ()
    """The file must have one of these."""


@dataclass(frozen=True)
class Collection:
    title: str
    licence: str
    remotes: tuple[Remote, ...]
    unpack: Callable[[Path], unpacking.Files] | None = None
    """Gives the files to use, from the one archive."""
    unpacked: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[str, ...]:
        return self.unpacked or tuple(remote.name for remote in self.remotes)


_LEPORI = (
    "https://raw.githubusercontent.com/mlepori1/Representations_Of_Syntax/7a09004a1e443618ee6b1645e54224766c3965f1/"
    "Natural_Language/MARCC%20Scripts/data"
)
_LEPORI_IDS = {
    "word2idx": "47dfa7cfd81114ca138aeb168afe08c24e3e30d1",
    "embed_matrix": "4593bb0a48c31e4a094082d1554e1148ef897140",
    "final_train": "3127f821faf0fb20191ede51377a422098b0a74c",
    "final_val": "fa5fc930d488360c45442f028fd4f029f7d8a21d",
    "final_no_attractors": "608ceb78a4567ce253395f8a81ac4a0574521d7f",
    "final_any_attractors": "58ba9a8a9143f876872f30c2820f08ffac73d3ff",
    "final_one_attractor": "b0512b9a426a70bea5736d51203d48ee2cedb5d9",
    "final_two_attractors": "2f4a41503754e15ef2d7e2e76d84551962748645",
    "final_three_attractors": "54d9462ed300459df5c638321ecab24154a5639e",
    "final_four_attractors": "7a44ab50233fc5086fd077893e9960121a159570",
}


def _commit(repository: str, commit: str) -> tuple[Remote]:
    """GitHub builds these archives on demand, and publishes no checksum for them."""
    return (Remote(f"{commit[:7]}.tar.gz", f"https://github.com/{repository}/archive/{commit}.tar.gz"),)


_DEPENDENCIES, _TREES = (tuple(f"{split}.{kind}.xz" for split in unpacking.SPLITS) for kind in ("conllu", "ptb"))

CATALOGUE = {
    "lepori": Collection(
        "The agreement data and word vectors of Lepori, Linzen and McCoy (2020)",
        "MIT; the sentences are Wikipedia's, CC BY-SA",
        tuple(Remote(f"{name}.pkl.gz", f"{_LEPORI}/{name}.pkl.gz", "git", (id,)) for name, id in _LEPORI_IDS.items()),
    ),
    "glove": Collection(
        "GloVe 6B (Pennington, Socher and Manning 2014), of which the 100-wide vectors are unpacked",
        "Public Domain Dedication and License 1.0",
        # Stanford publishes no checksum. This is the one that several independent projects record.
        (
            Remote(
                "glove.6B.zip",
                "https://nlp.stanford.edu/data/glove.6B.zip",
                "md5",
                ("056ea991adb4740ac6bf1b6d9b50408b",),
            ),
        ),
        partial(unpacking.zipped, "glove.6B.100d.txt"),
        ("glove.6B.100d.txt",),
    ),
    "craft": Collection(
        "CRAFT: biomedical articles with gold trees and Stanford-style dependencies",
        "annotations CC BY 3.0; each text under its article's own terms",
        _commit("UCDenver-ccp/CRAFT", "2abe82b8bb8089448b84937d5f61d8c218011322"),
        unpacking.craft,
        _DEPENDENCIES + _TREES,
    ),
    "gum": Collection(
        "GUM: mixed genres with gold UD and parser-made trees, but for Reddit's, whose words it withholds",
        "annotations CC BY 4.0; texts by genre, some non-commercial",
        _commit("amir-zeldes/gum", "72ce5ac14978a324c2fd18d49484e65292cbe316"),
        unpacking.gum,
        _DEPENDENCIES + _TREES,
    ),
    "ewt": Collection(
        "UD English-EWT: web text with dependencies",
        "CC BY-SA 4.0",
        _commit("UniversalDependencies/UD_English-EWT", "15d613d8447b3478787d4c278730a1e48a945efb"),
        unpacking.universal_dependencies,
        _DEPENDENCIES,
    ),
    "french": Collection(
        "UD French-GSD: news, reviews and Wikipedia with dependencies",
        "CC BY-SA 4.0",
        _commit("UniversalDependencies/UD_French-GSD", "830e2782304af08b3cc1c9250475343e04274d81"),
        unpacking.universal_dependencies,
        _DEPENDENCIES,
    ),
    "wikipedia": Collection(
        "About 20 million words of English Wikipedia, from 2015",
        "CC BY-SA",
        _commit("jason-feng/wikiVisual", "1c0fac92f29f17c1603bfffbe864e0dfdff66897"),
        unpacking.wikipedia,
        ("articles.txt.xz",),
    ),
    "litbank": Collection(
        "LitBank: the full text of 100 English novels and stories, hard-wrapped",
        "CC BY 4.0",
        _commit("dbamman/litbank", "3e50db0ffc033d7ccbb94f4d88f6b99210328ed8"),
        unpacking.litbank,
        ("novels.txt.xz",),
    ),
}
"""The public collections that ``fetch`` can download, by name, with their addresses and licences."""
