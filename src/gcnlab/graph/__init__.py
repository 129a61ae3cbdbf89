"""The immutable graph, and the sparse structures derived from it."""

from gcnlab.graph.convert import EdgeInput, as_graph
from gcnlab.graph.csr import CSR
from gcnlab.graph.graph import ForwardGraph, Graph, Propagation, Structure
from gcnlab.graph.receptive_field import ReceptiveField
from gcnlab.graph.typed import TypedGraph

__all__ = [
    "CSR",
    "EdgeInput",
    "ForwardGraph",
    "Graph",
    "Propagation",
    "ReceptiveField",
    "Structure",
    "TypedGraph",
    "as_graph",
]
