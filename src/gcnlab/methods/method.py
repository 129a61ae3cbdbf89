"""The interface that networks, users' models and controls share, and their registry."""

from __future__ import annotations

import pickle
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.metrics import Metric
from gcnlab.spec import Spec
from gcnlab.spec.components import code_hash
from gcnlab.store.run import Arrays, RunInfo

if TYPE_CHECKING:
    import pandas as pd

    from gcnlab.models import Network
    from gcnlab.problems.problem import Problem
    from gcnlab.training.task import Task

type SearchSpace = Mapping[str, Sequence[Any]]


class Resources(NamedTuple):
    """An estimate of what one run needs."""

    memory: int  # in bytes, generously
    least_memory: int = 0
    activations: int = 0  # these decide how many threads it gets


@dataclass(frozen=True)
class RunContext:
    """What a study gives a method for one run."""

    learner: Any  # the problem's `Learner`, which holds the data
    split: Split
    metric: Metric
    seed: int
    info: RunInfo  # the run's stored record, where a method may note its parameter count
    build: Callable[[], Network]  # makes a fresh network, on the run's device
    train: Callable[[Network, Task], None]  # with the study's checkpoints and pruning


@dataclass(frozen=True)
class Method(ABC):
    """A way to predict, which a study can fit, tune, store and export.

    A method is a frozen dataclass whose fields are its settings. Fitting gives a separate *model*,
    by default a dict of arrays. *Outputs* have a row for each item, in the form the metric takes.
    """

    name: ClassVar[str]  # of its row in a study's table
    description: ClassVar[str] = ""  # completes the report's "the control NAME, which ..."
    problems: ClassVar[tuple[str, ...]] = ()  # the kinds of problem that it suits; by default, all
    by_default: ClassVar[bool] = True  # whether a study has it without being asked
    is_random: ClassVar[bool] = True  # if not, runs on the same split are computed once
    uses_gpu: ClassVar[bool] = False  # where there is one; such a run also spans torchrun's ranks
    is_exportable: ClassVar[bool] = True
    ignores_edges: ClassVar[bool] = False  # so that a diagnosis can tell whether the edges help
    code: ClassVar[str | None] = None  # a hash of a plugin's source, set by `register_method`

    @abstractmethod
    def fit(self, context: RunContext) -> tuple[Any, Array]:
        """Return the fitted model and its validation outputs. It must read no test label."""

    @abstractmethod
    def test(self, model: Any, context: RunContext) -> Array:
        """Return the model's outputs on the test items. A tuning trial never calls this."""

    @abstractmethod
    def predict(self, model: Any, scorer: Any, data: Any, wanted: Any) -> pd.DataFrame:
        """Answer `Predictor.predict` on new data, with the help of the problem's `Scorer`."""

    def save(self, model: Any) -> Arrays:
        """Return the model as named arrays of numbers, since no file holds a pickle."""
        if not isinstance(model, Mapping):
            raise InputError(f"{self.name} must fit a dict of arrays, or define `save` and `load`")
        arrays = {name: np.asarray(value) for name, value in model.items()}
        for name, array in arrays.items():
            if array.dtype.kind not in "biuf":
                raise InputError(f"{self.name} cannot store {name!r}, which is not numeric")
        return arrays

    def load(self, arrays: Arrays, build: Callable[[], Network]) -> Any:
        """Return the model that `save` was given. `build` makes a fresh network."""
        return dict(arrays)

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        if lost := settings.keys() - cls().settings().keys():
            raise InputError(f"{cls.name} no longer has the setting {min(lost)} of this model")
        return cls(**settings)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def changes_from(self, other: Self) -> dict[str, Any]:
        before = other.settings()
        return {key: value for key, value in self.settings().items() if value != before[key]}

    def search_space(self, training: SearchSpace) -> SearchSpace:
        """Return the values that `compare --tune` may try. `training` has those for networks."""
        return {}

    def identity(self, unversioned: str) -> dict[str, Any]:
        """Return everything about the method that a run's result depends on, as JSON values.

        `unversioned` stands in for code that has no hash. It is new in each study, so the runs of
        such code are never reused.
        """
        identity = {"method": self.name, "settings": self.settings()}
        return identity if self.is_built_in() else identity | {"code": self.code or unversioned}

    def training_data(self, data: Dataset, seed: int) -> Dataset:
        """Return the data to fit and test on, which all runs of this class share."""
        return data

    def resources(self, problem: Problem, data: Dataset) -> Resources:
        return Resources(memory=32 * data.edge_index.shape[1])

    def flags(self, problem: Problem, runs: Sequence[RunInfo]) -> list[str]:
        """Return warnings about these runs, to show beside their row."""
        return []

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("gcnlab.")

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.name in cls.problems or not cls.problems

    @classmethod
    def for_baseline(cls, baseline: Spec) -> Self:
        """Return the control for this baseline. A study leaves it out if the two are the same."""
        return cls()

    def __reduce__(self) -> tuple[Any, ...]:
        """Send a plugin's class along with its settings, as a worker cannot import it."""
        import cloudpickle

        return _unpickle, (cloudpickle.dumps(type(self)), vars(self))


def _unpickle(pickled_class: bytes, fields: dict[str, Any]) -> Any:
    return pickle.loads(pickled_class)(**fields)


METHODS: dict[str, type[Method]] = {}


def register_method[M: type[Method]](method: M) -> M:
    """Add a method, as a control, to the studies of every problem that it suits.

    Args:
        method: A subclass of `Method`. `NodeMethod` has an example.
    """
    name = getattr(method, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(f"a method's name is letters, digits, _ and -, not {name!r}")
    if not method.is_built_in():
        built_in = [known for known in METHODS if METHODS[known].is_built_in()]
        if name in ("baseline", "usual", "network", *built_in):
            raise InputError(f"the name {name!r} is built in; register your method under another")
        if method.__abstractmethods__:
            raise InputError(f"{name} must implement {min(method.__abstractmethods__)}")
        example = method.for_baseline(Spec())
        for key in example.search_space({}).keys() - example.settings().keys():
            raise InputError(f"{name} tunes {key}, so that must be a field of its dataclass")
        method.code = code_hash(method)
    METHODS[name] = method
    return method
