"""Scoring a small fixed graph, to detect that a saved model's code has changed."""

import numpy as np
import torch

from gcnlab.graph import Graph
from gcnlab.models.model import Model

_NODES = 12


@torch.no_grad()
def probe_scores(model: Model) -> list[float]:
    nodes = np.arange(_NODES)
    pairs = np.stack([np.tile(nodes, 2), np.concatenate([nodes // 2, nodes * 5 % _NODES])])
    graph = Graph(np.concatenate([pairs, pairs[::-1]], axis=1), _NODES)
    x = np.sin(np.arange(_NODES * model.in_channels) ** 1.5).astype(np.float32)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        types = torch.arange(graph.num_edges) % model.relations if model.relations else None
        scores = model.eval()(torch.from_numpy(x).view(_NODES, -1), graph, edge_type=types)
    values: list[float] = scores.nan_to_num().flatten().tolist()
    return values
