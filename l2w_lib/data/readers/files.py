"""Get the bytes of a file, unpacked and within the size limit."""

import gzip
import io
import zlib
from pathlib import Path

from l2w_lib.errors import InputError

from . import limits

_UNREADABLE = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the data. Run `git lfs pull` or download the data.",
    b"\xd0\xcf\x11\xe0": "it is an old .xls or a password-protected workbook. Save it as plain .xlsx or as CSV.",
    b"%PDF-": "it is a PDF document. Export the data as CSV.",
    b"\xfd7zXZ": "it is compressed with xz. Unpack it first.",
    b"\x28\xb5\x2f\xfd": "it is compressed with Zstandard. Unpack it first.",
    b"BZh91AY": "it is compressed with bzip2. Unpack it first.",
}


def read_bytes(path: Path) -> bytes:
    """Read a file, unpacking gzip whatever its name."""
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as stream:
        data = _read_within_limit(stream, "as read")  # a pipe has no size until it is read
    if data.startswith(b"\x1f\x8b"):
        try:
            data = _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)), "after decompression")
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"its gzip data is damaged or cut short ({error}). Copy or download it again.") from error
    for start, message in _UNREADABLE.items():
        if data.startswith(start):
            raise InputError(message)
    if data[257:263] in (b"ustar\0", b"ustar "):
        raise InputError("it is a tar archive. Unpack it and name the file or folder inside.")
    return data


def _read_within_limit(stream: io.BufferedIOBase, when: str) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(2**20):
        data.write(chunk)
        limits.check_bytes(data.tell(), when)
    return data.getvalue()
