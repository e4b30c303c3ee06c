"""What Hugging Face's causal and masked models share: a tokenizer that splits words into pieces."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from treeprobe.graphs.text.spelling import composed
from treeprobe.models.language.prefixes import shared_length
from treeprobe.models.language.pretrained import Pretrained
from treeprobe.models.language.regions import Tokenised
from treeprobe.models.language.scoring import LanguageModel


class PretrainedModel(LanguageModel):
    def __init__(self, opened: Pretrained):
        self.name, self.model, self.tokenizer = opened.name, opened.model, opened.tokenizer
        self.device, self.revision, self.unknown = opened.model.device, opened.revision, opened.tokenizer.unk_token_id

    def _encoded(self, texts: str | list[str], **options: bool) -> Any:
        return self.tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **options)

    def _tokens(self, text: str) -> list[int]:
        return list(self._encoded(composed(text))["input_ids"])

    def pieces(self, word: str) -> int:
        # Tokenizers differ in what they make of a space that opens a text, so the word is given one to follow.
        found = self._tokens(f"a {word.strip()}")[len(self._tokens("a")) :]
        return 0 if self.unknown in found else len(found)

    def unknown_words(self, text: str) -> list[str]:
        if self.unknown not in self._tokens(text):
            return []
        return [word for word in text.split() if not self.pieces(word)]

    def tokenise(self, texts: Sequence[Sequence[str]]) -> list[Tokenised]:
        if not self.tokenizer.is_fast:
            return [self._tokenise_without_offsets(parts) for parts in texts]
        encoded, found = self._encoded(["".join(parts) for parts in texts], return_offsets_mapping=True), []
        for row, parts in enumerate(texts):
            # A space that is a token by itself may be given no width, and still belongs to the region after it.
            reach = [max(stop, start + 1) for start, stop in encoded["offset_mapping"][row]]
            ends = tuple(bisect_right(reach, end) for end in accumulate(map(len, parts)))
            words = tuple(encoded.word_ids(row)) if self.kind == "masked" else ()
            found.append(Tokenised(tuple(encoded["input_ids"][row]), ends, words))
        return found

    def _tokenise_without_offsets(self, parts: Sequence[str]) -> Tokenised:
        """A tokenizer written in Python does not say where its tokens lie, so each beginning of the text is split."""
        tokens = self._tokens(text := "".join(parts))
        ends = tuple(shared_length(self._tokens(beginning), tokens) for beginning in accumulate(parts))
        if self.kind != "masked":
            return Tokenised(tuple(tokens), ends)
        beginnings = accumulate(text.split(), "{} {}".format)
        word_ends = [shared_length(self._tokens(beginning), tokens) for beginning in beginnings]
        return Tokenised(tuple(tokens), ends, tuple(bisect_right(word_ends, place) for place in range(len(tokens))))
