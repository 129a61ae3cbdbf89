"""Compiling kernels once for each set of constants, and keeping the result on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba

# Kernels allocate nothing, so they need no reference counts. Contraction gives fused
# multiply-adds; the other fast-math flags would assume NaN away.
_OPTIONS = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
Constants = tuple[tuple[str, int], ...]

_PACKAGE = Path(__file__).parent

# Kernels read these as compile-time constants; `Kernel.compiled` gives them their values.
LANES = HEADS = 1
SCORE: int = 0


class Helper:
    """A function that kernels inline. It sees the constants of the kernel that calls it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.function.__name__} can only be called from a kernel")


def _specialized(function: Any, constants: Constants) -> Any:
    """Copy a function with the constants in its globals, and likewise the helpers it calls."""
    names = function.__globals__ | dict(constants)
    for name in function.__code__.co_names:
        if isinstance(names.get(name), Helper):
            names[name] = _inlined(names[name], constants)
    return FunctionType(function.__code__, names, function.__name__)


@cache
def _inlined(helper: Helper, constants: Constants) -> Any:
    copy = _specialized(helper.function, constants)
    copy.__qualname__ = "_".join([copy.__name__, *(f"{name}{value}" for name, value in constants)])
    return numba.njit(copy, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)


@cache
def _source_stamp(folder: Path) -> str:
    """Hash the files that a kernel may inline from, as Numba's cache watches only its own."""
    files = sorted({*folder.glob("*.py"), *_PACKAGE.glob("*.py")})
    return f"{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


class Kernel:
    """A Numba function that releases the GIL. Call `compiled(dtype, **constants)` to get it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.compiled: Callable[..., Callable[..., Any]] = cache(self._compile)

    def _compile(self, dtype: object = "", **constants: int) -> Any:
        source = self._function
        copy = _specialized(source, tuple(constants.items()))
        # One cache file for each variant: processes that compile different variants into one
        # shared Numba index can overwrite each other's entries.
        stamp = _source_stamp(Path(source.__code__.co_filename).parent)
        copy.__qualname__ = "_".join(map(str, [source.__name__, dtype, *constants.values(), stamp]))
        loop = numba.njit(copy, nogil=True, **_OPTIONS)
        with suppress(RuntimeError):  # nowhere is writable, so each process compiles for itself
            loop.enable_caching()
        return loop


def lanes_for(width: int, most: int = 64, least: int = 8) -> int:
    """The tile width for rows of `width`: a power of two, which bounds the number of variants."""
    return min(max(least, 1 << (width - 1).bit_length()), most)
