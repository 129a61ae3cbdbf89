"""Finding the `Spec` closest to a user's module, so that a fix can be tried on it."""

from collections import Counter
from typing import Any

from torch import nn

from gcnlab.diagnostics.probes.layers import layers_of, reads_edges
from gcnlab.models import Model
from gcnlab.spec import Spec
from gcnlab.store.diagnosis import LayerReadings

# Keyed by a word in a module's class name. The first match wins.
_AGGREGATORS = {
    "GATv2": "gatv2",
    "GAT": "gat",
    "Transformer": "gatv2",
    "AGNN": "cosine",
    "Cosine": "cosine",
    "SAGE": "sage",
}
_NORMS = {
    f"{name.title()}Norm": name for name in ("batch", "layer", "graph", "pair", "neighborhood")
}


def infer_spec(model: nn.Module, layers: list[LayerReadings], training: Spec) -> Spec:
    """Return `training` with the model's depth, width, aggregator and norm."""
    if isinstance(model, Model):
        return model.spec
    graph_layers = [layer for layer in layers if layer.reads_edges]
    keys: dict[str, Any] = {"layers": min(max(len(graph_layers or layers), 1), 1000)}
    if graph_layers:
        keys["input_linear"] = not layers[0].reads_edges
        keys["output_linear"] = not layers[-1].reads_edges
    else:
        keys["aggregate"] = "none"
    if widths := Counter(layer.channels for layer in layers[:-1]):
        keys["hidden"] = widths.most_common(1)[0][0]
    names = " ".join(type(module).__name__ for module in model.modules())
    for key, known in (("aggregate", _AGGREGATORS), ("norm", _NORMS)):
        keys |= next(({key: value} for word, value in known.items() if word in names), {})
    first: Any = next(filter(reads_edges, layers_of(model)), None)
    if keys.get("aggregate", "sage") not in ("sage", "none"):
        dropout = getattr(first, "dropout", 0)
        keys["attention_dropout"] = dropout if isinstance(dropout, float) and dropout < 1 else 0.0
        keys["temperature"] = getattr(first, "temperature", 1.0)
    return training.where_acting(**keys)
