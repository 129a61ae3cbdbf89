"""A run to be done, named by the hash of all that its result depends on."""

import hashlib
import json
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numba
import numpy as np
import torch

from gcnlab.spec import Spec
from gcnlab.spec.components import COMPONENTS
from gcnlab.spec.own_models import own_model_settings

# Raise this whenever a change to gcnlab alters the result of a run.
NUMERICS = 4
VERSIONS = {
    "numerics": NUMERICS,
    "torch": torch.__version__.partition("+")[0],
    "numba": numba.__version__,
    "numpy": np.__version__,
}


@dataclass(frozen=True)
class Method:
    """A way to predict: a spec, a user's factory trained by a spec, or a control by name."""

    spec: Spec | None = None
    factory: str | None = None  # its name in the study
    factory_version: str | None = None
    control: str | None = None
    shuffled_edges: bool = False

    @property
    def runs_user_code(self) -> bool:
        built = (self.spec.component(key).build for key in COMPONENTS) if self.spec else ()
        return self.factory is not None or any(built)

    def settings(self) -> dict[str, Any] | None:
        """The keys that act on it. Few do on a user's model, and a control may have no spec."""
        if self.spec is None:
            return None
        return own_model_settings(self.spec) if self.factory else self.spec.resolved().settings()

    def identity(self, unversioned: str) -> dict[str, Any]:
        """`unversioned` stands for code whose changes cannot be seen; no two studies share it."""
        if self.spec is None:
            return {"control": self.control}
        identity: dict[str, Any] = {"spec": self.settings()}
        if self.factory is not None:
            identity["factory"] = [self.factory, self.factory_version or unversioned]
        for key in COMPONENTS:
            if (component := self.spec.component(key)).build is not None:
                identity[f"{key}_code"] = component.code or unversioned
        return identity | ({"shuffled_edges": True} if self.shuffled_edges else {})


@dataclass(frozen=True)
class Job:
    method: Method
    split: int  # which of the study's splits
    seed: int
    threads: int
    identity: dict[str, Any]
    device: str = "cpu"
    # For a tuning trial, which reads no test node: the validation score that it must have
    # reached by each of these epochs in order to go on.
    pruning_thresholds: dict[int, float] | None = None
    deadline: float | None = field(default=None, compare=False)  # seconds that it may take

    @property
    def is_shared(self) -> bool:
        """Whether every process of a `torchrun` launch takes part."""
        return "processes" in self.identity

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:24]


def unique_token() -> str:
    return f"unversioned-{uuid.uuid4().hex}"
