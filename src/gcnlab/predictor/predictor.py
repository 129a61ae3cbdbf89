"""`Predictor`: a fitted model that scores new data."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.errors import InputError
from gcnlab.methods.method import METHODS, Method
from gcnlab.methods.network import NetworkMethod, unregistered
from gcnlab.models import Factory, Model
from gcnlab.models.probe import probe_scores
from gcnlab.problems.loading import load_with, read_recipe
from gcnlab.problems.registry import problem_named
from gcnlab.problems.scorer import Wanted
from gcnlab.spec import Spec, load_plugin
from gcnlab.store.model_file import Description, read_model, write_model
from gcnlab.store.run import Arrays

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("gcnlab")


class Predictor:
    """A fitted model with its encoders, from `Study.best` or `load_model`.

    `module` is the torch module and `spec` its `Spec`. For a control that is not a network, they
    are what it fitted and None. `Study` has an example.
    """

    def __init__(
        self, description: Description, weights: Arrays, factory: Factory | None = None
    ) -> None:
        known: dict[str, type[Method]] = {NetworkMethod.name: NetworkMethod, **METHODS}
        if description.method not in known:
            raise unregistered(f"the method {description.method}")
        self._method = method = known[description.method].from_settings(description.spec)
        if description.code and method.code not in (None, description.code):
            raise InputError(
                f"the code of {method.name} has changed since this model was trained; "
                "use the version it had then, or train again"
            )
        self._description, self._is_foreign = description, factory is not None
        recipe = read_recipe(description.recipe)
        self.kind, self.classes = recipe.kind, recipe.target_names
        self.id_column, self.origin = recipe.id or "id", description.origin
        self.spec = method.spec if isinstance(method, NetworkMethod) else None

        problem, spec = problem_named(self.kind), self.spec or Spec()
        self._scorer = problem.scorer(description, recipe, spec)
        build = partial(problem.build_model, recipe, description.in_channels, spec, 0, factory)
        self.module = method.load(weights, build)
        if description.probe is not None and isinstance(self.module, Model):
            expected = np.array(description.probe)
            if np.abs(probe_scores(self.module) - expected).max() > 1e-3 * np.abs(expected).max():
                raise InputError(
                    "the plugin no longer computes what this model was trained with; "
                    "use the version it had then, or train again"
                )

    def __repr__(self) -> str:
        settings = self.spec or self._method
        return f"Predictor({self.origin['variant']!r} on {self.origin['data']!r}, {settings!r})"

    def save(self, path: str | Path) -> None:
        """Write the model atomically, as one file for `load_model`."""
        if self._is_foreign:
            raise InputError(
                f"{self.origin['variant']!r} is your own code, which a model file cannot hold; "
                "save its `module.state_dict()`, or choose another variant"
            )
        write_model(Path(path).expanduser(), self._description, self._method.save(self.module))

    def predict(
        self,
        data: Any = None,
        *,
        only: Iterable[Any] | None = None,
        embeddings: bool = False,
        queries: Any = None,
        top: int | None = None,
        keep_known: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Score a graph: the one that the model was trained on, a grown one or another one.

        For node labels, each row has an id, a `prediction` and each class's calibrated probability.
        Repairs, unseen categories and isolated nodes are logged, and kept in `attrs["notes"]`.

        Args:
            data: As for `gcnlab.load`, with `options`. For triples, the known facts.
            only: The ids to score, which are then computed from their receptive field alone.
            embeddings: Also return each node's last hidden features.
            queries: A table, or a list such as `[("alga", "isa", None)]` for triples and
                `[("ann", "bob"), ("ann", None)]` for links, where the default is every source.
            top: The number of answers to each query; 10 by default.
            keep_known: Also list answers that the data already holds.
        """
        wanted = Wanted(only, embeddings, queries, top, keep_known)
        if self.spec is None:
            wanted.refuse("embeddings", because=f"{self._method.name} is not a network")
        self._scorer.check(wanted)
        loaded = load_with(self._scorer.recipe, data, **options)
        frame = self._method.predict(self.module, self._scorer, loaded, wanted)
        frame.attrs["notes"] = [note.text() for note in loaded.notes]
        for line in frame.attrs["notes"]:
            _log.warning(line)
        return frame


def load_model(path: str | Path, plugins: Iterable[str | Path] = ()) -> Predictor:
    """Read a model file.

    Args:
        path: A file from `gcnlab export` or `Predictor.save`.
        plugins: The Python files that the model uses, since the file holds no code.
    """
    stored = read_model(Path(path).expanduser())
    for plugin in plugins:
        load_plugin(plugin)
    return Predictor(*stored)
