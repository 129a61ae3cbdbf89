"""An aggregator and a norm of one's own.

gcnlab compare --plugin examples/my_layer.py --try aggregate=dot --try norm=contrast,strength=0.3
"""

from torch import nn

import gcnlab
from gcnlab import ops


class DotAttention(nn.Module):
    """Transformer attention over each node's neighbours, with learned queries."""

    def __init__(self, channels, sharpness=1.0):
        super().__init__()
        self.query = nn.Linear(channels, channels, bias=False)
        self.scale = sharpness / channels**0.5

    def forward(self, x, graph):
        value, query = x.unsqueeze(1), self.query(x).unsqueeze(1)  # [nodes, 1 head, channels]
        score = ops.Dot(query, value, self.scale)
        return ops.attend(graph.adjacency(self_loops=1), value, score).squeeze(1)


class Contrast(nn.Module):
    """Takes away part of the neighbours' mean."""

    def __init__(self, strength=0.5):
        super().__init__()
        self.strength = strength

    def forward(self, x, graph):
        return x - self.strength * ops.propagate(graph.adjacency("random_walk"), x)


gcnlab.register_aggregator("dot", DotAttention)
gcnlab.register_norm("contrast", Contrast)
