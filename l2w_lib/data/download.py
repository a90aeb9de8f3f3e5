"""The real data: from the folder in L2W_DATA, or downloaded once, retried and checked against its SHA-256."""

import errno
import gzip
import hashlib
import itertools
import json
import os
import re
import ssl
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import requests
from requests.adapters import HTTPAdapter, Retry

from l2w_lib.errors import InputError
from l2w_lib.files import cache_folder, cannot_write, lock, scratch_folder, write_atomically
from l2w_lib.progress import announce, progress

LONGEST_WAIT = 30  # seconds that a server may ask us to wait; beyond them the download fails at once


class Busy(Exception):
    """No `OSError`, which the libraries in between would wrap."""


def _allow_pause(seconds: float) -> None:
    if seconds > LONGEST_WAIT:
        raise Busy(f"the server is busy, and asks to be left for {seconds:.0f} s. Try again then")
    announce(f"The server is busy, and asks for a pause of {seconds:.0f} s.")


class BoundedRetry(Retry):
    def get_retry_after(self, response: Any) -> float | None:
        if asked := super().get_retry_after(response):
            _allow_pause(asked)
        return asked


def _heed_hub(response: Any) -> None:
    """The hub names its pause in one of two headers."""
    if response.status_code == 429 or response.status_code >= 500:
        reset = re.findall(r"\bt=(\d+)", response.headers.get("RateLimit", "")) if response.status_code == 429 else []
        if pauses := [*re.findall(r"^\d+", response.headers.get("Retry-After", "")), *reset]:
            _allow_pause(max(map(int, pauses)))


@contextmanager
def bounded_hub_waits() -> Iterator[None]:
    from huggingface_hub import get_session

    hooks = get_session().event_hooks["response"]
    before = hooks.copy()
    hooks[:] = dict.fromkeys([*hooks, _heed_hub])
    try:
        yield
    finally:
        hooks[:] = before


RETRY = BoundedRetry(
    4, connect=1, other=0, status_forcelist=[429, *range(500, 600)], backoff_factor=1, raise_on_status=False
)
TIMEOUT = 30  # seconds of silence
MEGABYTE = 2**20
# By the name of the exception's class, since `requests` and the hub's `httpx` each have their own.
CAUSES = {
    "Timeout": "the server did not answer in time. Try again later",
    "ConnectError": "there is no connection to the server. Check the network",
    "ChunkedEncodingError": "the connection broke off. Try again",
    "ProtocolError": "the connection broke off. Try again",
    "ConnectionError": "there is no connection to the server. Check the network",
}


class DownloadError(Exception):
    """This source failed, and another may work."""

    def __init__(self, source: str, cause: str) -> None:
        super().__init__(f"Could not download {source}: {cause}.")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cause(error: Exception) -> str:
    links = list(_chain(error))
    names = " ".join(type(link).__name__ for link in links)
    status = next(filter(None, (getattr(getattr(link, "response", None), "status_code", 0) for link in links)), 0)
    if "Proxy" in names or status == 407:
        return "the proxy refused or did not answer. Check HTTPS_PROXY"
    if any(isinstance(link, ssl.SSLError) for link in links):
        return "TLS failed. If a firewall signs traffic, name its certificate in REQUESTS_CA_BUNDLE and SSL_CERT_FILE"
    if status == 429 or status >= 500:
        return f"the server is busy or failing (HTTP {status}). Try again later"
    if status:
        return f"the server {'has no such file' if status == 404 else 'or a proxy refused'} (HTTP {status})"
    if "Offline" in names:
        return "HF_HUB_OFFLINE is set"
    return next((cause for name, cause in CAUSES.items() if name in names), str(error).rstrip("."))


def holds(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def from_web(url: str, sha256: str) -> bytes:
    try:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=RETRY))
            response = session.get(url, stream=True, timeout=TIMEOUT)
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) // MEGABYTE
            content = b"".join(progress(response.iter_content(MEGABYTE), size, f"{Path(url).name} (MB)"))
    except Busy as error:
        raise DownloadError(url, str(error)) from None
    except (OSError, ValueError) as error:
        raise DownloadError(url, _cause(error)) from None
    if hashlib.sha256(content).hexdigest() == sha256:
        return content
    if "html" in response.headers.get("Content-Type", ""):
        raise DownloadError(url, "a web page came in its place. Sign in to the proxy or the Wi-Fi that sent it")
    raise DownloadError(url, "it has the wrong checksum, and was discarded")


def from_hub(repository: str, revision: str, name: str, sha256: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    source = f"{name} of {repository} on Hugging Face"
    try:
        with bounded_hub_waits():
            path = Path(hf_hub_download(repository, name, revision=revision, local_dir=folder))
    except Exception as error:  # the hub's errors, httpx's and Xet's have no common base
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise cannot_write(folder.parent / name, error) from None
        raise DownloadError(source, _cause(error)) from None
    if not holds(path, sha256):
        raise DownloadError(source, "it has the wrong checksum, and was discarded")
    return path


REVIEWS_URL = "https://raw.githubusercontent.com/ccsasuke/man/b57b4c14340db1ca7bffb5d9737b7c2601dc8df2/data/fdu-mtl/"
REVIEWS_SHA256: dict[str, str] = json.loads((Path(__file__).parent / "checksums.json").read_text())
GLOVE_URL = (
    "https://github.com/piskvorky/gensim-data/releases/download/glove-wiki-gigaword-50/glove-wiki-gigaword-50.gz"
)
GLOVE_SHA256 = "5c55f98957aa9fed8d2ac5fb1dcff57af3b23c5a3ee7af3f7945f8d49198eb24"
GLOVE_HUB = ("stanfordnlp/glove", "1db2080b2d94def6e5b0386a523102f9d8849e9d", "glove.6B.zip")
GLOVE_HUB_SHA256 = "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837"
GLOVE_MEMBER = "glove.6B.50d.txt"
GLOVE_ROWS_SHA256 = "2a7f1b407bb6e244728f4559588abfc1f62d07e7819a342ead478ffba4697830"
SYNONYMS = "synonyms/counterfitted_neighbors.json"
SYNONYMS_URL = (
    "https://raw.githubusercontent.com/robinjia/certified-word-sub/42006fe9ea68663443be794a96d9daccfc664dc4/data/"
    "counterfitted_neighbors.json"
)
SYNONYMS_SHA256 = "103247143f39bd5dd66850f3a912393392641dbd98093c61e2b24a4cc8a96fb0"
ADVGLUE = "advglue/dev_ann.json"
ADVGLUE_URL = (
    "https://raw.githubusercontent.com/adversarialglue/adversarialglue.github.io/"
    "d01eec21fb632721f7d95e51471d4d1b5b40f8a8/dataset/dev_ann.json"
)
ADVGLUE_SHA256 = "c30d236d15577530d9cd62419e1f4116b1835391d373fef51a2a7328ea1b2be3"
REMEDY = "You can also set L2W_DATA to a folder that holds {} (see docs/data.md). `l2w run demo` needs no data."


def _given(part: str) -> Path | None:
    root = os.environ.get("L2W_DATA")
    if root and not (Path(root).expanduser() / part).is_dir():
        raise InputError(f"L2W_DATA is {root}, which has no folder {part}/. Correct it, or unset it to download.")
    return Path(root).expanduser().absolute() / part if root else None


def _downloads() -> Path:
    return cache_folder() / "downloads"


@cache
def fetch(url: str, sha256: str, path: Path) -> Path:
    """Download unless the right bytes are there. A broken or wrong download leaves nothing behind."""
    if not holds(path, sha256):
        try:
            write_atomically(path, from_web(url, sha256))
        except DownloadError as error:
            raise InputError(f"{error} {REMEDY.format(f'{path.parent.name}/{path.name}')}") from None
    return path


def reviews_folder() -> Path:
    if given := _given("fdu-mtl"):
        return given
    folder = _downloads()
    for name, sha256 in REVIEWS_SHA256.items():
        fetch(REVIEWS_URL + name, sha256, folder / "fdu-mtl" / name)
    return folder / "fdu-mtl"


def rows_digest(lines: Iterable[bytes]) -> str:
    """SHA-256 of the first 50,000 words and their float32 values, however a copy prints its numbers."""
    digest = hashlib.sha256()
    for word, *numbers in filter(None, map(bytes.split, itertools.islice(lines, 50_000))):
        digest.update(word + b" " + np.array(numbers, "<f4").tobytes())
    return digest.hexdigest()


def _glove_from_web() -> bytes:
    return gzip.decompress(from_web(GLOVE_URL, GLOVE_SHA256)).partition(b"\n")[2]  # the first line counts the rows


def _glove_from_hub() -> bytes:
    with scratch_folder(_downloads()) as scratch:
        return zipfile.Path(from_hub(*GLOVE_HUB, GLOVE_HUB_SHA256, scratch), GLOVE_MEMBER).read_bytes()


def _download_glove() -> bytes:
    failures = []
    for source in (_glove_from_web, _glove_from_hub):
        try:
            content = source()
            if rows_digest(content.splitlines()) == GLOVE_ROWS_SHA256:
                return content
            failures.append("A download of GloVe holds other words or values than expected, and was discarded.")
        except DownloadError as error:
            failures.append(str(error))
    raise InputError(" ".join([*failures, REMEDY.format(f"glove/{GLOVE_MEMBER}")]))


def glove_file() -> Path:
    if given := _given("glove"):
        for path in itertools.chain(sorted(given.glob("glove.6B.50d*.txt")), sorted(given.glob("*.txt"))):
            return path
        raise InputError(f"{given} holds no .txt file. Put {GLOVE_MEMBER} there, or set `embeddings` to your own.")
    path = _downloads() / GLOVE_MEMBER
    with lock(_downloads() / "glove.lock"):
        if not path.exists():
            write_atomically(path, _download_glove())
    return path


def _given_or_fetched(name: str, url: str, sha256: str) -> Path:
    """A file that not every run needs, so L2W_DATA may lack it."""
    root = os.environ.get("L2W_DATA")
    if root and (given := Path(root).expanduser().absolute() / name).is_file():
        return given
    return fetch(url, sha256, _downloads() / name)


def synonyms_file() -> Path:
    return _given_or_fetched(SYNONYMS, SYNONYMS_URL, SYNONYMS_SHA256)


def advglue_file() -> Path:
    return _given_or_fetched(ADVGLUE, ADVGLUE_URL, ADVGLUE_SHA256)


def downloaded() -> list[Path]:
    """The files that we fetched, known by their content."""
    checksums = {f"fdu-mtl/{name}": sha256 for name, sha256 in REVIEWS_SHA256.items()}
    checksums |= {SYNONYMS: SYNONYMS_SHA256, ADVGLUE: ADVGLUE_SHA256}
    found = [_downloads() / name for name, sha256 in checksums.items() if holds(_downloads() / name, sha256)]
    with suppress(OSError, ValueError), (_downloads() / GLOVE_MEMBER).open("rb") as file:
        if rows_digest(file) == GLOVE_ROWS_SHA256:
            found.append(_downloads() / GLOVE_MEMBER)
    return found
