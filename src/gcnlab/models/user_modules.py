"""Calling modules that users wrote, in the way that their `forward` asks to be called."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar
from weakref import WeakSet

import torch
from torch import Tensor, nn

from gcnlab.errors import InputError
from gcnlab.graph import Graph, TypedGraph
from gcnlab.models.network import Network
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm
from gcnlab.nn.windowed_norm import WindowedNeighborhoodNorm


@dataclass(frozen=True)
class Factory:
    """A model of your own, to compare with the built-in ones.

    Args:
        build: Takes (in_channels, out_channels) and returns a new module, which maps x and
            `edge_index` to [nodes, out_channels].
        version: Lets a study reuse the model's stored runs. Change it when the code changes.

    >>> gcnlab.Factory(gcnlab.nn.SAGEConv, version="1")(16, 7).out_channels
    7
    """

    build: Callable[[int, int], nn.Module]
    version: str | None = None

    @staticmethod
    def of(given: "Factory | Callable[[int, int], nn.Module]") -> "Factory":
        return given if isinstance(given, Factory) else Factory(given)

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

    def __init__(self, module: nn.Module, name: str, out_channels: int) -> None:
        super().__init__()
        self.module, self.name, self.out_channels = module, name, out_channels
        parameters = list(inspect.signature(module.forward).parameters.values())
        names = self._names = [parameter.name for parameter in parameters]
        needed = [
            p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD
        ]
        self._extras = [
            name for name in needed[1:] if name in ("batch", "edge_attr", "edge_weight")
        ]
        self._needs_types = "edge_type" in needed
        open_ended = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        self._takes_data = names[:1] in (["data"], ["batch"])
        self._takes_edges = (
            open_ended or len(needed) - len(self._extras) > 1 or "edge_index" in names
        )
        whole = self._takes_data or "graph" in names
        weighs = "edge_weight" in names and "edge_type" not in names
        self.ignores_weights = self._takes_edges and not whole and not weighs

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        # Features are shared by every run, and the module may edit its input in place.
        out = self._call(x if x.requires_grad else x.clone(), graph)
        if not isinstance(out, Tensor) or out.shape != (len(x), self.out_channels):
            given = list(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise InputError(
                f"{self.name} must return [{len(x)}, {self.out_channels}], not {given}"
            )
        return out

    def _call(self, x: Tensor, graph: Graph) -> Any:
        if "graph" in self._names:
            return self.module(x, graph=graph)
        if isinstance(graph, TypedGraph) and "edge_type" in self._names:
            edge_index, edge_type = graph.typed_tensors(x.device)
            return self.module(x, edge_index, edge_type=edge_type)
        if self._needs_types:
            raise InputError(f"{self.name} takes edge_type; name that column with --relation")
        edge_index, weight = graph.tensors(x.device)
        parts = {"edge_weight": weight, "edge_attr": None, "batch": edge_index.new_zeros(len(x))}
        if self._takes_data:
            data = getattr(sys.modules.get("torch_geometric.data"), "Data", SimpleNamespace)
            return self.module(data(x=x, edge_index=edge_index, num_nodes=len(x), **parts))
        extras = {name: parts[name] for name in self._extras}
        if weight is not None and "edge_weight" in self._names:
            extras["edge_weight"] = weight
        return self.module(x, *[edge_index][: self._takes_edges], **extras)


def adapters_in(model: nn.Module) -> list[Adapter]:
    return [module for module in model.modules() if isinstance(module, Adapter)]


class UserModel(Network):
    """Wraps the model that a user's `Factory` builds."""

    _made: ClassVar[WeakSet[nn.Module]] = WeakSet()

    def __init__(self, factory: Factory, in_channels: int, out_channels: int) -> None:
        super().__init__()
        module = factory(in_channels, out_channels)
        if not isinstance(module, nn.Module):
            raise InputError(f"a factory must return an nn.Module, not {type(module).__name__}")
        if module in self._made:
            raise InputError("the factory returned the same model twice; each run needs a new one")
        self._made.add(module)
        self.adapter = Adapter(module, "the model", out_channels)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        out: Tensor = self.adapter(x, graph)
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
    """Fix each neighbourhood norm's mean degree. Windowed norms count events, and are skipped."""
    for module in model.modules():
        if isinstance(module, WindowedNeighborhoodNorm):
            continue
        if isinstance(module, NeighborhoodNorm) and module.mean_degree is None:
            module.mean_degree = graph.mean_degree
