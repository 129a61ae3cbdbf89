"""The immutable graph, and the sparse structures derived from it."""

from gcnlab.graph.convert import EdgeInput, as_graph
from gcnlab.graph.csr import CSR
from gcnlab.graph.field import ReceptiveField
from gcnlab.graph.graph import Graph, Propagation, Structure
from gcnlab.graph.typed import TypedGraph

__all__ = [
    "CSR",
    "EdgeInput",
    "Graph",
    "Propagation",
    "ReceptiveField",
    "Structure",
    "TypedGraph",
    "as_graph",
]
