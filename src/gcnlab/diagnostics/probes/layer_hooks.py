"""Hooks that take each layer's readings during one forward pass."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.data.raw import Array
from gcnlab.diagnostics.probes import readings
from gcnlab.diagnostics.probes.attention import watch_attention
from gcnlab.diagnostics.probes.layers import first_argument, graph_layers_of, layers_of, reads_edges
from gcnlab.diagnostics.probes.readings import finite
from gcnlab.diagnostics.probes.sample import BUCKETS, GraphSample, rows_of, subsample
from gcnlab.graph import CSR, Graph, as_graph
from gcnlab.models.block import Block
from gcnlab.models.skips import InitialSkip
from gcnlab.nn import NeighborhoodNorm
from gcnlab.store.diagnosis import DegreeReadings, LayerReadings

_NO_SKIP = 0.85  # in a user's module, a layer that changes its input this much has none
_SATURATED = 0.02  # an alpha within this of 0 or 1


@dataclass
class _Call:
    """One call of a layer, kept until the next layer's input is known."""

    module: nn.Module
    x: Any
    out: Tensor | None = None
    entropies: list[float] = field(default_factory=list)
    own_share: float = math.nan
    gate: tuple[Array, Array] | None = None  # alpha and sigma


class LayerHooks:
    """Measures each layer's output. Create it inside `preserve_state`, which removes the hooks.

    The output is measured as the next layer receives it, so after any activation, norm and skip.
    Without a `sample`, the graph is taken from the layers' arguments.
    """

    def __init__(
        self,
        model: nn.Module,
        sample: GraphSample | None,
        exponent: float,
        classes: tuple[Array, Array] | None = None,
    ) -> None:
        self.sample, self._exponent, self._classes = sample, exponent, classes
        self._names, self._graph_layers = layers_of(model), graph_layers_of(model)
        self._read: list[tuple[nn.Module, LayerReadings]] = []
        self._calls: Counter[nn.Module] = Counter()
        self._running: _Call | None = None
        self._waiting: _Call | None = None
        self._active, self._any_rows = True, sample is None
        for layer in self._names:
            layer.register_forward_pre_hook(self._before, with_kwargs=True)
            layer.register_forward_hook(self._after)
            if isinstance(layer, Block):
                layer.conv.register_forward_pre_hook(self._note_graph)
                if layer.skip is not None:
                    layer.skip.register_forward_hook(self._after_skip)
        for module in model.modules():
            watch_attention(module, self._note_entropy)
            if isinstance(module, NeighborhoodNorm):
                module.register_forward_hook(self._after_gate, with_kwargs=True)

    def stop(self) -> None:
        self._record(None)
        self._active = False

    def resume(self) -> None:
        self._active = True

    def finish(self) -> list[tuple[nn.Module, LayerReadings]]:
        """Stop, and return each layer with its readings, in the order of their calls."""
        self.stop()
        return self._read

    def _before(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if not self._active or self._running is not None:
            return
        x = first_argument(args, kwargs)
        beside = self._waiting is not None and x is self._waiting.x
        if beside and not reads_edges(module):  # a projected skip, which is part of that layer
            return
        if beside and self._waiting is not None and not reads_edges(self._waiting.module):
            self._waiting = None
        self._record(None if beside else x)
        self._running = _Call(module, x)

    def _after(self, module: nn.Module, args: Any, out: Any) -> None:
        call = self._running
        if call is None or call.module is not module:
            return
        self._running, out = None, out[0] if isinstance(out, tuple) else out
        if self._is_by_node(out):
            self._calls[module] += 1
            call.out, self._waiting = out, call

    def _is_by_node(self, x: Any) -> bool:
        if not isinstance(x, Tensor) or x.dim() != 2 or x.layout is not torch.strided:
            return False
        counted = self.sample is not None and len(x) == self.sample.graph.num_nodes
        return x.numel() > 0 and (counted or self._any_rows)

    def _note_graph(self, _: nn.Module, args: tuple[Any, ...]) -> None:
        if self._active and self.sample is None and isinstance(args[1], Graph):
            self.sample = GraphSample(args[1], self._exponent)

    def _note_entropy(self, entropy: float) -> None:
        if call := self._running or self._waiting:
            call.entropies.append(entropy)

    def _after_skip(self, skip: nn.Module, args: tuple[Any, ...], joined: Tensor) -> None:
        if self._running is not None:
            kept = 1 - skip.alpha if isinstance(skip, InitialSkip) else 1
            own, whole = (readings.spread(rows_of(x)) for x in (args[0], joined))
            self._running.own_share = readings.ratio(kept * own, whole)

    @torch.no_grad()
    def _after_gate(self, norm: Any, args: Any, kwargs: dict[str, Any], out: Tensor) -> None:
        call = self._running or self._waiting
        if call is not None and self._is_by_node(out):
            given = dict(zip(("x", "edge_index", "batch"), args, strict=False)) | kwargs
            if type(norm) is NeighborhoodNorm:
                call.gate = _gate(norm, subsample(len(out)), **given)
            elif type(norm).statistics is not NeighborhoodNorm.statistics:
                alpha, _, sigma = norm.statistics(*args, **kwargs)
                call.gate = rows_of(alpha), rows_of(sigma).mean(1)

    def _record(self, received: Any) -> None:
        call, self._waiting = self._waiting, None
        if call is None or call.out is None:
            return
        out, is_block = call.out, isinstance(call.module, Block)
        if not is_block and self._is_by_node(received) and received.shape == out.shape:
            out = received
            learns = next(call.module.parameters(), None) is not None
            if learns and self._is_by_node(call.x) and call.x.shape == out.shape:
                before, after = rows_of(call.x), rows_of(out)
                share = readings.ratio(readings.spread(after - before), readings.spread(after))
                call.own_share = share if share < _NO_SKIP else math.nan
        again = self._calls[call.module]
        name = self._names[call.module] + (f" (call {again})" if again > 1 else "")
        with np.errstate(all="ignore"):
            self._read.append((call.module, self._readings(name, call, out)))

    def _readings(self, name: str, call: _Call, out: Tensor) -> LayerReadings:
        x = rows_of(out)
        if not np.isfinite(x).all():
            raise FloatingPointError(name)
        sample = self.sample if self.sample and self.sample.graph.num_nodes == len(out) else None
        separation = math.nan
        if self._classes is not None:
            separation = readings.separation(rows_of(out, self._classes[0]), self._classes[1])
        numerical_rank, effective_rank = readings.ranks(x)
        counts, edges = readings.histogram(x)
        stuck = None if call.gate is None else abs(call.gate[0] - 0.5) > 0.5 - _SATURATED
        return LayerReadings(
            name,
            channels=x.shape[1],
            cosine=finite(readings.mean_cosine(x)),
            centred_cosine=finite(readings.mean_cosine(x - x.mean(0))),
            zero_rows=readings.zero_rows(x),
            energy=finite(sample.energy(out)) if sample else None,
            numerical_rank=finite(numerical_rank),
            effective_rank=finite(effective_rank),
            separation=finite(separation),
            std=finite(x.std()),
            dead_units=readings.dead_units(x),
            histogram=counts,
            histogram_edges=edges,
            attention_entropy=finite(float(np.mean(call.entropies))) if call.entropies else None,
            by_degree=_by_degree(sample, x, call.gate) if sample else [],
            reads_edges=call.module in self._graph_layers,
            own_share=finite(call.own_share),
            saturated_gates=None if stuck is None else float(stuck.mean()),
        )


def _gate(
    norm: NeighborhoodNorm, rows: Array, x: Tensor, edge_index: Any, batch: Tensor | None = None
) -> tuple[Array, Array]:
    """Compute the norm's alpha at these nodes, and its sigma averaged over the channels."""
    graph = as_graph(edge_index, len(x))
    members = graph.neighborhoods(norm.hops).take_rows(rows)
    # `moments` finds the rows' own features first, so the members' go after them.
    distinct, numbers = np.unique(members.pattern.indices, return_inverse=True)
    used = np.concatenate([rows, distinct])
    members = CSR.from_arrays(members.pattern.indptr, numbers + len(rows), len(used))
    variance = ops.moments(members, x.index_select(0, torch.from_numpy(used)))[1]
    sigma = variance.clamp(min=norm.var_floor).sqrt().mean(1)
    return rows_of(norm._alpha(graph, batch), rows), sigma.double().numpy()


def _by_degree(
    sample: GraphSample, x: Array, gate: tuple[Array, Array] | None
) -> list[DegreeReadings]:
    buckets, found = sample.buckets(sample.nodes), []
    for number in range(len(BUCKETS)):
        inside = buckets == number
        if not inside.any():
            found.append(DegreeReadings(None, None))
            continue
        own, gated = x[inside], [finite(values[inside].mean()) for values in gate or ()]
        found.append(DegreeReadings(finite(own.mean()), finite(own.std()), *gated))
    return found
