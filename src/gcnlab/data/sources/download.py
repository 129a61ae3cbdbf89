"""Downloading one file of a built-in data set, with retries and a checksum."""

import hashlib
import tarfile
import time
import tomllib
import zipfile
from pathlib import Path

import pooch

from gcnlab.data import limits
from gcnlab.files import atomic_path

CHECKSUMS = tomllib.loads(Path(__file__).with_name("checksums.toml").read_text(encoding="utf-8"))
SECONDS_BEFORE_RETRIES = (1, 3)
_RETRY_STATUSES = {408, 429, 500, 502, 503, 504}


class DownloadError(Exception):
    """A download failed. The message says why in a few words."""

    def __init__(self, reason: str, can_retry: bool) -> None:
        super().__init__(reason)
        self.can_retry = can_retry


def download(address: str, path: Path) -> None:
    """Fetch `address` to `path`, which exists afterwards only if the file is intact."""
    for seconds in SECONDS_BEFORE_RETRIES:
        try:
            return _try_once(address, path)
        except DownloadError as error:
            if not error.can_retry:
                raise
        time.sleep(seconds)
    return _try_once(address, path)


def _try_once(address: str, path: Path) -> None:
    fetch = pooch.HTTPDownloader(timeout=30, chunk_size=1 << 16)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial:
            fetch(address, str(partial), None)
            if not _is_intact(partial, CHECKSUMS.get(path.name)):
                raise DownloadError(f"{path.name} arrived with a wrong checksum", can_retry=True)
    except OSError as error:  # the errors of requests are among these
        if (response := getattr(error, "response", None)) is not None:
            status = response.status_code
            reason = f"HTTP {status} {response.reason}"
            raise DownloadError(reason, can_retry=status in _RETRY_STATUSES) from None
        is_local = error.errno is not None  # such as a full disk
        raise DownloadError(error.strerror or type(error).__name__, not is_local) from None


def _is_intact(path: Path, checksum: str | dict[str, str] | None) -> bool:
    if isinstance(checksum, str):
        return bool(pooch.file_hash(str(path)) == checksum)
    try:
        if checksum is None:
            with zipfile.ZipFile(path) as archive:
                limits.check_archive(archive, path)
                return archive.testzip() is None
        limits.check_text_size(path)
        with tarfile.open(path) as tar:
            found = {
                Path(member.name).name: hashlib.sha256(content.read()).hexdigest()
                for member in tar
                if member.isreg() and (content := tar.extractfile(member))
            }
        return checksum.items() <= found.items()
    except (tarfile.TarError, *limits.ZIP_DAMAGE):
        return False
