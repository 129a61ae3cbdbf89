"""GCNs in PyG, from the way its examples write them to the fastest ways we know."""

import warnings
from itertools import pairwise

import numpy as np
import pyg_compat  # noqa: F401
import torch
import torch.nn.functional as F
from torch_geometric import EdgeIndex
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

warnings.filterwarnings("ignore", "Sparse")

CACHED_GRAPHS = ("edge_index", "CSR tensor", "EdgeIndex")


class CachedConv(GCNConv):
    """Multiplies by an EdgeIndex directly, which unlike GCNConv keeps the transpose."""

    def forward(self, x, edge_index, edge_weight=None):
        if not isinstance(edge_index, EdgeIndex):
            return super().forward(x, edge_index, edge_weight)
        h = x[0].matmul(self.lin.weight.t(), x[1]) if isinstance(x, tuple) else self.lin(x)
        return edge_index.matmul(h, edge_weight, transpose=True) + self.bias


def features_of(data, sparse, row_normalize, cached_as):
    """Dense, a CSR tensor, or an EdgeIndex with its values."""
    x = data.features if isinstance(data.features, np.ndarray) else data.features.toarray()
    x = F.normalize(torch.tensor(x), p=1) if row_normalize else torch.tensor(x)
    if sparse and cached_as == "EdgeIndex":
        entries = EdgeIndex(x.nonzero().T.contiguous(), sparse_size=x.shape, sort_order="row")
        return entries.fill_cache_(), x[x != 0]
    return x.to_sparse_csr() if sparse else x


def edges_of(data, cached_as=None):
    """The arguments after x. With `cached_as`, the graph is normalised once, here."""
    edge_index = torch.tensor(data.edge_index).long()
    return (
        (edge_index,) if cached_as is None else cached_edges(edge_index, data.num_nodes, cached_as)
    )


def cached_edges(edge_index, nodes, cached_as):
    edge_index, weight = gcn_norm(edge_index, num_nodes=nodes)
    if cached_as == "CSR tensor":
        return (to_torch_csr_tensor(edge_index.flip(0), weight, nodes),)
    if cached_as == "EdgeIndex":
        edge_index, order = EdgeIndex(edge_index, sparse_size=(nodes, nodes)).sort_by("col")
        return edge_index.fill_cache_(), weight[order]
    return edge_index, weight


def dropout(x, probability, training):
    if isinstance(x, tuple):
        return x[0], F.dropout(x[1], probability, training)
    if x.layout != torch.sparse_csr:
        return F.dropout(x, probability, training)
    if not training or not probability:
        return x
    values = F.dropout(x.values(), probability)
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)


class GCN(torch.nn.Module):
    """The GCN that a spec describes, with an optional linear skip, batch norm and dense head."""

    def __init__(self, spec, features, classes, normalize):
        super().__init__()
        self.spec = spec
        widths = [features, *[spec.hidden] * spec.hidden_blocks, classes]
        pairs = list(pairwise(widths))[: spec.layers]
        self.convs = torch.nn.ModuleList(CachedConv(*pair, normalize=normalize) for pair in pairs)
        self.skips = torch.nn.ModuleList(
            torch.nn.Linear(*pair) for pair in pairs if spec.residual == "linear"
        )
        self.norms = torch.nn.ModuleList(
            torch.nn.BatchNorm1d(spec.hidden) for _ in pairs if spec.norm == "batch"
        )
        self.head = torch.nn.Linear(spec.hidden, classes) if spec.output_linear else None

    def forward(self, x, *edges):
        x = dropout(x, self.spec.input_dropout, self.training)
        for number, conv in enumerate(self.convs):
            h = conv(x, *edges)
            h = h + self.skips[number](x) if self.skips else h
            if number == self.spec.hidden_blocks:
                return h
            h = self.norms[number](h) if self.norms else h
            x = dropout(h.relu(), self.spec.dropout, self.training)
        return self.head(x)

    def copy_weights(self, ours):
        for number, block in enumerate(ours.blocks):
            self.convs[number].load_state_dict(block.conv.state_dict())
            if self.skips:
                self.skips[number].load_state_dict(block.skip.lin.state_dict())
        if self.head:
            self.head.load_state_dict(ours.output.state_dict())


class Training:
    def __init__(self, data, spec, *, sparse=False, cached_as=None, compiled=False):
        self.data, self.spec, self.tuned = data, spec, cached_as is not None
        self.inputs = (
            features_of(data, sparse, spec.row_normalize, cached_as),
            *edges_of(data, cached_as),
        )
        self.labels, self.compiled = torch.tensor(data.target.values), compiled
        split = data.split(0, 0)
        self.train, self.valid, self.test = map(torch.tensor, vars(split).values())

    def start(self, seed=0):
        torch.manual_seed(seed)
        widths = self.data.num_features, len(self.data.target.names)
        self.model = GCN(self.spec, *widths, normalize=not self.tuned)
        self.forward = torch.compile(self.model) if self.compiled else self.model
        settings = {"lr": self.spec.lr, "weight_decay": self.spec.weight_decay}
        self.optimizer = torch.optim.Adam(self.model.parameters(), **settings, fused=self.tuned)
        return self

    def step(self):
        self.model.train()
        self.optimizer.zero_grad()
        loss = F.cross_entropy(self.forward(*self.inputs)[self.train], self.labels[self.train])
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def run(self, seed):
        """The test accuracy at the best validation epoch."""
        self.start(seed)
        best, test = -1, 0
        for _ in range(self.spec.epochs):
            self.step()
            self.model.eval()
            with torch.no_grad():
                scores = self.forward(*self.inputs)
            right = int((scores[self.valid].argmax(1) == self.labels[self.valid]).sum())
            if right > best:
                best, test = right, (scores[self.test].argmax(1) == self.labels[self.test]).sum()
        return float(test) / len(self.test)
