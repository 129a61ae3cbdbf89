"""What to train, as values: `Spec`, presets, components and study files. No torch import."""

from gcnlab.spec.components import load_plugin, register_aggregator, register_norm
from gcnlab.spec.presets import PRESETS, preset
from gcnlab.spec.spec import Spec

__all__ = ["PRESETS", "Spec", "load_plugin", "preset", "register_aggregator", "register_norm"]
