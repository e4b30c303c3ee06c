"""Small language models of each kind, made on the spot."""

import random
from functools import cache

import pytest
import torch

from treeprobe.graphs import InputError
from treeprobe.tasks.coreference import read_items, read_names
from treeprobe.tasks.language import load_model

SMALL = {"embedding_size": 8, "hidden_size": 12, "batch_size": 4, "steps": 10}


def write_text(path, lines=400, words=900):
    """Random sentences with enough different words for the adaptive softmax to split them."""
    generator = random.Random(0)
    pool = [f"w{number}" for number in range(words)] + ["the", "cat", "sat"] * 60
    path.write_text("".join(" ".join(generator.choices(pool, k=generator.randint(2, 9))) + "\n" for _ in range(lines)))
    return path


def save_huggingface(folder, architecture="GPT2", masked=False, **sizes):
    """A random model with its own tokenizer: byte-level for GPT-2, and otherwise in the style of SentencePiece."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = byte_level if architecture == "GPT2" else pre_tokenizers.Metaspace()
    text = [context for item in read_items() for context in item.contexts] + [f"a {name}" for name in read_names()]
    trainer = trainers.BpeTrainer(vocab_size=500, special_tokens=["<s>", "<unk>"], show_progress=False)
    tokenizer.train_from_iterator(text + ["a John a Ann"] * 50, trainer)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", unk_token="<unk>", mask_token="<s>" if masked else None
    ).save_pretrained(folder)
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=500, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, max_position_embeddings=64,
        initializer_range=0.3, bos_token_id=0, eos_token_id=0, **sizes,
    )  # fmt: skip
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        kind = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
        kind.from_config(config).save_pretrained(folder)
    return folder


@cache
def save_bert(folder, seed=0):
    """A random BERT of three blocks with no output layer. It reads 60 pieces at once, and spells most words out."""
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "is", *letters, *"()[]<>/.,'\""]
    pieces += [f"##{letter}" for letter in letters]
    transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces), hidden_size=16, num_hidden_layers=3, num_attention_heads=2, intermediate_size=16,
        max_position_embeddings=64, initializer_range=0.3,
    )  # fmt: skip
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        transformers.BertModel(config, add_pooling_layer=False).save_pretrained(folder)
    return folder


def distilgpt2():
    """From Hugging Face's cache, into which it is downloaded the first time."""
    from huggingface_hub import try_to_load_from_cache

    try:
        return load_model("distilbert/distilgpt2")
    except InputError as error:
        if isinstance(try_to_load_from_cache("distilbert/distilgpt2", "model.safetensors"), str):
            raise
        pytest.skip(f"distilgpt2 could not be downloaded: {error}")


def write_trees(path, count=100):
    """Sentences whose verb agrees with its subject, across a prepositional phrase or not."""
    chance, lines = random.Random(0), []
    for _ in range(count):
        noun, other = chance.choices(["cat", "cats", "dog", "dogs"], k=2)
        subject = f"(NP (D the) (N {noun}))"
        if chance.random() < 0.5:
            subject = f"(NP {subject} (PP (P near) (NP (D the) (N {other}))))"
        lines.append(f"(ROOT (S {subject} (VP (V {'sleep' if noun.endswith('s') else 'sleeps'})) (. .)))\n")
    path.write_text("".join(lines))
    return path
