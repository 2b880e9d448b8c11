"""Compressed model files: a limit on what they unpack to, and one message for any damage."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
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

_BUFFER_BYTES = 1 << 20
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


class _Metered(io.RawIOBase):
    def __init__(self, stream: Any, path: Path) -> None:
        self._stream, self._path, self._size = stream, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(memoryview(buffer)[:_BUFFER_BYTES])
        self._size += count
        check_unpacked(self._size, self._path)
        return count


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain, gzip or xz file, which its first bytes tell apart."""
    with path.open("rb") as file:
        magic = file.peek()
        unpack: Any = lzma.open if magic.startswith(b"\xfd7zXZ\0") else None
        unpack = gzip.open if magic.startswith(b"\x1f\x8b") else unpack
        if unpack is None:
            yield file
            return
        with unpack(file) as packed:
            yield io.BufferedReader(_Metered(packed, path), _BUFFER_BYTES)
            # The checksum is at the very end, past anything that a reader needs.
            rest = _Metered(packed, path)
            while rest.read(_BUFFER_BYTES):
                pass
