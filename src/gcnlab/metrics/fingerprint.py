"""A hash of what a function computes, which is the same in every process.

It follows the function's bytecode to the globals, closures and helpers that it uses. So it also
serves a lambda or a function in a notebook, which have no source file of their own.
"""

import dis
import hashlib
import pickle
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from functools import partial
from importlib import import_module
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes)


def fingerprint(*values: Any) -> str:
    """Hash the values. If one cannot be read, the result is new each time, so no run is reused."""
    digest = hashlib.sha256()
    try:
        for part in _Reader().parts(values):
            digest.update(part.encode() + b"\0")
    except Exception:  # a user's objects can raise anything when they are pickled
        return f"unversioned-{uuid.uuid4().hex}"
    return digest.hexdigest()[:32]


def _library(module_name: str | None) -> str | None:
    """Name an installed module with its version. Return None for a module of the user's."""
    top = (module_name or "").partition(".")[0]
    if top in sys.stdlib_module_names:
        return module_name
    package = sys.modules.get(top)
    path = getattr(package, "__file__", None) or ""
    is_installed = "-packages" in path or path.startswith(sysconfig.get_path("purelib"))
    version = getattr(package, "__version__", None)
    return f"{module_name} {version}" if is_installed and version else None


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


class _Reader:
    """Describes values as text, leaving out addresses, file names and line numbers."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}  # holding each value keeps its id unique

    def parts(self, value: Any) -> Iterator[str]:
        if isinstance(value, _PLAIN):
            yield repr(value)
        elif isinstance(value, tuple):
            yield f"tuple of {len(value)}"
            for member in value:
                yield from self.parts(member)
        elif id(value) in self._seen:
            yield f"value {self._seen[id(value)][0]}"
        else:
            self._seen[id(value)] = len(self._seen), value
            yield type(value).__name__
            yield from self.parts(_contents(value))


def _contents(value: Any) -> Any:
    """Return the simpler values that determine how this one behaves."""
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, set | frozenset):  # their order differs from process to process
        return tuple(sorted(map(fingerprint, value)))
    if isinstance(value, Mapping):
        return tuple(value.items())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, ModuleType):
        return _library(value.__name__)  # what is used of a user's module is read with its user
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        return _function_contents(value)
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    if isinstance(value, type):
        return _class_contents(value)
    if hasattr(value, "__wrapped__"):  # such as a cached function, which pickles by name alone
        return value.__wrapped__
    if _library(type(value).__module__) is None and hasattr(value, "__dict__"):
        return type(value), vars(value)
    return type(value), hashlib.sha256(pickle.dumps(value)).hexdigest()


def _class_contents(kind: type) -> Any:
    if library := _library(kind.__module__):
        return library, kind.__qualname__
    own = {
        name: member
        for name, member in vars(kind).items()
        if name == "__call__" or not name.startswith(("__", "_abc"))
    }
    return own, kind.__bases__


def _function_contents(function: FunctionType) -> Any:
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    # A library's closure may hold the user's values, and its decorator the user's function.
    if library := _library(function.__globals__.get("__name__")):
        wrapped = getattr(function, "__wrapped__", None)
        return library, function.__qualname__, closure if wrapped is None else wrapped

    steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
    read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    used = {name: function.__globals__[name] for name in sorted(read & function.__globals__.keys())}
    imported = [import_module(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
    names = sorted({name for code in _nested(function.__code__) for name in code.co_names})
    members = _members([*used.values(), *closure, *imported], names)
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, closure, used, imported, members


def _members(values: list[Any], names: list[str]) -> list[Any]:
    """Return what goes by these names in the user's modules among `values`, and in those within."""
    found = list(values)
    seen = set()
    for value in found:  # which grows on the way
        if isinstance(value, ModuleType) and value not in seen and not _library(value.__name__):
            seen.add(value)
            found += [vars(value)[name] for name in names if name in vars(value)]
    return found[len(values) :]
