"""`Predictor`, which hands each kind of problem to its scorer."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import Factory, Model
from gcnlab.models.probe import probe_scores
from gcnlab.problems.loading import load_with, read_recipe
from gcnlab.problems.registry import problem_named
from gcnlab.problems.scorer import Wanted
from gcnlab.spec import Spec, load_plugin
from gcnlab.spec.components import COMPONENTS
from gcnlab.store.model_file import Description, read_model, write_model

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("gcnlab")


class Predictor:
    """Scores the graph it was trained on, a grown one or another one, under the user's names."""

    def __init__(
        self, description: Description, weights: Mapping[str, Array], factory: Factory | None = None
    ) -> None:
        for key, known in COMPONENTS.items():
            if (name := description.spec.get(key, "none")) not in known:
                raise InputError(
                    f"this model uses {key}={name}; register that first, or name its file "
                    "with --plugin"
                )
        self._description, self._recipe = description, read_recipe(description.recipe)
        self.spec, self.origin = Spec(**description.spec), description.origin
        self.id_column = self._recipe.id or "id"
        self.kind, self.classes = self._recipe.kind, self._recipe.target_names
        problem, in_channels = problem_named(self.kind), description.in_channels
        self._scorer = problem.scorer(description, self._recipe, self.spec)
        self.module = problem.build_model(self._recipe, in_channels, self.spec, 0, factory)
        self._is_foreign = factory is not None
        try:
            self.module.load_state_dict({name: torch.tensor(a) for name, a in weights.items()})
        except RuntimeError as error:
            detail = " ".join(str(error).split())[:200]
            raise InputError(
                f"the weights do not fit the model's code as it is now: {detail}"
            ) from None
        self.module.eval()
        if description.probe is not None and isinstance(self.module, Model):
            expected = np.array(description.probe)
            if np.abs(probe_scores(self.module) - expected).max() > 1e-3 * np.abs(expected).max():
                raise InputError(
                    "the plugin no longer computes what this model was trained with; "
                    "use the version it had then, or train again"
                )

    def __repr__(self) -> str:
        return f"Predictor({self.origin['variant']!r} on {self.origin['data']!r}, {self.spec!r})"

    def save(self, path: str | Path) -> None:
        """Writes one file, atomically, that `load_model` reads."""
        if self._is_foreign:
            raise InputError(
                f"{self.origin['variant']!r} is your own code, which a model file cannot hold; "
                "save its `module.state_dict()`, or choose another variant"
            )
        weights = {
            name: tensor.numpy(force=True) for name, tensor in self.module.state_dict().items()
        }
        write_model(Path(path).expanduser(), self._description, weights)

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
        """A row for each node: its id, `prediction`, and a calibrated probability for each class.

        `data` and `options` are as for `gcnlab.load`. `only` lists the ids to score, which are
        then computed from just their receptive field. What the graph needed repairing, unseen
        categories and nodes without edges are logged, and kept in the frame's `attrs["notes"]`.

        A model of triples takes the known facts as its data, and answers `queries`: a table, or
        a list such as `[("alga", "isa", None)]`. Each gets its `top` answers, 10 by default,
        less those that are known unless `keep_known`. A model of links does the same for
        `[("ann", "bob"), ("ann", None)]`, or with no queries for every source.
        """
        wanted = Wanted(only, embeddings, queries, top, keep_known)
        self._scorer.check(wanted)
        loaded = load_with(self._scorer.recipe, data, **options)
        with torch.no_grad():
            frame = self._scorer.score(self.module.eval(), loaded, wanted)
        frame.attrs["notes"] = [note.text() for note in loaded.notes]
        for line in frame.attrs["notes"]:
            _log.warning(line)
        return frame


def load_model(path: str | Path, plugins: Iterable[str | Path] = ()) -> Predictor:
    """Reads a file from `gcnlab export`. It holds no code, so name any plugins that it uses."""
    stored = read_model(Path(path).expanduser())
    for plugin in plugins:
        load_plugin(plugin)
    return Predictor(*stored)
