"""A job is a run that is still to do. Its key hashes everything that its result depends on."""

import hashlib
import json
import uuid
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numba
import numpy as np
import torch

from gcnlab.data import Dataset
from gcnlab.methods.method import Method

# Raise this whenever a change to gcnlab alters the result of a run.
NUMERICS = 4
VERSIONS = {
    "numerics": NUMERICS,
    "torch": torch.__version__.partition("+")[0],
    "numba": numba.__version__,
    "numpy": np.__version__,
}


@dataclass(frozen=True)
class Job:
    method: Method
    split: int  # which of the study's splits
    seed: int
    threads: int
    identity: dict[str, Any]
    device: str = "cpu"
    # Set only for a tuning trial, which reads no test item. It maps epochs to the validation
    # score that the trial must have reached by then in order to go on.
    pruning_thresholds: dict[int, float] | None = None
    deadline: float | None = field(default=None, compare=False)  # seconds that it may take
    # The data under this fold's own encoders, if it has any. It is attached as the job starts.
    data: Dataset | None = field(default=None, compare=False)

    @property
    def is_trial(self) -> bool:
        return self.pruning_thresholds is not None

    @property
    def is_shared(self) -> bool:
        """Whether every process of a `torchrun` launch takes part."""
        return "processes" in self.identity

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:24]


def unique_token() -> str:
    return f"unversioned-{uuid.uuid4().hex}"
