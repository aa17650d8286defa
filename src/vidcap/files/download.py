"""Downloads with progress, retries and checksums."""

import hashlib
import logging
import re
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

from vidcap.errors import VidcapError

RETRIES = 3
_TIMEOUT_SECONDS = 60
_WORTH_RETRYING = (408, 429)
_CHECKSUM = re.compile(r"md5:[0-9a-f]{32}|sha1:[0-9a-f]{40}|sha256:[0-9a-f]{64}")
_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype\s+html|html|head|body|error)\b",
    re.IGNORECASE | re.DOTALL,
)
_BY_HAND = "Check the address, or download the file yourself and give its path."


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_web_page(start: bytes) -> bool:
    """Whether a file that starts so is a server's error or sign-in page."""
    return _WEB_PAGE.match(start[:4096]) is not None


def _file_name(url: str) -> str:
    """A file keeps its name, which may tell its split."""
    try:
        name = PureWindowsPath(unquote(urlsplit(url).path)).name.strip(". ")
    except ValueError as error:
        raise VidcapError(f"{url} is not a valid address ({error}). {_BY_HAND}") from error
    return name or "download"


def download(url: str, folder: Path, checksum: str | None = None, retries: int = RETRIES) -> Path:
    """Fetch a file into `folder`, unless one of its name is there and matches the checksum."""
    import pooch
    import requests

    path = folder / _file_name(url)
    checksum = None if checksum is None else checksum.strip().lower()
    if checksum is not None and not _CHECKSUM.fullmatch(checksum):
        raise VidcapError(
            f'The checksum of {url} is "{checksum}". Write "sha256:" and 64 hexadecimal digits, '
            'or "md5:" and 32.'
        )
    fetch = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS)

    # pooch tries again after a ValueError or a network error, but not after a VidcapError.
    def fetch_and_check(url: str, scratch: str, cache: object) -> None:
        logging.getLogger(__name__).info("Downloading %s", url)
        try:
            fetch(url, scratch, cache)
        except requests.HTTPError as error:
            status = error.response.status_code if error.response is not None else 500
            if status < 500 and status not in _WORTH_RETRYING:
                raise VidcapError(f"{url} answered with error {status}. {_BY_HAND}") from error
            raise
        _check(url, Path(scratch), checksum)

    cache = pooch.create(
        path.parent,
        base_url="",
        registry={path.name: checksum},
        urls={path.name: url},
        retry_if_failed=retries,
    )
    try:
        cache.fetch(path.name, downloader=fetch_and_check)
    except (OSError, ValueError) as error:
        raise VidcapError(f"{url} could not be downloaded: {error}. {_BY_HAND}") from error
    return path


def _check(url: str, file: Path, checksum: str | None) -> None:
    with file.open("rb") as handle:
        start = handle.read(4096)
        if not start or is_web_page(start):
            sent = "a web page" if start else "nothing"
            raise VidcapError(f"{url} sent {sent} in place of the file. {_BY_HAND}")
        if checksum is not None:
            algorithm = checksum.partition(":")[0]
            handle.seek(0)
            found = f"{algorithm}:{hashlib.file_digest(handle, algorithm).hexdigest()}"
            if found != checksum:
                raise ValueError(f"its checksum is {found}, not {checksum}")
