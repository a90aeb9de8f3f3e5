"""The sizes past which input is refused."""

from l2w_lib.errors import InputError

MAX_BYTES = 512 * 2**20  # of a file or folder, both on disk and after decompression
MAX_CELLS = 50_000_000  # rows times columns
MAX_TEXT_CHARACTERS = 1_000_000
MAX_CLASSES = 1_000


def check_bytes(size: int, when: str = "on disk") -> None:
    """Refuse input of more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(f"its size {when} is over the limit of {MAX_BYTES / 2**20:g} MiB. Save a sample of its rows.")


def check_cells(cells: int) -> None:
    """Refuse a table of more than `MAX_CELLS`."""
    if cells > MAX_CELLS:
        raise InputError(f"it is over the limit of {MAX_CELLS:,} cells. Keep only the text and label columns.")


def count_lines(text: str) -> int:
    """Count the lines of a text without building them, to know its cells before parsing it."""
    return max(text.count("\n"), text.count("\r"))


def check_text(text: str, place: str) -> None:
    """Refuse a text of more than `MAX_TEXT_CHARACTERS`."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"the text at {place} has {len(text):,} characters, over the limit of {MAX_TEXT_CHARACTERS:,}. "
            "Shorten or remove it."
        )
