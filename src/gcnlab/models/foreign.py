"""Calling modules that users wrote, in the way that their `forward` asks to be called."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from gcnlab.errors import InputError
from gcnlab.graph import Graph
from gcnlab.models.network import Network
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm


@dataclass(frozen=True)
class Factory:
    """A function from (in_channels, out_channels) to a fresh model.

    Its stored runs are reused only if it has a `version`, which must change with its code.
    """

    build: Callable[[int, int], nn.Module]
    version: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.build, nn.Module):
            raise InputError(
                "each run needs a fresh model: give a function of (in_channels, out_channels) "
                "that makes one, not the model itself"
            )
        try:
            inspect.signature(self.build).bind(1, 1)
        except TypeError as error:
            raise InputError(
                f"a factory is called with (in_channels, out_channels): {error}"
            ) from None

    def __call__(self, in_channels: int, out_channels: int) -> nn.Module:
        return self.build(in_channels, out_channels)


class Adapter(nn.Module):
    """Passes a `Graph` to an argument named `graph`, and otherwise PyG's tensors."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        parameters = inspect.signature(module.forward).parameters.values()
        self._names = [parameter.name for parameter in parameters]
        needed = [p for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
        open_ended = any(p.kind is p.VAR_POSITIONAL for p in needed)
        self._takes_edges = open_ended or len(needed) > 1 or "edge_index" in self._names
        self._takes_data = self._names[:1] in (["data"], ["batch"])

    def forward(self, x: Tensor, graph: Graph) -> Any:
        if "graph" in self._names:
            return self.module(x, graph=graph)
        edge_index, weight = graph.tensors(x.device)
        if self._takes_data:
            parts = {"x": x, "edge_index": edge_index, "edge_weight": weight, "batch": None}
            return self.module(SimpleNamespace(**parts, edge_attr=weight, num_nodes=len(x)))
        if not self._takes_edges:
            return self.module(x)
        if weight is not None and "edge_weight" in self._names:
            return self.module(x, edge_index, edge_weight=weight)
        return self.module(x, edge_index)

    @property
    def sees_weights(self) -> bool:
        return self._takes_data or bool({"graph", "edge_weight"} & {*self._names})


class ForeignModel(Network):
    """A whole model of the user's."""

    def __init__(self, factory: Factory, in_channels: int, out_channels: int) -> None:
        super().__init__()
        module = factory(in_channels, out_channels)
        if not isinstance(module, nn.Module):
            raise InputError(f"a factory must return an nn.Module, not {type(module).__name__}")
        self.adapter, self.out_channels = Adapter(module), out_channels

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        out = self.adapter(x, graph)
        if not isinstance(out, Tensor) or out.shape != (len(x), self.out_channels):
            given = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise InputError(
                f"the model must return [{len(x)}, {self.out_channels}] scores, not {given}"
            )
        return out

    def layers_by_role(self) -> tuple[nn.Module, list[nn.Module]]:
        layer = self.adapter.module
        while True:
            children = [child for child in layer.children() if list(child.parameters())]
            layer = children[0] if children else layer
            if not children or not isinstance(layer, nn.ModuleList | nn.Sequential):
                return layer, []


@torch.no_grad()
def pin_mean_degree(model: nn.Module, graph: Graph) -> None:
    for module in model.modules():
        if isinstance(module, NeighborhoodNorm) and module.mean_degree is None:
            module.mean_degree = graph.mean_degree
