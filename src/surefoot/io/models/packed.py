"""Model files in archives: a limit on what they unpack to, and one message for any damage."""

import gzip
import lzma
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from surefoot.io.tables.parts import damaged
from surefoot.io.tables.sources import file_errors
from surefoot.model.errors import SurefootError
from surefoot.model.limits import MAX_MODEL_BYTES, check_size

MAX_EXPANSION = 500
"""A file may unpack to this many times its size, or to `FREE_BYTES` if that is more."""
FREE_BYTES = 250_000_000

BLOCK_BYTES = 1 << 20
_UNPACKING_FAULTS = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
# What an index or a header of the wrong shape raises when it is used.
_CONTENT_FAULTS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


@contextmanager
def model_errors(path: Path) -> Iterator[None]:
    """Name the file in every error. A reader raises a plain ValueError to call it damaged."""
    with file_errors(str(path)):
        size = path.stat().st_size
        if path.is_file() and not size:
            raise SurefootError(f"{path} is empty. Export or copy it again.")
        try:
            check_unpacked(size, path)
            yield
        except SurefootError as error:
            raise SurefootError(f"{path}: {error}") from None
        except KeyError as error:
            raise damaged(str(path), f"{error} is missing") from None
        except (*_UNPACKING_FAULTS, *_CONTENT_FAULTS) as error:
            raise damaged(str(path), error) from None


def check_unpacked(size: int, path: Path) -> None:
    """Refuse contents of `size` bytes that are past the limit, or out of all proportion."""
    check_size(size, MAX_MODEL_BYTES, "bytes", "Group similar states.")
    if size > max(FREE_BYTES, MAX_EXPANSION * path.stat().st_size):
        raise SurefootError(
            f"it unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If the model really is that large, save it without compression."
        )


def archived(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The name and the contents of each file in a plain or compressed tar."""
    if not tarfile.is_tarfile(path):
        raise ValueError("it is not a tar archive")
    with tarfile.open(path) as archive:
        size = 0
        for entry in archive:
            check_unpacked(size := size + entry.size, path)
            name = posixpath.normpath(f"./{entry.name}")
            # The tar of macOS adds a file "._NAME" beside each.
            if entry.isfile() and not posixpath.basename(name).startswith("._"):
                yield name, archive.extractfile(entry)  # type: ignore[misc]
        _verify(archive.fileobj, path)


@contextmanager
def only_file(path: Path) -> Iterator[IO[bytes]]:
    """The one file in a tar, as Storm packs it, or the contents of a file that is no tar."""
    if path.is_file() and tarfile.is_tarfile(path):
        files = archived(path)
        if not (first := next(files, None)):
            raise ValueError("the archive is empty")
        yield first[1]
        if other := next(files, None):
            raise SurefootError(f"it holds {other[0]} beside {first[0]}. Unpack the one to read.")
    else:
        with _opener(path)(path, "rb") as file:
            yield file


def _opener(path: Path) -> Any:
    """Surefoot 0.1 compressed without a tar, and stormpy saves plain text under any name."""
    for opener in (gzip.open, lzma.open) if path.is_file() else ():
        with opener(path) as file:
            try:
                file.read(1)
            except (gzip.BadGzipFile, lzma.LZMAError):
                continue
            _verify(file, path)
            return opener
    return open


def _verify(file: Any, path: Path) -> None:
    """Read on to the checksum, which is at the very end."""
    while file.read(BLOCK_BYTES):
        check_unpacked(file.tell(), path)


def write_archive(path: Path, files: Iterable[tuple[str, IO[bytes]]], gzip_level: int) -> None:
    """Save a tar: under xz if the name ends so, and otherwise under gzip."""
    is_xz = path.suffix.lower() == ".xz"
    with (
        path.open("wb") as file,
        lzma.LZMAFile(file, "wb", preset=1)
        if is_xz
        else gzip.GzipFile("", "wb", gzip_level, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for name, content in files:
            entry = tarfile.TarInfo(name)
            entry.size = content.seek(0, os.SEEK_END)
            content.seek(0)
            archive.addfile(entry, content)
