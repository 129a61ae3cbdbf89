"""Refusing the edge weights that a layer would turn into NaN."""

import math

from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import Graph, Structure
from gcnlab.graph.devices import capturing


def require_usable_weights(graph: Structure, *, signed: bool = False) -> None:
    """Weights must be finite, and not negative unless the layer only sums them (`signed`).

    A graph's weights are read once. Learned ones change, and so are read on each call.
    """
    weight = graph._weight if isinstance(graph, Graph) else None
    if weight is None or not len(weight) or capturing(weight):
        return
    if weight.requires_grad:
        low, high = _range(weight)
    else:
        low, high = graph._cached("weight range", lambda: _range(weight))
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(f"edge weights must be finite, but {_first(weight, ~weight.isfinite())}")
    if low < 0 and not signed:
        raise InputError(
            "edge weights must not be negative in a layer that normalises them, "
            f"but {_first(weight, weight < 0)}"
        )


def _range(weight: Tensor) -> tuple[float, float]:
    low, high = weight.detach().aminmax()
    return low.item(), high.item()


def _first(weight: Tensor, faulty: Tensor) -> str:
    edge = int(faulty.nonzero()[0])
    return f"edge {edge} weighs {weight[edge].item():g}"
