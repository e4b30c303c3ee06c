"""Scoring with a model of whole words, and with an LSTM in particular."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain, compress

import numpy as np
import torch
from torch import Tensor, nn

from treeprobe.graphs.errors import InputError, quote
from treeprobe.graphs.text.paragraphs import END
from treeprobe.models.language.left_to_right import LeftToRightModel
from treeprobe.models.language.lstm import WordLSTM
from treeprobe.models.language.prefixes import Pack, PrefixTree
from treeprobe.models.language.regions import Tokenised
from treeprobe.models.language.scoring import NO_START, LanguageModel, Reporter, Scores
from treeprobe.models.language.vocabulary import Lexicon

_DISTRIBUTIONS_AT_ONCE = 512


class WholeWordModel(LanguageModel):
    """A model whose tokens are the words of a lexicon, and for which ``<eos>`` begins a sentence too."""

    def __init__(self, model: nn.Module, lexicon: Lexicon, start_token: str | None = None):
        self.model, self.lexicon, self.device = model.eval(), lexicon, next(model.parameters()).device
        self.unknown = lexicon.unknown
        if start_token != NO_START:
            self.start_token = END if start_token is None else start_token
            if self.start_token not in lexicon.ids:
                raise InputError(f"the model has no word {quote(self.start_token)}; start with {END}, or with none")
            self.start = (lexicon.ids[self.start_token],)

    def pieces(self, word: str) -> int:
        return 0 if self.unknown_words(word) else len(self.lexicon.split(word))

    def unknown_words(self, text: str) -> list[str]:
        return [word for word in self.lexicon.split(text) if not self.lexicon.knows(word)]

    def tokenise(self, texts: Sequence[Sequence[str]]) -> list[Tokenised]:
        encode, found = cache(self.lexicon.encode), []
        for parts in texts:
            last = max((place for place, part in enumerate(parts) if part), default=0)
            regions = [encode(part, place == last) for place, part in enumerate(parts)]
            found.append(Tokenised(tuple(chain(*regions)), tuple(accumulate(map(len, regions)))))
        return found


class WordModel(WholeWordModel, LeftToRightModel):
    """An LSTM over whole words."""

    kind, pack_size = "lstm", 4096
    model: WordLSTM

    def token_scores(self, tokens: Tensor) -> Tensor:
        scores: Tensor = self.model(tokens.T[:-1], tokens.T[1:])[0].T
        return scores

    @torch.inference_mode()
    def _score_words(self, contexts: list[str], words: list[str], corrected: bool, report: Reporter) -> Scores:
        """A word of one token is looked up in its context's distribution, with no text made for each pair."""
        spelled = [self.lexicon.encode(word) for word in words]
        single = np.array([len(tokens) == 1 for tokens in spelled], np.bool_)
        if not (self.start and contexts and single.any()):
            return super()._score_words(contexts, words, corrected, report)
        self._warn_of_curly_quotes([contexts, words])
        tree = PrefixTree([(*self.start, *self.lexicon.encode(context, final=False)) for context in contexts])
        ends, places = np.unique([path[-1] for path in tree.paths], return_inverse=True)
        chosen, found = [tokens[0] for tokens in compress(spelled, single)], list[list[float]]()
        for _, pack in tree.packs(np.isin(np.arange(len(tree.tokens)), ends), self.pack_size, self.widest_pack):
            for outputs in self._read(pack).split(_DISTRIBUTIONS_AT_ONCE):
                found += self.model.distribution(outputs)[:, chosen].tolist()
            report(len(found), len(ends))
        scores = np.empty((len(contexts), len(words), 1))
        scores[:, single, 0] = np.array(found)[places]
        if longer := list(compress(words, ~single)):  # such as Mary Ann
            scores[:, ~single] = super()._score_words(contexts, longer, corrected, report)
        return scores

    def _read(self, pack: Pack) -> Tensor:
        """The tree is read a level at a time, each node from its parent's state."""
        tokens, parents = (torch.as_tensor(column, device=self.device) for column in (pack.tokens, pack.parents))
        hidden, memory = self.model.blank_state(len(tokens) + 1)  # the last stays blank, as the roots' parent
        levels = torch.as_tensor(pack.depths.argsort(), device=self.device).split(np.bincount(pack.depths).tolist())
        for rows in levels:
            above = parents[rows]
            _, (hidden[:, rows], memory[:, rows]) = self.model.read(
                tokens[None, rows], (hidden[:, above], memory[:, above])
            )
        return hidden[-1, pack.asked]

    def _choose(self, outputs: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        # An adaptive softmax scores one word for far less than all of them, unless many follow the same output.
        if not isinstance(self.model.decoder, nn.Linear) and len(rows) < 4 * len(outputs):
            chosen: Tensor = self.model.decoder(outputs[rows], tokens).output
            return chosen
        scores = outputs.new_empty(len(rows))
        for start in range(0, len(outputs), _DISTRIBUTIONS_AT_ONCE):
            here = (start <= rows) & (rows < start + _DISTRIBUTIONS_AT_ONCE)
            following = self.model.distribution(outputs[start : start + _DISTRIBUTIONS_AT_ONCE])
            scores[here] = following[rows[here] - start, tokens[here]]
        return scores
