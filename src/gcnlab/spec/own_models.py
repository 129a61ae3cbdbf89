"""The keys of a `Spec` that reach a user's own model."""

from typing import Any

from gcnlab.spec.spec import Spec

_TRAINING_KEYS = (
    "lr",
    "weight_decay",
    "clip",
    "epochs",
    "patience",
    "stop",
    "row_normalize",
    "batch_size",
)
# Where it is an encoder, these govern what lies around it.
_DECODER_KEYS = (
    "decoder",
    "inverse_vectors",
    "hidden",
    "dropout",
    "loss",
    "negatives",
    "penalty",
    "heuristics",
)
_SAMPLING_KEYS = ("fanout", "layers")  # `layers` is then the depth of the sampled subgraph


def own_model_settings(spec: Spec) -> dict[str, Any]:
    """Those of the spec's settings that act when it trains a user's model."""
    keys: list[str] = [*_TRAINING_KEYS]
    if spec.decoder != "none":
        keys += _DECODER_KEYS
    elif spec.batch_size:
        keys += _SAMPLING_KEYS
    if spec.scores_triples:  # their task drops the edges; elsewhere the built-in model does
        keys.append("edge_dropout")
    return {key: value for key, value in spec.settings().items() if key in keys}
