"""A table of synonyms: by default Jia et al.'s (2019), from counter-fitted vectors (Mrkšić et al., 2016)."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from l2w_lib.data import demo, download
from l2w_lib.data.text import Span, changes_negation, is_word, normal_form
from l2w_lib.errors import InputError
from l2w_lib.settings import STAND_IN, SynonymOptions


@dataclass
class Synonyms:
    table: Mapping[str, Sequence[str]] = field(repr=False)

    @classmethod
    def from_options(cls, s: SynonymOptions) -> Self:
        if s.synonym_table == STAND_IN:
            return cls(demo.synonyms())
        path = download.synonyms_file() if s.synonym_table == "counter-fitted" else Path(s.synonym_table).expanduser()
        try:
            table = TypeAdapter(dict[str, list[str]]).validate_python(json.loads(path.read_bytes()))
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f'Cannot read {path}: {cause}. Give JSON such as {{"good": ["fine", "nice"]}}.') from None
        merged: dict[str, list[str]] = {}
        for word, others in table.items():
            merged.setdefault(normal_form(word.strip()), []).extend(normal_form(other.strip()) for other in others)
        return cls({word: list(dict.fromkeys(others)) for word, others in merged.items()})

    def of(self, word: str) -> list[str]:
        """The table lists `nothing` for `something`, and such pairs are left out."""
        word = normal_form(word)
        return [other for other in self.table.get(word, ()) if is_word(other) and not changes_negation(word, other)]

    def candidates(self, text: str, spans: Sequence[Span]) -> list[list[str]]:
        return [self.of(text[start:end]) for start, end in spans]
