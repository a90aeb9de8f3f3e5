"""What a column's name says about its contents."""

import re

_TEXT = {"text", "review", "sentence", "comment", "body", "content", "message", "tweet", "document", "utterance"}
_TEXT |= {"feedback", "phrase", "texte", "texto", "testo"}
_LABEL = {"label", "class", "target", "sentiment", "polarity"}
_RATING = {"rating", "star", "overall"}
_MAYBE_LABEL = {"category", "topic", "intent", "score", "y"}
_ABOUT = {"id", "date", "time", "title", "headline", "summary", "url", "count", "length", "confidence", "author"}


def _words(name: str) -> set[str]:
    """Split a name such as `reviewText` or `star_ratings` into words, in the singular."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return set() if len(words) > 4 else {word if word == "class" else word.removesuffix("s") for word in words}


def text_rank(name: str) -> int:
    """Rank a name as that of the text: 2 for `text` or `review_body`, 1 for `clean_text`, else 0."""
    words = _words(name)
    if words & (_LABEL | _RATING | _MAYBE_LABEL | _ABOUT) or not words & _TEXT:
        return 0
    return 2 if words <= _TEXT else 1


def label_rank(name: str) -> int:
    """Rank a name as that of the label: 3 for `label`, 2 for `gold_label`, 1 for `rating` or `category`, else 0."""
    words = _words(name)
    if words & _LABEL and not words & {"confidence", "score", "count"}:
        return 3 if words <= _LABEL else 2
    return 1 if words & (_LABEL | _RATING | _MAYBE_LABEL) and not words & _ABOUT else 0


def is_rating(name: str) -> bool:
    """Tell whether a column is named as a rating. `overall` is one alone, but not in `overall_sentiment`."""
    words = _words(name)
    return words == {"overall"} or bool(words & {"rating", "star"} and not words & _ABOUT)
