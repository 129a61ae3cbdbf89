"""Reading the attention weights of a layer as it runs."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.diagnostics.probes import readings
from gcnlab.diagnostics.probes.sample import rows_of, subsample
from gcnlab.graph import as_graph
from gcnlab.nn import CosineAttention
from gcnlab.nn.attention_conv import AttentionConv

_MOST_TARGETS = 4096


def watch_attention(module: Any, report: Callable[[float], None]) -> None:
    """Report the attention entropy of each call of the layer. Use inside `preserve_state`."""
    if isinstance(module, AttentionConv | CosineAttention):
        _watch_ours(module, report)
    elif hasattr(module, "register_edge_update_forward_hook"):
        _watch_pyg(module, report)


def is_attention(module: nn.Module) -> bool:
    return re.search("GAT|AGNN|Transformer|Attention", type(module).__name__) is not None


def _watch_ours(module: AttentionConv | CosineAttention, report: Callable[[float], None]) -> None:
    """Recompute the weights for a sample of targets, since the fused kernels do not keep them."""
    normalized: list[Tensor] = []  # kept, because a norm with state must not run twice

    def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def keep(messages: Tensor) -> Tensor:
            normalized.append(norm(messages))
            return normalized[-1]

        norm: Any = kwargs.get("before_aggregation")
        return None if norm is None else (args, kwargs | {"before_aggregation": keep})

    @torch.no_grad()
    def after(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> None:
        given = inspect.signature(module.forward).bind(*args, **kwargs).arguments
        x = given["x"]
        graph = as_graph(given["edge_index"], x.shape[0], given.get("edge_weight"))
        if isinstance(module, CosineAttention):
            used: ops.Score = ops.Cosine(x.unsqueeze(1), x.unsqueeze(1), 1 / module.temperature)
        else:
            messages = normalized.pop() if normalized else module.transform(x)
            used = module.score(x, module.by_head(messages), graph.num_targets)[1]
        rows = subsample(graph.num_targets, _MOST_TARGETS)
        csr = graph.adjacency("sum", float(module.add_self_loops), used.key.dtype).take_rows(rows)
        used = used._replace(query=used.query[torch.from_numpy(rows)])
        weights = ops.attend_with_weights(csr, used.key, used)[1]
        report(readings.attention_entropy(weights.double().numpy(), csr.pattern.entry_rows()))

    module.register_forward_pre_hook(before, with_kwargs=True)
    module.register_forward_hook(after, with_kwargs=True)


def _watch_pyg(module: Any, report: Callable[[float], None]) -> None:
    """Hook a PyG layer. GAT's weights are its edge update, and `TransformerConv`'s are `_alpha`."""

    def read(weights: Any, targets: Any) -> None:
        if not isinstance(weights, Tensor) or not isinstance(targets, Tensor):
            return
        if targets.shape != weights.shape[:1] or not len(targets):
            return
        every = targets.numpy()
        wanted = np.zeros(every.max() + 1, bool)
        wanted[subsample(len(wanted), _MOST_TARGETS)] = True
        entries = np.flatnonzero(wanted[every])
        chosen = rows_of(weights, entries).reshape(len(entries), -1)
        numbers = np.unique(every[entries], return_inverse=True)[1]
        if np.allclose(np.bincount(numbers, chosen[:, 0]), 1, atol=1e-3):  # so it is a softmax
            report(readings.attention_entropy(chosen, numbers))

    def after_edge_update(_: Any, inputs: tuple[Any, ...], out: Any) -> None:
        if isinstance(edges := inputs[0], Tensor) and edges.layout is torch.strided:
            read(out, edges[int(module.flow == "source_to_target")])

    def after_message(_: Any, inputs: tuple[dict[str, Any]], out: Any) -> None:
        read(getattr(module, "_alpha", None), inputs[0].get("index"))

    module.register_edge_update_forward_hook(after_edge_update)
    module.register_message_forward_hook(after_message)
