"""The differentiable primitives that every layer is written on.

On the CPU and on CUDA they run as fused kernels. On any other device, and inside
`use_reference()`, they run as the plain torch code in `gcnlab.ops.reference`.
"""

from gcnlab.ops.attention import attend, attend_with_weights
from gcnlab.ops.dense import batch_norm, cross_entropy, dropout, linear, relu_dropout
from gcnlab.ops.dispatch import use_reference
from gcnlab.ops.pool import release_memory
from gcnlab.ops.products import edge_dot, propagate
from gcnlab.ops.scores import Additive, Cosine, Dot, GATv2, Score
from gcnlab.ops.statistics import moments, standardize

__all__ = [
    "Additive",
    "Cosine",
    "Dot",
    "GATv2",
    "Score",
    "attend",
    "attend_with_weights",
    "batch_norm",
    "cross_entropy",
    "dropout",
    "edge_dot",
    "linear",
    "moments",
    "propagate",
    "release_memory",
    "relu_dropout",
    "standardize",
    "use_reference",
]
