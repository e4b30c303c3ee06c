"""Training word vectors with gensim."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from treeprobe.graphs.errors import InputError
from treeprobe.graphs.io.files import Paths, as_paths, check_input, writing_in
from treeprobe.graphs.text.paragraphs import check_layout, warn_if_wrapped
from treeprobe.graphs.text.passages import read_words
from treeprobe.models.words.vectors import WordVectors


def train_vectors(
    texts: Paths,
    *,
    width: int = 100,
    window: int = 2,
    epochs: int = 3,
    min_count: int | None = None,
    seed: int = 0,
    threads: int = 1,
    layout: str = "paragraphs",
    report: Callable[[str], None] = lambda _: None,
) -> WordVectors:
    """Lower-cased CBOW vectors from raw text or CoNLL-U files.

    A narrow window makes them tell grammar more than topic. ``min_count`` defaults to 5, or to 1
    under a million words. The result repeats exactly only on one thread. ``layout`` is "paragraphs"
    for text with one on each line, "wrapped" where blank lines separate them, or "auto".
    """
    try:
        from gensim.models import Word2Vec
        from gensim.models.callbacks import CallbackAny2Vec
    except ImportError as error:
        raise InputError('training vectors needs gensim; in the checkout, run pip install ".[vectors]"') from error

    class Reporter(CallbackAny2Vec):  # type: ignore[misc]
        epoch = 0

        def on_epoch_begin(self, model: object) -> None:
            self.epoch += 1
            report(f"epoch {self.epoch} of {epochs}")

    check_layout(layout)
    texts = as_paths(texts)
    for text in texts:
        check_input(text)  # a mistyped last name should not cost the reading of the others
        warn_if_wrapped(text, layout)
    with tempfile.TemporaryDirectory() as folder, writing_in(tempfile.gettempdir()):
        # Tokenised once, to a file that gensim reads without the GIL.
        corpus, total = Path(folder, "corpus.txt"), 0
        with corpus.open("w", encoding="utf-8", newline="\n") as stream:
            for text in texts:
                report(f"reading {text}")
                before = total
                for words in read_words(text, layout):
                    stream.write("\t".join(words).replace(" ", "\xa0").replace("\t", " ").lower() + "\n")
                    total += len(words)
                if total == before:
                    raise InputError("has no words; check that it is the right file", text)
        least = min_count or (5 if total >= 1_000_000 else 1)
        model = Word2Vec(vector_size=width, window=window, min_count=least, seed=seed, workers=threads)
        model.build_vocab(corpus_file=str(corpus))
        if not len(model.wv):
            raise InputError(f"no word occurs {least} times; lower --min-count, or add text")
        model.train(corpus_file=str(corpus), total_words=total, epochs=epochs, callbacks=[Reporter()])
    return WordVectors(list(model.wv.index_to_key), model.wv.vectors)
