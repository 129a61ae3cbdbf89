"""The aggregators, norms, skips and decoders that a `Spec` can name, and the options of each."""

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
from gcnlab.spec.keys import Keys

PLUGIN_PREFIX = "gcnlab_plugin_"


@dataclass(frozen=True)
class Component:
    """One choice of aggregator, norm, skip or decoder, either built in or registered by a user."""

    options: tuple[str, ...] = ()  # the keys that act only while this component is chosen
    owns_weights: bool = False  # an aggregator that includes its own linear transform
    widths: int = 0  # the channel counts its constructor takes; with two, no norm fits inside it
    hint: str = ""  # follows its name in messages
    # The rest describes a registered module.
    build: Callable[..., Any] | None = None
    defaults: dict[str, Any] = field(default_factory=dict)  # of its options
    takes_bias: bool = False
    code: str | None = None  # a hash of its source file, if it has one


# The neighbourhood norms that remember earlier snapshots of a graph that grows.
STATEFUL_NORMS = ("frozen", "frozen_fixed", "window", "window_fixed")
_ATTENTION = ("heads", "attention_dropout")
_TRIPLES = ("inverse_vectors", "loss", "negatives", "penalty")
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
        **dict.fromkeys(["frozen", "frozen_fixed"], Component(("hops", "beta"))),
        **dict.fromkeys(["window", "window_fixed"], Component(("window", "beta"))),
        **dict.fromkeys(["batch", "layer", "graph", "pair", "node"], Component()),
    },
    "residual": {
        **dict.fromkeys(["none", "add", "linear", "scaled"], Component()),
        "initial": Component(("alpha", "lambda_")),
        "dense": Component(),
    },
    "decoder": {
        "none": Component(),
        **dict.fromkeys(["distmult", "complex"], Component(_TRIPLES)),
        "pair": Component(("heuristics",), hint=", as in link prediction"),
    },
}


def owners(option: str) -> dict[str, Component]:
    """Return the components that declare this option, by `key=name`."""
    return {
        f"{key}={name}": component
        for key, family in COMPONENTS.items()
        for name, component in family.items()
        if option in component.options
    }


def describe_owners(option: str) -> str:
    """Say which components declare this option, as in "aggregate=gat or aggregate=gatv2"."""
    return " or ".join(name + component.hint for name, component in owners(option).items())


# The keys that belong to no component.
COMMON_KEYS = frozenset(key for key in Keys.model_fields if not owners(key))
# A registered module's argument with one of these names keeps its default, and is not a key.
_RESERVED = {*COMMON_KEYS, *_TRIPLES, "heuristics", "lambda_"}
_RESERVED |= {*dir(Keys), "but", "component", "resolved", "settings"}


def register_aggregator[Module: Callable[..., Any]](name: str, module: Module) -> Module:
    """Register a graph layer of your own as `aggregate=name`, and return it.

    Args:
        name: Letters, digits, `_` and `-`.
        module: A module class whose `forward` takes x [nodes, channels] and `edge_index` or
            `graph`. If its constructor needs `(in_channels, out_channels)`, it is the whole
            convolution. If it needs `(channels)` or nothing, it follows the block's linear layer.
            Its arguments that default to a number, string or boolean become `Spec` keys.

    >>> layer = gcnlab.register_aggregator("my_sage", gcnlab.nn.SAGEConv)
    >>> gcnlab.Spec(aggregate="my_sage", aggr="sum")
    Spec(aggregate='my_sage', aggr='sum')
    """
    _register("aggregate", name, module, most_widths=2)
    return module


def register_norm[Module: Callable[..., Any]](name: str, module: Module) -> Module:
    """Register a normalisation layer of your own as `norm=name`, and return it.

    The arguments are `register_aggregator`'s, except that the module's constructor needs
    `(channels)` or nothing, and its `forward` may take x [nodes, channels] alone.

    >>> layer = gcnlab.register_norm("my_norm", torch.nn.LayerNorm)
    >>> gcnlab.Spec(norm="my_norm", eps=0.1)
    Spec(norm='my_norm', eps=0.1)
    """
    _register("norm", name, module, most_widths=1)
    return module


def _register(key: str, name: str, module: Callable[..., Any], most_widths: int) -> None:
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
    options = {option: value for option, value in defaults.items() if option not in _RESERVED}
    COMPONENTS[key][name] = Component(
        options=tuple(options),
        owns_weights=len(needed) == 2,
        widths=len(needed),
        build=module,
        defaults=options,
        takes_bias="bias" in defaults,
        code=code_hash(module),
    )


def code_hash(module: Any) -> str | None:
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
    """Run a Python file that registers components."""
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
