"""The aggregators and norms that a `Spec` can name, built in or registered by the user."""

import hashlib
import importlib.machinery
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gcnlab.errors import InputError

PLUGIN_PREFIX = "gcnlab_plugin_"


@dataclass(frozen=True)
class Component:
    options: tuple[str, ...] = ()
    owns_weights: bool = False  # an aggregator that cannot be used without its own transform
    widths: int = 0  # how many its constructor takes; with two, no norm can reach inside it
    # The rest describes a registered module.
    build: Callable[..., Any] | None = None
    defaults: dict[str, Any] = field(default_factory=dict)
    code: str | None = None  # a hash of its source file, if it has one


# The neighbourhood norms that remember earlier snapshots of a graph that grows.
STATEFUL_NORMS = ("frozen", "frozen_fixed", "window", "window_fixed")
_ATTENTION = ("heads", "attention_dropout")
COMPONENTS: dict[str, dict[str, Component]] = {
    "aggregate": {
        "gcn": Component(("propagation",)),
        "cosine": Component(("temperature", "attention_dropout")),
        "gat": Component((*_ATTENTION, "value_dropout"), owns_weights=True),
        "gatv2": Component(_ATTENTION, owns_weights=True),
        "sage": Component(owns_weights=True),
        "rgcn": Component(("bases", "block_size", "relation_means"), owns_weights=True, widths=2),
        "none": Component(),
    },
    "norm": {
        "none": Component(),
        "neighborhood": Component(("hops", "beta", "pooled")),
        "neighborhood_fixed": Component(("hops", "beta", "pooled")),
        "frozen": Component(("hops", "beta")),
        "frozen_fixed": Component(("hops", "beta")),
        "window": Component(("window", "beta")),
        "window_fixed": Component(("window", "beta")),
        **{name: Component() for name in ("batch", "layer", "graph", "pair", "node")},
    },
}


def owners(option: str) -> list[str]:
    """The components that declare this option, as `key=name`."""
    return [
        f"{key}={name}"
        for key, family in COMPONENTS.items()
        for name, component in family.items()
        if option in component.options
    ]


def register_aggregator[ModuleClass: Callable[..., Any]](
    name: str, module: ModuleClass
) -> ModuleClass:
    """Makes `aggregate=name` build this module, whose `forward` takes (x, graph or edge_index).

    If its constructor needs `(channels)` or nothing, it mixes features that the block has
    already transformed. If it needs `(in_channels, out_channels)`, it is the whole convolution.
    Its arguments with a number, text or boolean as default become `Spec` keys.
    """
    return _register("aggregate", name, module, most_widths=2)


def register_norm[ModuleClass: Callable[..., Any]](name: str, module: ModuleClass) -> ModuleClass:
    """Makes `norm=name` build this module, whose `forward` takes x and may take the graph.

    Its constructor needs `(channels)` or nothing. Its arguments with a number, text or boolean
    as default become `Spec` keys.
    """
    return _register("norm", name, module, most_widths=1)


def _register[ModuleClass: Callable[..., Any]](
    key: str, name: str, module: ModuleClass, most_widths: int
) -> ModuleClass:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(f"a component's name is letters, digits, _ and -, not {name!r}")
    if name in COMPONENTS[key] and COMPONENTS[key][name].build is None:
        raise InputError(f"{key}={name} is built in; register yours under another name")
    arguments = [
        argument
        for argument in inspect.signature(module).parameters.values()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    needed = [argument.name for argument in arguments if argument.default is argument.empty]
    if len(needed) > most_widths:
        raise InputError(
            f"{key}={name} needs the arguments {', '.join(needed)}; "
            f"all but {most_widths} channel count(s) must have defaults"
        )
    defaults = {a.name: a.default for a in arguments if isinstance(a.default, int | float | str)}
    COMPONENTS[key][name] = Component(
        tuple(defaults), len(needed) == 2, len(needed), module, defaults, _code_hash(module)
    )
    return module


def _code_hash(module: Any) -> str | None:
    """Covers its file, and the imported files beside it, as a class may lean on any of them."""
    path = getattr(sys.modules.get(getattr(module, "__module__", "")), "__file__", None)
    name = getattr(module, "__qualname__", "<unnamed>")
    # A class made inside a function may close over values that its file does not show.
    if path is None or "<" in name or not Path(path).is_file():
        return None
    loaded = (
        getattr(other, "__dict__", {}).get("__file__") for other in list(sys.modules.values())
    )
    folder = str(Path(path).parent)
    files = sorted({file for file in loaded if file and file.rpartition(os.sep)[0] == folder})
    sources = [Path(file).read_bytes() for file in files if Path(file).is_file()]
    code = b"".join([name.encode(), Path(path).read_bytes(), *sources])
    return hashlib.sha256(code).hexdigest()[:32]


def load_plugin(path: str | Path) -> None:
    """Runs a Python file that registers components."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"there is no plugin file {path}")
    name = PLUGIN_PREFIX + hashlib.sha256(bytes(file)).hexdigest()[:12]
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(file)
    sys.modules[name] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so that it can import the files beside it
    try:
        # Compiled afresh: cached bytecode misses an edit made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"plugin {path}{where}: {type(error).__name__}: {error}") from error
