"""Helpers that avoid copies to a device and waits for the host."""

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_copies = WeakIdKeyDictionary()


def capturing(tensor: Tensor) -> bool:
    """Whether a CUDA graph is being recorded, so that the tensor's content cannot be read."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def cached_on(tensor: Tensor, device: torch.device) -> Tensor:
    """Return a constant tensor on `device`. The copy is cached while the tensor lives."""
    if tensor.device == device:
        return tensor
    copies: dict[torch.device, Tensor] = _copies.setdefault(tensor, {})
    if device not in copies:
        with torch.inference_mode(False):
            copies[device] = tensor.to(device)
    return copies[device]
