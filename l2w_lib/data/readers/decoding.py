"""Turn bytes into text, and text into lines."""

import codecs
import re

from l2w_lib.errors import InputError

from .options import option
from .table import Log, listing

_SAMPLE = 200_000
_MARKS = {  # UTF-32 comes first, because its little-endian mark begins with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WIDE = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_NOT_LATIN = ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc_jp", "gb18030", "big5", "cp949"]
# Bytes that are not UTF-8, as "surrogateescape" leaves them, to the characters that they mean on Western Windows.
_WESTERN = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


def decode(data: bytes, encoding: str | None, log: Log) -> str:
    """Decode with the given encoding, else the one that is marked, else UTF-8, else a guess that is logged."""
    encoding = encoding or next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None and data.count(0, 0, _SAMPLE) > min(len(data), _SAMPLE) / 10:
        encoding = _detect(data[:_SAMPLE], _WIDE)
    try:
        text = data.decode(encoding or "utf-8")
    except ValueError as error:
        if encoding:
            raise InputError(f"it is not valid {encoding} ({error}). Name another {option('encoding')}.") from error
        text, encoding = _guess(data, log)
    start = text[:_SAMPLE]
    if len(re.findall(r"[\0-\x08\x0e-\x19]", start)) > 2 + len(start) / 50:
        raise InputError(f"it holds binary data, not text. Save it as CSV, or name its {option('encoding')}.")
    log.choices["encoding"] = encoding or "utf-8"
    return text.removesuffix("\x1a").lstrip("\ufeff")


def _guess(data: bytes, log: Log) -> tuple[str, str]:
    escaped = data.decode("utf-8", "surrogateescape")
    stray = len(data) - len(escaped.encode("utf-8", "ignore"))
    runs = re.findall(rb"[\x80-\xff]+", data)
    high = sum(map(len, runs))
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:_SAMPLE].rsplit(b"\n", 1)[0]
    # Latin code pages differ in a few letters, too few for statistics: detection is for the other scripts.
    if stray > high / 2 and high > 2 * len(runs) and (encoding := _detect(sample, _NOT_LATIN)):
        text = data.decode(encoding, "replace")
    elif stray == high or (stray > high / 2 and high > 2 * len(runs)):
        text, encoding = data.decode("cp1252", "replace"), "cp1252"
    else:
        text, encoding = escaped.translate(_WESTERN), "utf-8 with stray cp1252 bytes"
    found = re.search(r"[^\0-\x7f]", text)
    at = found.start() if found else 0
    log.doubts.append(
        f"Not valid UTF-8, so read as {encoding}, giving {listing([text[max(at - 15, 0) : at + 15]])}. "
        f"If letters look wrong, name the {option('encoding')}."
    )
    return text, encoding


def _detect(sample: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=candidates).best()
    return best.encoding if best else None


def split_lines(text: str) -> list[str]:
    """Split into lines that keep their ends. Unlike `str.splitlines`, leave form feeds and the like inside a text."""
    ends_in_returns = re.match(r"[^\r\n]*\r+[^\r\n]", text) or text.count("\r") > 2 * text.count("\n")
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+" if ends_in_returns else r"[^\n]*\n|[^\n]+", text)
