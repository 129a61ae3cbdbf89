"""The base of the layers that read edges."""

from typing import Any

from torch import Tensor, nn
from torch.fx import Proxy

from gcnlab.errors import InputError


class GraphLayer(nn.Module):
    """A module that takes `edge_index`, and refuses what only a PyG `MessagePassing` can do."""

    def reset_parameters(self) -> None:
        """PyG's wrappers call this on any layer, also on one without parameters."""

    @property
    def flow(self) -> str:
        return "source_to_target"

    @flow.setter
    def flow(self, direction: str) -> None:
        if direction != self.flow:
            raise InputError(f"flow={direction!r} is not supported; pass edge_index.flip(0)")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # PyG's tracer never enters `forward`. It would take the layer for one on edge features,
        # and leave the edge types' results unsummed.
        x = args[0] if args else kwargs.get("x")
        if isinstance(x, Proxy) and type(x.tracer).__module__.startswith("torch_geometric."):
            raise InputError(
                f"to_hetero and PyG's other model transforms cannot convert gcnlab's "
                f"{type(self).__name__}; use HeteroConv, or PyG's own layer"
            )
        return super().__call__(*args, **kwargs)


def require_matrix(x: Any) -> None:
    if len(getattr(x, "shape", ())) != 2:
        given = list(x.shape) if isinstance(x, Tensor) else type(x).__name__
        raise InputError(f"x must be one [nodes, channels] tensor, not {given}")
