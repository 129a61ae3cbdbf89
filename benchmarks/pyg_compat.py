"""Import this before PyG, which is the benchmarks' peer and the tests' oracle.

PyG 2.8 calls `torch.jit.script` while it is imported, and torch 2.16 has removed that name. What it
scripts are two small data classes, which work as they are.
"""

import torch

if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda plain: plain
