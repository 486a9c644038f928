"""Keeps compiled libraries on disk, for any number of threads and processes.

An entry is a folder, named by its key. It is filled under another name and then
renamed, so it is whole or absent, and it never changes afterwards.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from sluice._errors import Error

# The version of the layout.
_FORMAT = "v1"
_CHECKSUM = "checksum"


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_root() -> Path:
    if chosen := os.environ.get("SLUICE_CACHE_DIR"):
        return Path(chosen).absolute() / _FORMAT
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(caches).absolute() / "sluice" / _FORMAT


def _sum_up(entry: Path) -> bytes:
    files = sorted(file for file in entry.iterdir() if file.name != _CHECKSUM)
    return "".join(f"{hash_file(file)}  {file.name}\n" for file in files).encode()


def _is_whole(entry: Path) -> bool:
    """Loading a library that a crash has cut short could end the process."""
    try:
        return (entry / _CHECKSUM).read_bytes() == _sum_up(entry)
    except OSError:
        return False


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Spares the others the same work. The lock ends with its process."""
    with path.open("a") as file:
        # Some file systems have no locks, and renaming is safe without one.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _create(entry: Path, fill: Callable[[Path], None]) -> None:
    with tempfile.TemporaryDirectory(dir=entry.parent, prefix="new-") as scratch:
        new = Path(scratch, "entry")
        new.mkdir()
        fill(new)
        (new / _CHECKSUM).write_bytes(_sum_up(new))
        if entry.exists() and not _is_whole(entry):
            shutil.rmtree(entry, ignore_errors=True)
        try:
            new.rename(entry)
        except OSError:
            if not _is_whole(entry):
                raise


def find_or_create(key: str, fill: Callable[[Path], None]) -> Path:
    """Gives the entry's folder. If there is none, `fill` writes its files."""
    entry = _get_root() / key
    if _is_whole(entry):
        return entry
    try:
        # Entries are code that this user will run.
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _locked(entry.with_suffix(".lock")):
            if not _is_whole(entry):
                _create(entry, fill)
    except OSError as error:
        raise Error(
            f"cannot write to the cache: {error}; SLUICE_CACHE_DIR chooses another"
        ) from error
    return entry
