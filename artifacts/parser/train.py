"""Train one of stanza's models, unless it is there already. Usage: train.py STAGE DATA WORK MODELS [SCALE].

SCALE multiplies the number of steps, for a trial.
"""

import gc
import json
import logging
import random
import shutil
import sys
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast
from unittest import mock

import corpora
import torch
from descent import DenseLSTM, batches, descend, earlier_seconds
from forcing import Derivation, forced_scores
from scores import bracket_f1, brackets
from stanza.models import constituency_parser, lemmatizer, parser, tagger, tokenizer
from stanza.models.common.foundation_cache import FoundationCache
from stanza.models.common.pretrain import Pretrain
from stanza.models.constituency.parse_transitions import OpenConstituent
from stanza.models.constituency.trainer import Trainer as ConstituencyTrainer
from stanza.models.constituency.transition_sequence import build_sequence
from stanza.models.depparse import data as depparse_data
from stanza.models.depparse import trainer as depparse_trainer
from stanza.models.pos import data as pos_data
from stanza.models.pos import trainer as pos_trainer

from treeprobe.graphs import Sentence
from treeprobe.graphs.io.files import write_bytes, write_text

PACKAGE = "treebanks"
UD = ("gum", "ewt")
"""CRAFT's dependencies are Stanford-style and its features incomplete, so it gives Penn tags and trees alone."""


@dataclass(frozen=True)
class Job:
    data: Path
    work: Path
    models: Path
    scale: float = 1.0

    def model(self, processor: str) -> Path:
        return self.models / "en" / processor / f"{PACKAGE}.pt"

    def steps(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def sentences(self, names: tuple[str, ...], split: str, trees: bool = False) -> list[Sentence]:
        return [sentence for name in names for sentence in corpora.sentences(self.data, name, split, trees)]


def flags(**values: object) -> list[str]:
    values = {"shorthand": f"en_{PACKAGE}", "device": "cpu"} | values
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in values.items()]


def train_pretrain(job: Job, out: Path) -> None:
    corpora.save_pretrain(job.work / "vectors.txt", out)


@mock.patch("torch.nn.LSTM", DenseLSTM)
def train_tokenize(job: Job, out: Path) -> None:
    for split in ("train", "dev"):
        found = [pair for name in UD for pair in corpora.labelled_paragraphs(job.data / name / f"{split}.conllu.xz")]
        for suffix, column in zip(("txt", "labels"), zip(*found)):
            write_text(job.work / f"{split}.{suffix}", "\n\n".join(column), overwrite=True)
    files = {"txt_file": "train.txt", "label_file": "train.labels", "dev_txt_file": "dev.txt"}
    files |= {"dev_label_file": "dev.labels", "mwt_json_file": "expansions.json"}
    write_text(job.work / "expansions.json", "[]", overwrite=True)
    steps = job.steps(2000)
    tokenizer.main(
        flags(**{name: job.work / file for name, file in files.items()}, save_dir=out.parent, save_name=out.name)
        + flags(lang="en", steps=steps, eval_steps=max(steps // 4, min(steps, 200)), max_seqlen=200, batch_size=16)
        + flags(lr0=4e-3, anneal_after=0, anneal=0.3, shuffle_steps=1000, report_steps=500)
        + flags(dropout=0.1, unit_dropout=0.05, feat_unit_dropout=0.05)
    )


def train_pos(job: Job, out: Path) -> None:
    args = tagger.parse_args(
        flags(lang="en", hidden_dim=96, num_layers=2, deep_biaff_hidden_dim=128, share_hid=True, word_emb_dim=32)
        + flags(char_emb_dim=24, char_hidden_dim=64, transformed_dim=64, word_cutoff=7, dropout=0.15)
        + flags(word_dropout=0.03, augment_nopunct=0)
    )
    pretrain = Pretrain(str(job.model("pretrain")))
    documents = [
        corpora.document(job.sentences(UD, "train"), unpunctuated=0.1),
        corpora.document(job.sentences(("craft",), "train")[::3], xpos_only=True),
    ]
    vocabulary = pos_data.Dataset.init_vocab(documents, args)
    # Marked as evaluation so that stanza leaves the sentences' lengths alone.
    sets = [pos_data.Dataset(each, args, pretrain, vocabulary, evaluation=True) for each in documents]
    examples = [(source, example) for source, each in enumerate(sets) for example in each]
    trainer = pos_trainer.Trainer(args, vocabulary, pretrain, device="cpu")
    dev = pos_data.Dataset(corpora.document(job.sentences(UD, "dev")), args, pretrain, vocabulary, evaluation=True)
    dev_batches = list(dev.to_loader(batch_size=250))
    gold = [tuple(tag or "_" for tag in tags) for tags in dev.doc.get(["upos", "xpos", "feats"])]

    def loss(batch: list[int]) -> torch.Tensor:
        collated = sets[0].collate_fn([examples[index][1] for index in batch])
        inputs, _, *layout = pos_trainer.unpack_batch(collated, "cpu")
        return cast(torch.Tensor, trainer.model(*inputs, *layout)[0])

    def score() -> float:
        found = [tuple(tags) for batch in dev_batches for sentence in trainer.predict(batch) for tags in sentence]
        return sum(left == right for left, right in zip(found, gold, strict=True)) / len(gold)

    order = batches([len(sample.word) for _, (sample, _) in examples], [source for source, _ in examples], 600)
    descend(trainer.model, order, loss, score, job.steps(8000), 4e-3, job.work / "pos.checkpoint")
    trainer.save(str(out))


def train_lemma(job: Job, out: Path) -> None:
    """Each distinct word is seen once, since the network meets only words that the dictionary lacks."""
    for split in ("train", "dev"):
        counts = Counter(
            entry
            for each in job.sentences(UD, split)
            if each.lemmas and each.upos
            for entry in zip(each.words, each.upos, each.lemmas)
        )
        lemmas = {(word, tag): lemma for (word, tag, lemma), _ in reversed(counts.most_common()) if lemma != "_"}
        rows = [f"1\t{word}\t{lemma}\t{tag}\t_\t_\t0\troot\t_\t_\n\n" for (word, tag), lemma in lemmas.items()]
        write_text(job.work / f"lemmas-{split}.conllu", "".join(rows), overwrite=True)
    lemmatizer.main(
        flags(train_file=job.work / "lemmas-train.conllu", eval_file=job.work / "lemmas-dev.conllu")
        + flags(save_dir=out.parent, save_name=out.name, hidden_dim=64, emb_dim=32, pos_dim=32, num_epoch=job.steps(4))
        + flags(lr=4e-3, dropout=0.1, emb_dropout=0.1, pos_dropout=0.1, log_step=1000)
    )


def retagged(job: Job, document: Any) -> Any:
    """The document with predicted tags, so that a parser learns how far to trust them."""
    pretrain = Pretrain(str(job.model("pretrain")))
    trainer = pos_trainer.Trainer(pretrain=pretrain, model_file=str(job.model("pos")), device="cpu")
    words = pos_data.Dataset(document, trainer.args, pretrain, trainer.vocab, evaluation=True)
    with torch.no_grad():
        found = [tags for batch in words.to_loader(batch_size=250) for each in trainer.predict(batch) for tags in each]
    document.set(["upos", "xpos", "feats"], found)
    return document


def train_depparse(job: Job, out: Path) -> None:
    args = parser.parse_args(
        flags(lang="en", hidden_dim=128, num_layers=2, deep_biaff_hidden_dim=64, word_emb_dim=32, tag_emb_dim=32)
        + flags(no_char=True, transformed_dim=80, word_cutoff=7, dropout=0.15, word_dropout=0.05, augment_nopunct=0)
    )
    pretrain = Pretrain(str(job.model("pretrain")))
    document = retagged(job, corpora.document(job.sentences(UD, "train"), unpunctuated=0.1))
    train = depparse_data.Dataset(document, args, pretrain)
    trainer = depparse_trainer.GraphTrainer(args, train.vocab, pretrain, device="cpu")
    document = retagged(job, corpora.document(job.sentences(("gum",), "dev")))
    dev = depparse_data.DataLoader(document, 1000, args, pretrain, train.vocab, evaluation=True, sort_during_eval=True)
    gold = [tuple(arc) for arc in document.get(["head", "deprel"])]

    def loss(batch: list[int]) -> torch.Tensor:
        collated = depparse_data.DataLoader.collate([train[index] for index in batch])
        inputs, _, *layout = depparse_trainer.unpack_batch(collated, "cpu")
        return cast(torch.Tensor, trainer.model.loss(*inputs, *layout)[0])

    def score() -> float:
        found = [(int(head), label) for sentence in parser.predict_dataset(trainer, dev) for head, label in sentence]
        return sum(left == right for left, right in zip(found, gold, strict=True)) / len(gold)

    order = batches(train.lengths, [0] * len(train), 600)
    descend(trainer.model, order, loss, score, job.steps(4500), 3e-3, job.work / "depparse.checkpoint")
    trainer.save(str(out))


def train_constituency(job: Job, out: Path) -> None:
    """GUM's trees are a parser's, but they alone are general English, so they count double."""
    args = constituency_parser.parse_args(
        flags(lang="en", wordvec_pretrain_file=job.model("pretrain"), hidden_size=128, delta_embedding_dim=32)
        + flags(tag_embedding_dim=32, transition_embedding_dim=16, transition_hidden_size=16, word_dropout=0.15)
        + flags(predict_dropout=0.1, lstm_input_dropout=0.1, lstm_layer_dropout=0.1, lstm_forget_init=1.0)
        + flags(no_multistage=True, no_checkpoint=True)
    )

    def tagged(source: list[Sentence]) -> list[Sentence]:
        tags = retagged(job, corpora.document(source, xpos_only=True)).get("xpos", as_sentences=True)
        return [replace(sentence, xpos=tuple(found)) for sentence, found in zip(source, tags, strict=True)]

    general, technical = (tagged(job.sentences((name,), "train", trees=True)) for name in ("gum", "craft"))
    source = [each for each in general * 2 + technical if each.constituency and "ROOT" not in each.constituency.labels]
    examples, unary_limit = [], 0
    for index, sentence in enumerate(source):
        tree = corpora.tree(corpora.without_stop(sentence) if index % 10 == 0 else sentence)
        words, tags = zip(*((leaf.children[0].label, leaf.label) for leaf in tree.yield_preterminals()))
        examples.append(Derivation(words, tags, build_sequence(tree, args["transition_scheme"])))
        unary_limit = max(unary_limit, tree.count_unary_depth() + 1)
    transitions = sorted({step for each in examples for step in each.transitions})
    opens = [step.label for step in transitions if isinstance(step, OpenConstituent)]
    common = [word for word, count in Counter(word for each in examples for word in each.words).items() if count >= 8]
    all_tags = {tag for each in examples for tag in each.tags}
    labels = [label for (label,) in opens]
    trainer = ConstituencyTrainer.build_trainer(
        args, transitions, labels, all_tags, common, [], ["ROOT"], opens, unary_limit, FoundationCache(), None
    )
    dev = job.sentences(("gum",), "dev", trees=True)[::4] + job.sentences(("craft",), "dev", trees=True)[::10]
    dev_words = [list(zip(each.words, each.xpos or (), strict=True)) for each in tagged(dev)]

    def loss(batch: list[int]) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(*forced_scores(trainer.model, [examples[index] for index in batch]))

    def score() -> float:
        # stanza drops a sentence that it cannot finish, which only a barely trained model does.
        found = {tuple(tree.leaf_labels()): tree for tree in trainer.model.parse_tagged_words(dev_words, 200)}
        return bracket_f1(
            (brackets(corpora.tree(each), each.xpos), brackets(found[each.words], each.xpos))
            for each in dev
            if each.words in found
        )

    order = batches([len(each.words) for each in examples], [0] * len(examples), 600)
    descend(trainer.model, order, loss, score, job.steps(5250), 3e-3, job.work / "constituency.checkpoint", warmup=140)
    trainer.save(str(out), save_optimizer=False)


STAGES = {
    "pretrain": train_pretrain,
    "tokenize": train_tokenize,
    "pos": train_pos,
    "lemma": train_lemma,
    "depparse": train_depparse,
    "constituency": train_constituency,
}


def write_index(job: Job) -> None:
    """The file that makes a folder of models one that stanza can open."""
    processors = [stage for stage in STAGES if stage != "pretrain"]
    english = {"lang_name": "English", "packages": {"default": dict.fromkeys(processors, PACKAGE)}}
    for stage in STAGES:
        needs = [{"model": "pretrain", "package": PACKAGE}] if stage in ("pos", "depparse", "constituency") else []
        english[stage] = {PACKAGE: {"dependencies": needs}}
    write_text(job.models / "resources.json", json.dumps({"en": english}, indent=2), overwrite=True)


def run(job: Job, stage: str) -> None:
    if job.model(stage).exists():
        return
    started, draft = time.process_time(), job.work / f"{stage}.pt"
    earlier = earlier_seconds(job.work / f"{stage}.checkpoint")
    torch.manual_seed(0)
    random.seed(0)
    STAGES[stage](job, draft)
    # stanza only logs a save that fails.
    torch.load(draft, weights_only=True)
    seconds = earlier + time.process_time() - started
    write_text(job.work / f"{stage}.json", json.dumps({"cpu_seconds": seconds}), overwrite=True)
    with write_bytes(job.model(stage)) as target, open(draft, "rb") as source:
        shutil.copyfileobj(source, target)
    write_index(job)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # stanza makes millions of small objects that live to the end
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    logging.getLogger("stanza").setLevel(logging.INFO)
    data, work, models = (Path(path).absolute() for path in sys.argv[2:5])
    run(Job(data, work, models, *map(float, sys.argv[5:])), sys.argv[1])
