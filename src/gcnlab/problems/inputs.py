"""A data set as the inputs of a model: whole, or only what some nodes can see."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.models import InputFormat, ModelInput, Network
from gcnlab.spec import Spec

# With more edges than this, a model that trains in batches is evaluated on the graph itself,
# since a receptive field would be another copy of most of it.
_MOST_EDGES_COPIED = 1 << 24

# In edges and feature values. Past this, a snapshot is made again each time that it is needed.
_MOST_KEPT = 1 << 25


def room_for(data: Dataset, stages: int) -> int:
    """How many of a data set's subgraphs to cache: all if they fit, since each is used in turn."""
    size = data.edge_index.shape[1] + data.features.size // 8
    return stages if stages * size <= _MOST_KEPT else 2


class Inputs:
    """Makes views of one data set and keeps the last few, as runs often share a split."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._whole: dict[InputFormat, ModelInput] = {}
        self._made: Callable[..., ModelInput] = lru_cache(maxsize=3)(self._make)

    def whole(self, model: Network, spec: Spec) -> ModelInput:
        """A view of every node."""
        if (form := InputFormat.of(model, spec)) not in self._whole:
            self._whole = {form: ModelInput(self.data.features, self.data.graph, form)}
        return self._whole[form]

    def of(self, nodes: Array, model: Network, spec: Spec, training: bool) -> ModelInput:
        """A view that scores these nodes, from their receptive field if the model has one."""
        large = spec.batch_size and self.data.edge_index.shape[1] > _MOST_EDGES_COPIED
        reach = None if large else model.reach(training)
        return self._made(nodes.astype(np.int64).tobytes(), reach, InputFormat.of(model, spec))

    def _make(self, nodes: bytes, reach: int | None, form: InputFormat) -> ModelInput:
        chosen = np.frombuffer(nodes, np.int64)
        return ModelInput(self.data.features, self.data.graph, form, chosen, reach)
