"""The treebanks and word vectors, in the shapes that stanza's trainers read."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from stanza import Document
from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab
from stanza.models.constituency.parse_tree import Tree

from treeprobe.graphs import Sentence, read_treebank
from treeprobe.graphs.io.files import read_lines

LONGEST = 70
"""Longer sentences are left out of training: they are few, and too slow to batch."""


def sentences(data: Path, corpus: str, split: str, trees: bool = False) -> list[Sentence]:
    stem = data / corpus / split
    found = read_treebank(f"{stem}.conllu.xz", f"{stem}.ptb.xz" if trees else None)
    return [sentence for sentence in found if split != "train" or len(sentence.words) <= LONGEST]


def document(source: list[Sentence], xpos_only: bool = False, unpunctuated: float = 0.0) -> Document:
    """``unpunctuated`` is the share of sentences that lose their final stop, as typed sentences often do."""
    chance, rows = random.Random(0), []
    for sentence in source:
        assert sentence.dependencies
        assert sentence.xpos
        count, (heads, relations) = len(sentence.words), (sentence.dependencies.heads, sentence.dependencies.relations)
        if count > 1 and sentence.xpos[-1] == "." and count - 1 not in heads and chance.random() < unpunctuated:
            count -= 1
        columns: dict[str, Sequence[object] | None] = {"text": sentence.words, "xpos": sentence.xpos}
        if not xpos_only:
            columns |= {"lemma": sentence.lemmas, "upos": sentence.upos, "feats": sentence.features}
            columns |= {"head": [head + 1 for head in heads], "deprel": relations}
        rows.append(
            [{"id": i + 1} | {name: column[i] for name, column in columns.items() if column} for i in range(count)]
        )
    return Document(rows)


def without_stop(sentence: Sentence) -> Sentence:
    """The words, tags and tree without a final stop, if there is one and the top phrase can spare it."""
    assert sentence.constituency
    assert sentence.xpos
    last, parents = len(sentence.words) - 1, sentence.constituency.parents
    if sentence.xpos[last] != "." or parents[last] != len(parents) - 1 or parents.count(parents[last]) < 2:
        return sentence
    parents = tuple(max(parent - 1, -1) for parent in parents[:last] + parents[last + 1 :])
    shortened = replace(sentence.constituency, parents=parents)
    return Sentence(sentence.words[:last], constituency=shortened, xpos=sentence.xpos[:last])


def tree(sentence: Sentence) -> Tree:
    assert sentence.constituency
    assert sentence.xpos
    nodes = [Tree(tag, [Tree(word)]) for word, tag in zip(sentence.words, sentence.xpos)]
    for label, children in zip(sentence.constituency.labels, sentence.constituency.children()[len(nodes) :]):
        nodes.append(Tree(label, [nodes[child] for child in children]))
    return nodes[-1] if nodes[-1].label == "ROOT" else Tree("ROOT", [nodes[-1]])


def labelled_paragraphs(path: Path) -> Iterator[tuple[str, str]]:
    """Each paragraph's text, and a digit for each character: 1 ends a word and 2 a sentence.

    "don't" is learnt as two tokens, so the pipeline needs no multi-word expander and every word has offsets.
    """
    text, labels, last, spaced = "", "", 0, True
    for _, line in read_lines(path):
        if line.startswith(("# newpar", "# newdoc")) and text:
            yield text.rstrip(), labels[: len(text.rstrip())]
            text = labels = ""
        elif not line:
            labels = "2".join(labels.rsplit("1", 1))
            last = 0
        elif not line.startswith("#"):
            position, word, *_, notes = line.split("\t")
            if "-" in position:
                last, spaced = int(position.split("-")[1]), "SpaceAfter=No" not in notes
            elif "." not in position:
                space = "SpaceAfter=No" not in notes if int(position) > last else int(position) == last and spaced
                text += word + " " * space
                labels += "0" * (len(word) - 1) + "1" + "0" * space
    if text:
        yield text.rstrip(), labels[: len(text.rstrip())]


def save_pretrain(vectors: Path, out: Path, limit: int = 100_000) -> None:
    """The commonest words of a word2vec text file. stanza looks them up in lower case."""
    rows: dict[str, list[float]] = {}
    for number, line in read_lines(vectors):
        word, *values = line.rstrip().split(" ")
        if (number > 1 or len(values) > 1) and len(rows) < limit:
            rows.setdefault(word.lower(), [float(value) for value in values])
    matrix = torch.tensor(list(rows.values()))
    matrix = matrix - matrix.mean(0)
    # Equal lengths, so that a rare word speaks as loudly as a common one.
    matrix = torch.nn.functional.normalize(matrix) * matrix.shape[1] ** 0.5 / 2
    vocabulary = PretrainedWordVocab(list(rows))
    reserved = torch.zeros(len(vocabulary) - len(matrix), matrix.shape[1])
    Pretrain(vocab=vocabulary, emb=torch.cat([reserved, matrix])).save(str(out))
