"""Tables from the names in a `Spec` to the modules of a block."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

import gcnlab.nn as layers
from gcnlab.graph import Structure
from gcnlab.models.stateful_norms import FrozenNorm, WindowNorm
from gcnlab.models.user_modules import Adapter
from gcnlab.nn.linear import Layer, bias_or_none
from gcnlab.nn.messages import BeforeAggregation, Features
from gcnlab.spec import Spec

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "elu": functional.elu,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "tanh": torch.tanh,
}


class ConvShape(NamedTuple):
    widths: tuple[int, int]  # input and output
    hidden: bool  # false in the output layer
    relations: int


class Conv(Layer):
    """A linear transform and then an aggregation (`mix`). Either may be absent."""

    def __init__(self, mix: nn.Module | None, widths: tuple[int, int] | None, bias: bool) -> None:
        super().__init__()
        self.lin = widths and layers.Linear(*widths, bias=False)
        self.bias = widths and bias_or_none(widths[1], bias)
        self.mix = mix

    def forward(
        self, x: Features, graph: Structure, *, before_aggregation: BeforeAggregation = None
    ) -> Tensor:
        h: Tensor = x if self.lin is None else self.lin(x)  # type: ignore[assignment]
        if before_aggregation is not None:
            h = before_aggregation(h)
        if self.mix is not None:
            h = self.mix(h, graph)
        return h if self.bias is None else h + self.bias


def _attention(layer: Callable[..., nn.Module], spec: Spec, shape: ConvShape) -> nn.Module:
    options = spec.options_of("aggregate")
    heads = options["heads"] = spec.heads if shape.hidden else 1
    options["dropout"] = options.pop("attention_dropout")
    return layer(shape.widths[0], shape.widths[1] // heads, bias=spec.bias, **options)


def _rgcn(spec: Spec, shape: ConvShape) -> nn.Module:
    blocks = spec.blocks if spec.blocks > 1 and shape.widths == (spec.hidden, spec.hidden) else None
    aggr = "mean" if spec.relation_means else "node_mean"
    sizes = *shape.widths, shape.relations
    return layers.RGCNConv(*sizes, spec.bases or None, blocks, aggr, bias=spec.bias)


def _neighborhood(width: int, hops: int, beta: float, pooled: bool, adaptive: bool) -> nn.Module:
    if pooled:
        return layers.NeighborhoodNorm(width, hops, beta, adaptive=adaptive)
    return layers.RelationalNeighborhoodNorm(width, beta, adaptive=adaptive)


# Aggregators that have no weights, and so can follow any linear layer or none.
_MIXES: dict[str, Callable[[Spec], nn.Module | None]] = {
    "gcn": lambda spec: layers.Propagate(spec.propagation),
    "cosine": lambda spec: layers.CosineAttention(spec.temperature, spec.attention_dropout),
    "none": lambda spec: None,
}
_CONVS: dict[str, Callable[[Spec, ConvShape], nn.Module]] = {
    "gcn": lambda s, shape: layers.GCNConv(*shape.widths, bias=s.bias, propagation=s.propagation),
    "sage": lambda s, shape: layers.SAGEConv(*shape.widths, bias=s.bias),
    "gat": partial(_attention, layers.GATConv),
    "gatv2": partial(_attention, layers.GATv2Conv),
    "rgcn": _rgcn,
}
_PLAIN_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": layers.BatchNorm,
    "layer": partial(layers.LayerNorm, mode="node"),
    "graph": layers.GraphNorm,
    "pair": lambda _: layers.PairNorm(),
    "node": lambda _: layers.NodeNorm(),
}
# These read the edges. Each also has a `_fixed` form.
_GRAPH_NORMS: dict[str, Callable[..., nn.Module]] = {
    "neighborhood": _neighborhood,
    "frozen": FrozenNorm,
    "window": WindowNorm,
}


def _registered(spec: Spec, key: str, *widths: int) -> Adapter:
    component = spec.component(key)
    assert component.build is not None
    options = spec.options_of(key) | ({"bias": spec.bias} if component.takes_bias else {})
    module = component.build(*widths[len(widths) - component.widths :], **options)
    return Adapter(module, f"{key}={getattr(spec, key)}", widths[-1])


def build_mix(spec: Spec, width: int) -> nn.Module | None:
    """Build an aggregator that has no linear transform of its own."""
    build = _MIXES.get(spec.aggregate)
    return build(spec) if build else _registered(spec, "aggregate", width)


def build_conv(spec: Spec, shape: ConvShape) -> nn.Module:
    if spec.aggregate in _CONVS:
        return _CONVS[spec.aggregate](spec, shape)
    if spec.component("aggregate").owns_weights:
        return Conv(_registered(spec, "aggregate", *shape.widths), None, bias=False)
    return Conv(build_mix(spec, shape.widths[1]), shape.widths, spec.bias)


def build_norm(spec: Spec, width: int) -> tuple[nn.Module, int | None]:
    """Return the norm, and how many hops it reads, or None if it takes no graph."""
    if spec.component("norm").build:
        return _registered(spec, "norm", width), 0
    if spec.norm in _PLAIN_NORMS:
        return _PLAIN_NORMS[spec.norm](width), None
    options = spec.options_of("norm")
    if "pooled" in options and spec.aggregate != "rgcn":  # there are no relations to keep apart
        options["pooled"] = True
    name = spec.norm.removesuffix("_fixed")
    return _GRAPH_NORMS[name](width, adaptive=name == spec.norm, **options), options.get("hops", 1)
