"""From a `Spec`, or a user's factory, to a module."""

from gcnlab.models.inputs import InputFormat, ModelInput
from gcnlab.models.model import Model
from gcnlab.models.network import Network
from gcnlab.models.user_modules import Factory, UserModel

__all__ = ["Factory", "InputFormat", "Model", "ModelInput", "Network", "UserModel"]
