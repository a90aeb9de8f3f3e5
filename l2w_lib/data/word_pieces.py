"""The dictionary of a pretrained model, whichever way its tokenizer marks the start of a word."""

from typing import Any

import numpy as np

from l2w_lib.data.lexicon import Lexicon
from l2w_lib.data.text import Encoded, encodable, encoded


class WordPieces(Lexicon):
    """A piece counts as a word if the tokenizer gives just that piece for it in running text."""

    def __init__(self, tokenizer: Any, vectors: np.ndarray, max_tokens: int) -> None:
        self.tokenizer = tokenizer
        pieces = tokenizer.convert_ids_to_tokens(list(range(min(len(vectors), len(tokenizer)))))
        written = [tokenizer.convert_tokens_to_string([piece or ""]).strip() for piece in pieces]
        again = tokenizer([f" {word}" for word in written], add_special_tokens=False)["input_ids"]
        # BERT also lists single characters of other scripts, which would pass for words.
        whole = [ids == [row] and (len(written[row]) > 1 or written[row].isascii()) for row, ids in enumerate(again)]
        words = [word if whole[row] else f"<{pieces[row]}>" for row, word in enumerate(written)]
        super().__init__(words, vectors[: len(words)], max_tokens)

    def _pieces(self, text: str, **options: bool) -> Any:
        return self.tokenizer(encodable(text), truncation=True, max_length=self.max_tokens, **options)

    def encode_one(self, text: str) -> Encoded:
        pieces = self._pieces(text, return_offsets_mapping=True)
        # Some tokenizers count the space before a word as part of it.
        spans = [(end - len(text[start:end].lstrip()), end) for start, end in pieces["offset_mapping"]]
        return encoded(text, pieces["input_ids"], spans, self.is_word)

    def ids(self, text: str) -> np.ndarray:
        return np.array(self._pieces(text)["input_ids"] or [0], np.int64)

    def vector(self, word: str) -> np.ndarray:
        return self.vectors[self.tokenizer(f" {encodable(word)}", add_special_tokens=False)["input_ids"] or [0]].mean(0)
