"""The keys of a `Spec` that reach a user's own model."""

from typing import Any

from gcnlab.spec.spec import Spec

_OPTIMIZER_KEYS = ("lr", "weight_decay", "clip", "epochs", "patience", "stop")


def own_model_settings(spec: Spec) -> dict[str, Any]:
    """Return the settings that have an effect when `spec` trains a user's own model."""
    keys = [*_OPTIMIZER_KEYS, "row_normalize", "batch_size"]
    if spec.decoder != "none":  # the model is then the encoder
        keys += ["decoder", "hidden", "dropout", *spec.options_of("decoder")]
    elif spec.batch_size:
        keys += ["fanout", "layers"]  # `layers` is the depth of the sampled subgraph
    if spec.scores_triples:  # here the task drops edges; elsewhere the built-in model does
        keys.append("edge_dropout")
    return {key: value for key, value in spec.settings().items() if key in keys}
