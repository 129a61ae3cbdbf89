"""The interface of a kind of prediction problem, such as node labels or missing links."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from gcnlab.data import Dataset, LoadOptions, Recipe
from gcnlab.errors import InputError
from gcnlab.problems.source import Source
from gcnlab.spec import Spec, preset
from gcnlab.spec.components import STATEFUL_NORMS
from gcnlab.spec.search_space import Space
from gcnlab.spec.text import format_value

if TYPE_CHECKING:
    from gcnlab.models import Factory, Network
    from gcnlab.problems.learner import Learner
    from gcnlab.problems.scorer import Scorer
    from gcnlab.store.model_file import Description

# The values of a `Spec` that a plain graph cannot serve, and what they need.
NEEDS: dict[tuple[str, Any], str] = {
    ("aggregate", "rgcn"): "typed edges; name their column with --relation",
    **{("norm", name): "times; name their column with --time" for name in STATEFUL_NORMS},
}


class ExtraMemory(NamedTuple):
    """The memory that a run needs beyond a plain GNN's weights and activations."""

    rows: int = 0  # of activations
    weights: int = 0
    bytes: int = 0


class Problem(ABC):
    """A kind of prediction problem, with its loading, defaults, model and scoring.

    Its module must not import torch, so that a request is checked at once.
    `register_problem` makes it known to every command.
    """

    name: str  # is stored with studies and models, and so never changes
    title: str  # completes "cannot act in ..."
    tasks: tuple[str, ...] = ()  # the values of --task that ask for it
    recipe_type: type[Recipe] = Recipe
    # The parts that need torch, as "module:name". Each is imported on first use.
    model_path: str
    learner_path: str
    scorer_path: str

    preset: str | None = None  # the default baseline; None for `Spec()`
    modifications: tuple[str, ...] = ()  # tried one at a time where no variant is named
    decoders: tuple[str, ...] = ("none",)  # the first is given to a spec that has none
    serves: tuple[tuple[str, Any], ...] = ()  # the keys and values in `NEEDS` that it takes

    reads_features = True  # so that a network can learn without the edges
    scores_in_one_pass = False  # one pass over `data.graph` scores every node
    has_snapshots = False  # a model sees the graph at several moments
    samples_neighbors = False  # `batch_size` trains on sampled neighbourhoods
    can_switch_to_batches = False  # a study may set `batch_size` itself, to fit in memory

    @abstractmethod
    def claims(self, source: Source) -> bool:
        """Whether the data and options pose this problem. Later registrations are asked first."""

    @abstractmethod
    def load(self, source: Source) -> Dataset:
        """Reads data to learn from, and fits its recipe."""

    @abstractmethod
    def load_with(self, recipe: Any, options: LoadOptions) -> Dataset:
        """Reads data to score, by a recipe of `recipe_type`."""

    def build_model(
        self, recipe: Any, in_channels: int, spec: Spec, seed: int, factory: Factory | None
    ) -> Network:
        """A fresh model, to be trained or to take stored weights."""
        build = resolve_name(self.model_path)
        return cast("Network", build(recipe, in_channels, spec, seed, factory))

    def learner(self, data: Any) -> Learner[Any]:
        """The `Learner` that trains and tests models on data from `load`."""
        return cast("Learner[Any]", resolve_name(self.learner_path)(self, data))

    def scorer(self, description: Description, recipe: Any, spec: Spec) -> Scorer[Any]:
        """The `Scorer` that answers `predict` with a trained model."""
        return cast("Scorer[Any]", resolve_name(self.scorer_path)(description, recipe, spec))

    @abstractmethod
    def search_space(self, base: Spec) -> Space:
        """The search space for tuning, given the baseline."""

    def stored_options(self, options: dict[str, Any], recipe: dict[str, Any]) -> dict[str, Any]:
        """The options that load a stored study's data again, from those that it wrote down."""
        return options

    def extra_memory(self, data: Any, spec: Spec) -> ExtraMemory:
        return ExtraMemory()

    def why_unusable(self, spec: Spec) -> str | None:
        """Why this problem cannot train the spec, or None if it can."""
        return None

    def baseline(self, data: str | None = None) -> Spec:
        return Spec() if self.preset is None else preset(self.preset, data)

    def completed(self, spec: Spec) -> Spec:
        """The spec with this problem's decoder, if it names none."""
        return spec.where_acting(decoder=self.decoders[0]) if spec.decoder == "none" else spec

    def require_usable(self, spec: Spec) -> None:
        if spec.decoder not in self.decoders:
            takes = " or ".join(self.decoders)
            raise InputError(f"decoder={spec.decoder} cannot act in {self.title}; it takes {takes}")
        for (key, value), need in NEEDS.items():
            if getattr(spec, key) == value and (key, value) not in self.serves:
                raise InputError(
                    f"{key}={format_value(value)} cannot act in {self.title}: it needs {need}"
                )
        if reason := self.why_unusable(spec):
            raise InputError(reason)
