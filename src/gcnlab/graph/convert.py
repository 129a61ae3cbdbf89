"""Turning a raw `edge_index` into a `Graph` once, without ever serving a stale one."""

import weakref

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.devices import capturing
from gcnlab.graph.graph import Graph, Structure
from gcnlab.jit.eager import eager

type EdgeInput = Tensor | Structure

# By the id of the tensor, for as long as it lives: the plain graph, and the last weighted one.
_converted: dict[int, list[Graph]] = {}


@eager
def as_graph(edges: EdgeInput, num_nodes: int, edge_weight: Tensor | None = None) -> Structure:
    """Convert a layer's `edge_index` and `edge_weight` to a graph of `num_nodes` nodes."""
    if isinstance(edges, Structure):
        if edges.num_nodes != num_nodes:
            raise InputError(f"x has {num_nodes:,} rows but the graph {edges.num_nodes:,} nodes")
        if edge_weight is None:
            return edges
        if not isinstance(edges, Graph):
            raise InputError("edge weights belong to the whole graph, not to a receptive field")
        return edges.reweighted(edge_weight)
    if not isinstance(edges, Tensor) or edges.layout != torch.strided:
        given = edges.layout if isinstance(edges, Tensor) else type(edges).__name__
        raise InputError(f"edge_index must be a [2, edges] tensor or a gcnlab.Graph, not {given}")

    # PyG's EdgeIndex wraps a plain tensor and has no storage of its own.
    content = edges.as_tensor() if hasattr(edges, "as_tensor") else edges
    known = _converted.get(id(edges))
    if known is None or known[0].num_nodes != num_nodes or not known[0].topology.matches(content):
        graph = Graph(content, num_nodes)
        if known is None:
            weakref.finalize(edges, _converted.pop, id(edges), None)
        known = _converted[id(edges)] = [graph, graph]
    if edge_weight is None:
        return known[0]
    edge_weight = torch.as_tensor(edge_weight)
    if edge_weight.requires_grad:
        return known[0].reweighted(edge_weight)
    weighted = known[1]
    if capturing(edge_weight):
        raise InputError("to record a CUDA graph with edge weights, give the layer a gcnlab.Graph")
    if not weighted.has_weights(edge_weight):
        weighted = known[1] = known[0].reweighted(edge_weight)
    return weighted
