"""Finding the layers of any module."""

import re
from collections.abc import Iterator
from typing import Any

from torch import nn

from gcnlab.models import Model, Network, UserModel
from gcnlab.models.block import Block
from gcnlab.nn.linear import Linear

_GRAPH_ARGUMENTS = {"edge_index", "graph", "adj", "adj_t"}
_CALLED_BY_PYG = ("propagate", "register_message_forward_hook")


def reads_edges(module: nn.Module) -> bool:
    if isinstance(module, Block):
        return module.hops > 0
    if all(hasattr(module, name) for name in _CALLED_BY_PYG):
        return True
    code = getattr(getattr(module.forward, "__wrapped__", module.forward), "__code__", None)
    arguments = code.co_varnames[: code.co_argcount] if code else ()
    return "Norm" not in type(module).__name__ and bool(_GRAPH_ARGUMENTS & {*arguments})


def plain_name(path: str) -> str:
    """Remove from a submodule's path the wrappers that a study puts around a user's module."""
    return re.sub(r"^(encoder\.)?adapter(\.module)?(\.|$)", "", path).replace(".module.", ".")


def encoder_of(model: nn.Module) -> nn.Module:
    """Return the submodule that embeds nodes for a decoder, or else the model itself."""
    return (getattr(model, "encoder", None) if isinstance(model, Network) else None) or model


def layers_of(model: nn.Module) -> dict[nn.Module, str]:
    """Find and name the graph layers, and the dense layers outside them."""
    return dict(_layers(encoder_of(model), ""))


def graph_layers_of(model: nn.Module) -> set[nn.Module]:
    """Find the graph layers. If the module propagates by hand, its dense layers stand in."""
    layers, own = layers_of(model), encoder_of(model)
    own = own.adapter.module if isinstance(own, UserModel) else own
    return {*filter(reads_edges, layers)} or ({*layers} if reads_edges(own) else set())


def _layers(module: nn.Module, path: str) -> Iterator[tuple[nn.Module, str]]:
    if isinstance(module, Model):
        yield from ((block, f"layer {number}") for number, block in enumerate(module.blocks, 1))
        for layer, name in ((module.input, "input"), (module.output, "output")):
            if layer is not None:
                yield layer, name
        return
    if isinstance(module, UserModel):
        yield from _layers(module.adapter.module, "")
        return
    holds_others = any(reads_edges(part) for part in module.modules() if part is not module)
    is_dense = isinstance(module, nn.Linear | Linear) or type(module).__name__ == "Linear"
    is_pyg_layer = hasattr(module, "propagate")
    if is_pyg_layer or is_dense or (path and reads_edges(module) and not holds_others):
        yield module, plain_name(path) or type(module).__name__
        return
    for name, child in module.named_children():
        yield from _layers(child, f"{path}.{name}" if path else name)


def first_argument(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return a layer's input features, or the source's if it got a (source, target) pair."""
    x = args[0] if args else kwargs.get("x", kwargs.get("input"))
    return x[0] if isinstance(x, tuple) and x else x
