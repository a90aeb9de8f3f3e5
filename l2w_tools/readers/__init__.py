"""Read labeled texts from files as people bring them, and say how each was understood.

`load` picks a reader by format. Every reader yields a `Table` of strings; `columns` and `labels` then turn that table
into texts and labels, and each step writes its choices into a `Log`.
"""

from l2w_tools.readers.attacks import read_attacks
from l2w_tools.readers.flags import add_reader_arguments, options_for, reader_options
from l2w_tools.readers.labels import match_labels, parse_label_map
from l2w_tools.readers.limits import MAX_BYTES, MAX_CELLS, MAX_CLASSES, MAX_TEXT_CHARACTERS
from l2w_tools.readers.load import Reading, load_reviews, read_reviews
from l2w_tools.readers.table import FORMATS

__all__ = [
    "FORMATS",
    "MAX_BYTES",
    "MAX_CELLS",
    "MAX_CLASSES",
    "MAX_TEXT_CHARACTERS",
    "Reading",
    "add_reader_arguments",
    "load_reviews",
    "match_labels",
    "options_for",
    "parse_label_map",
    "read_attacks",
    "read_reviews",
    "reader_options",
]
