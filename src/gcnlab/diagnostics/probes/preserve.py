"""Running a user's model without changing it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import copy

import numpy as np
import torch
from torch import nn

from gcnlab.jit.torch_private import compiler_is_loaded


@contextmanager
def preserve_state(model: nn.Module) -> Iterator[None]:
    """On exit, restore weights, buffers, modes, hooks, layer caches and the random generators."""
    attributes = [(module, dict(vars(module))) for module in model.modules()]
    # Hooks, parameters and buffers are registered in containers that change in place.
    containers = [
        (value, copy(value))
        for _, own in attributes
        for value in own.values()
        if isinstance(value, dict | list)
    ]
    made = [t for t in (*model.parameters(), *model.buffers()) if not nn.parameter.is_lazy(t)]
    tensors = [(t, t.detach().clone()) for t in made if t.layout is torch.strided]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    # Hooks must not be compiled. Nothing can be until the compiler, a slow import, is loaded.
    eager = torch.compiler.set_stance if compiler_is_loaded() else nullcontext
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), eager("force_eager"):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for container, content in containers:
            container.clear()
            container.update(content) if isinstance(container, dict) else container.extend(content)
        for module, own in attributes:
            _restore_attributes(module, own)
        for tensor, value in tensors:
            tensor.data.copy_(value)  # unseen by autograd, so a pending backward pass still works


def _restore_attributes(module: nn.Module, saved: dict[str, object]) -> None:
    present = vars(module)
    for name in present.keys() - saved.keys():
        delattr(module, name)
    for name, value in saved.items():
        if name not in present or present[name] is not value:
            setattr(module, name, value)
