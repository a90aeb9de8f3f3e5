"""One file from the web or from Hugging Face: retried, checked against its SHA-256, and with any failure explained."""

import errno
import hashlib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter, Retry

from l2w_lib.files import cannot_write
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
