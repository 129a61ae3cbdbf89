"""From a `Spec`, or a user's factory, to a module."""

from gcnlab.models.foreign import Factory, ForeignModel
from gcnlab.models.model import Model
from gcnlab.models.network import Network
from gcnlab.models.view import Form, View

__all__ = ["Factory", "ForeignModel", "Form", "Model", "Network", "View"]
