"""From the names in a `Spec` to the modules of a block."""

from collections.abc import Callable
from functools import partial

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

_PLAIN_NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": layers.BatchNorm,
    "layer": partial(layers.LayerNorm, mode="node"),
    "graph": layers.GraphNorm,
    "pair": lambda _: layers.PairNorm(),
    "node": lambda _: layers.NodeNorm(),
}


class Conv(Layer):
    """A convolution made of a transform and a mixing step, each of which may be absent."""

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


def _registered(spec: Spec, key: str, *widths: int) -> Adapter:
    component, options = spec.component(key), spec.options_of(key)
    assert component.build is not None
    if component.takes_bias:
        options["bias"] = spec.bias
    module = component.build(*widths[len(widths) - component.widths :], **options)
    return Adapter(module, f"{key}={getattr(spec, key)}", widths[-1])


def build_mix(spec: Spec, width: int) -> nn.Module | None:
    """The aggregator alone, for those that have no transform of their own."""
    if spec.aggregate == "gcn":
        return layers.Propagate(spec.propagation)
    if spec.aggregate == "cosine":
        return layers.CosineAttention(spec.temperature, spec.attention_dropout)
    return None if spec.aggregate == "none" else _registered(spec, "aggregate", width)


def build_conv(spec: Spec, widths: tuple[int, int], is_output: bool, relations: int) -> nn.Module:
    if spec.aggregate == "rgcn":
        blocks = spec.blocks if spec.blocks > 1 and widths == (spec.hidden, spec.hidden) else None
        aggr = "mean" if spec.relation_means else "node_mean"
        return layers.RGCNConv(*widths, relations, spec.bases or None, blocks, aggr, bias=spec.bias)
    if spec.aggregate == "gcn":
        return layers.GCNConv(*widths, bias=spec.bias, propagation=spec.propagation)
    if spec.aggregate == "sage":
        return layers.SAGEConv(*widths, bias=spec.bias)
    if spec.aggregate in ("gat", "gatv2"):
        heads = 1 if is_output else spec.heads
        kind: Callable[..., nn.Module] = layers.GATv2Conv
        if spec.aggregate == "gat":
            kind = partial(layers.GATConv, value_dropout=spec.value_dropout)
        shape = widths[0], widths[1] // heads, heads
        return kind(*shape, dropout=spec.attention_dropout, bias=spec.bias)
    if spec.component("aggregate").owns_weights:
        return Conv(_registered(spec, "aggregate", *widths), None, bias=False)
    return Conv(build_mix(spec, widths[1]), widths, spec.bias)


def build_norm(spec: Spec, width: int) -> tuple[nn.Module | None, int | None]:
    """The norm, and how many hops it looks if it is to be given the graph."""
    if spec.norm in _PLAIN_NORMS:
        return _PLAIN_NORMS[spec.norm](width), None
    form, adaptive = spec.norm.removesuffix("_fixed"), not spec.norm.endswith("_fixed")
    if form == "window":
        return WindowNorm(width, spec.window, spec.beta, adaptive=adaptive), 1
    if form == "frozen":
        return FrozenNorm(width, spec.hops, spec.beta, adaptive=adaptive), spec.hops
    if form == "neighborhood":
        if spec.aggregate == "rgcn" and not spec.pooled:
            return layers.RelationalNeighborhoodNorm(width, spec.beta, adaptive=adaptive), 1
        return layers.NeighborhoodNorm(width, spec.hops, spec.beta, adaptive=adaptive), spec.hops
    return (None, None) if spec.norm == "none" else (_registered(spec, "norm", width), 0)
