"""The errors and the warning that users are meant to read."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback through our code."""
        return [f"InputError: {self}"]


class InputWarning(UserWarning):
    """The input was usable, but the result may not mean what the user expects."""


class NotebookError(RuntimeError):
    """A notebook failed. The message names it, the cell and the cause."""


def counted(count: int, one: str, several: str | None = None) -> str:
    """A number with the words that agree with it: "1 row", "1,200 rows"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    nearest = difflib.get_close_matches(str(name).lower(), list(valid), n=1, cutoff=0)
    return f"Unknown {what} {name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else "")
