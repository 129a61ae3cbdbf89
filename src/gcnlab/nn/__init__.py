"""Layers and norms on [nodes, channels] tensors, for use in any PyTorch or PyG model.

A layer with a PyG name takes PyG's main arguments, loads its state dicts and gives its results.
`edge_index` is [2, edges] or a `gcnlab.Graph`. `edge_weight` and `edge_type` are [edges], and
`batch` gives each node's graph number. In formulas, u runs over the sources of the edges into v.
"""

from gcnlab.nn.cosine_attention import CosineAttention
from gcnlab.nn.dropout import Dropout
from gcnlab.nn.gat_conv import GATConv
from gcnlab.nn.gatv2_conv import GATv2Conv
from gcnlab.nn.gcn_conv import GCNConv, Propagate
from gcnlab.nn.linear import Linear
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm
from gcnlab.nn.norms import BatchNorm, LayerNorm, NodeNorm
from gcnlab.nn.relational_norm import RelationalNeighborhoodNorm
from gcnlab.nn.rgcn_conv import RGCNConv
from gcnlab.nn.sage_conv import SAGEConv
from gcnlab.nn.whole_graph_norms import GraphNorm, PairNorm
from gcnlab.nn.windowed_norm import WindowedNeighborhoodNorm

__all__ = [
    "BatchNorm",
    "CosineAttention",
    "Dropout",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GraphNorm",
    "LayerNorm",
    "Linear",
    "NeighborhoodNorm",
    "NodeNorm",
    "PairNorm",
    "Propagate",
    "RGCNConv",
    "RelationalNeighborhoodNorm",
    "SAGEConv",
    "WindowedNeighborhoodNorm",
]
