"""Which parameters are decayed, and by how much."""

from torch import nn

from gcnlab.models import Network
from gcnlab.spec import Spec


def weight_decays(model: Network, spec: Spec) -> dict[nn.Parameter, float]:
    """Every trainable parameter, with its decay."""
    first, dense = model.layers_by_role()
    decays = dict.fromkeys(model.parameters(), spec.weight_decay * (spec.decay_layers == "all"))
    decays |= dict.fromkeys(first.parameters(), spec.weight_decay)
    if spec.dense_weight_decay is not None:
        for layer in dense:
            decays |= dict.fromkeys(layer.parameters(), spec.dense_weight_decay)
    for module in model.modules():
        exempt: set[str] = getattr(module, "no_weight_decay", set)()
        decays |= {weight: 0.0 for name, weight in module.named_parameters() if name in exempt}
    return {parameter: decay for parameter, decay in decays.items() if parameter.requires_grad}
