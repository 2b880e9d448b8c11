"""How kernels are compiled."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with strict floating point, cache on disk, and release the interpreter lock."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder sums and fuse them with products."""
    return _compiled(function, fastmath={"contract", "reassoc"})


def inlined(function: Function) -> Function:
    """Compile as part of each kernel that calls it, under that kernel's rules."""
    return cast("Function", numba.njit(inline="always")(function))


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        # Numba tries NUMBA_CACHE_DIR, the installation, then the user's cache folder.
        dispatcher.enable_caching()
    except RuntimeError:
        _Notice.remedy = "Set NUMBA_CACHE_DIR to a writable folder to keep them for later runs."
    return cast("Function", dispatcher)


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait when a kernel is not in the cache."""

    remedy = "Later runs will start sooner."

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("surefoot."):
            _say_once(f"Surefoot is compiling its kernels for this machine. {self.remedy}")

    def on_end(self, compilation: Any) -> None:
        pass


@cache
def _say_once(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


event.register("numba:compile", _Notice())
