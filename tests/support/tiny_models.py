"""Real stanza models, small enough to train in seconds, for a small English of keys, goats and cabinets."""

import hashlib
import json
import random
from itertools import count
from types import SimpleNamespace
from unittest import mock

import torch

NOUNS = ("key", "goat", "cabinet", "table")
VERBS = ("like", "see")
PROCESSORS = ("tokenize", "mwt", "pos", "lemma", "depparse", "constituency")


def _sentence(chance):
    """Rows of word, lemma, UPOS, XPOS, features, head and relation; and the tree."""
    rows = []

    def add(word, lemma, upos, xpos, features="_", head=None, relation=None):
        rows.append([word if rows else word.title(), lemma, upos, xpos, features, head, relation])
        return f"({xpos} {rows[-1][0]})"

    def noun_phrase(head, relation, plural, depth):
        noun, position = chance.choice(NOUNS), len(rows) + 2
        number = "Number=Plur" if plural else "Number=Sing"
        tree = add("the", "the", "DET", "DT", "_", position, "det")
        tree = f"(NP {tree} {add(noun + 's' * plural, noun, 'NOUN', 'NN' + 'S' * plural, number, head, relation)})"
        if depth and chance.random() < 0.5:
            case = add("near", "near", "ADP", "IN", "_", position + 3, "case")
            tree = f"(NP {tree} (PP {case} {noun_phrase(position, 'nmod', chance.random() < 0.5, depth - 1)}))"
        return tree

    plural, verb, form = chance.random() < 0.5, chance.choice(VERBS), chance.random()
    subject = noun_phrase(None, "nsubj", plural, 2)
    if form < 0.2:
        root = len(rows) + 3
        verbs = [
            add("will", "will", "AUX", "MD", "_", root, "aux"),
            add("not", "not", "PART", "RB", "_", root, "advmod"),
        ]
        verbs.append(add(verb, verb, "VERB", "VB", "VerbForm=Inf", 0, "root"))
    elif form < 0.4:
        verbs = [add("liked", "like", "VERB", "VBD", "Tense=Past|VerbForm=Fin", 0, "root")]
    else:
        features = f"Number={'Plur' if plural else 'Sing'}|Person=3|Tense=Pres|VerbForm=Fin"
        verbs = [add(verb + "s" * (not plural), verb, "VERB", "VBP" if plural else "VBZ", features, 0, "root")]
    rows[1][5] = root = len(rows)
    predicate = f"(VP {' '.join(verbs)} {noun_phrase(root, 'obj', chance.random() < 0.5, 0)})"
    return rows, f"(ROOT (S {subject} {predicate} {add('.', '.', 'PUNCT', '.', '_', root, 'punct')}))"


def _write_corpus(work, name, size, chance):
    conllu, trees, text, labels = "", "", "", ""
    for number in range(size):
        rows, tree = _sentence(chance)
        for position, row in enumerate(rows, 1):
            conllu += f"{position}-{position + 1}\twon't" + "\t_" * 8 + "\n" if row[0] == "will" else ""
            conllu += "\t".join(map(str, (position, *row, "_", "_"))) + "\n"
        conllu, trees = conllu + "\n", trees + tree + "\n"
        tokens = " ".join(row[0] for row in rows[:-1]).replace("will not", "won't").split()
        gap = "\n\n" if number % 3 == 2 else " "
        text += " ".join(tokens) + "." + gap
        labels += "0".join("0" * (len(token) - 1) + ("3" if token == "won't" else "1") for token in tokens)
        labels += "2" + gap.replace(" ", "0")
    for suffix, content in {"conllu": conllu, "ptb": trees, "txt": text, "labels": labels}.items():
        (work / f"{name}.{suffix}").write_text(content)


def train(folder, work):
    """Fill a model folder, laid out and indexed as stanza's released models are."""
    from stanza.models import constituency_parser, lemmatizer, mwt_expander, parser, tagger, tokenizer
    from stanza.models.common.pretrain import Pretrain, PretrainedWordVocab

    def run(trainer, name, **values):
        (folder / "en" / name).mkdir(parents=True)
        values |= {"shorthand": "en_tiny", "device": "cpu", "save_dir": folder / "en" / name, "save_name": "tiny.pt"}
        trainer.main([f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in values.items()])

    chance = random.Random(0)
    _write_corpus(work, "train", 150, chance)
    _write_corpus(work, "dev", 12, chance)
    (work / "mwt.json").write_text("[]")
    pretrain, vocabulary = folder / "en/pretrain/tiny.pt", PretrainedWordVocab(["the", "near", *NOUNS])
    vectors = torch.randn(len(vocabulary), 4, generator=torch.Generator().manual_seed(0))
    Pretrain(vocab=vocabulary, emb=vectors).save(str(pretrain))

    text = {"txt_file": work / "train.txt", "label_file": work / "train.labels", "mwt_json_file": work / "mwt.json"}
    text |= {"dev_txt_file": work / "dev.txt", "dev_label_file": work / "dev.labels"}
    run(tokenizer, "tokenize", **text, lang="en", steps=80, eval_steps=80, max_seqlen=90, batch_size=8, lr0=0.03,
        emb_dim=8, hidden_dim=12, dropout=0, unit_dropout=0.02)  # fmt: skip
    files = {"train_file": work / "train.conllu", "eval_file": work / "dev.conllu"}
    run(mwt_expander, "mwt", **files, gold_file=work / "dev.conllu", dict_only=True)
    run(lemmatizer, "lemma", **files, dict_only=True)
    small = {"lang": "en", "wordvec_pretrain_file": pretrain, "hidden_dim": 16, "num_layers": 1, "no_char": True}
    small |= {"word_emb_dim": 12, "tag_emb_dim": 8, "transformed_dim": 4, "deep_biaff_hidden_dim": 16, "dropout": 0}
    small |= {"word_dropout": 0.05, "word_cutoff": 1, "optim": "adam", "lr": 0.03, "max_steps": 60, "eval_interval": 60}
    run(tagger, "pos", **files, **small, batch_size=20, composite_deep_biaff_hidden_dim=8)
    run(parser, "depparse", **files, **small, batch_size=200, no_second_optim=True, no_checkpoint=True)

    # stanza's own scorer is a Java program. With a score that always rises, the last epoch is kept.
    scores, scorer = count(1), mock.MagicMock()
    scorer().__enter__().process = lambda _: SimpleNamespace(f1=next(scores), treeF1=[], HasField=lambda _: False)
    with mock.patch("stanza.models.constituency.parser_training.EvaluateParser", scorer):
        run(constituency_parser, "constituency", train_file=work / "train.ptb", eval_file=work / "dev.ptb",
            wordvec_pretrain_file=pretrain, no_retag=True, no_multistage=True, no_checkpoint=True, optim="adamw",
            no_condense_output_layers=True, learning_rate=0.03, epochs=2, epoch_size=150, train_batch_size=6,
            hidden_size=16, num_lstm_layers=1, delta_embedding_dim=4, word_dropout=0, predict_dropout=0,
            lstm_input_dropout=0, oracle_initial_epoch=9)  # fmt: skip
    # --no_retag keeps the trainer offline, but marks the model as one that reads UPOS.
    model = torch.load(folder / "en/constituency/tiny.pt", weights_only=True)
    model["params"]["config"] |= {"retag_package": "tiny", "retag_method": "xpos"}
    torch.save(model, folder / "en/constituency/tiny.pt")

    english = {"lang_name": "English", "packages": {"default": dict.fromkeys(PROCESSORS, "tiny")}}
    for name in (*PROCESSORS, "pretrain"):
        needs = [{"model": "pretrain", "package": "tiny"}] if name in ("pos", "depparse", "constituency") else []
        checksum = hashlib.md5((folder / "en" / name / "tiny.pt").read_bytes()).hexdigest()
        english[name] = {"tiny": {"md5": checksum, "dependencies": needs}}
    index = {"en": english, "english": {"alias": "en"}, "url": "stand-in:/{lang}/{filename}"}
    (folder / "resources.json").write_text(json.dumps(index))
