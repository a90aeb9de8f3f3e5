"""The errors and the warning that users are meant to read."""


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""


class InputWarning(UserWarning):
    """The input was usable, but the result may not mean what the user expects."""


class NotebookError(RuntimeError):
    """A notebook failed. The message names it, the cell and the cause."""
