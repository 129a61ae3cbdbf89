"""A label for each node."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import InputFormat, Model, ModelInput, Network
from gcnlab.problems.scorer import Scorer, Wanted, embedding_columns, positions
from gcnlab.training.calibration import probabilities
from gcnlab.training.objective import Objective, join_labels

if TYPE_CHECKING:
    import pandas as pd


class NodeScorer(Scorer[Dataset]):
    @property
    def _kind(self) -> str:
        return str(self.recipe.target_kind)

    def check(self, wanted: Wanted) -> None:
        wanted.refuse("queries", "top", "keep_known", because="this model labels nodes")

    def score(self, module: Network, data: Dataset, wanted: Wanted) -> pd.DataFrame:
        nodes = None if wanted.only is None else positions(data, wanted.only)
        if nodes is None and (prefix := "".join(data.prefixes)):  # that side has no labels
            nodes = np.flatnonzero([not text.startswith(prefix) for text in data.ids])
        outputs, embedding = self._compute(module, data, nodes, wanted.embeddings)
        return self._frame(data, nodes, outputs, embedding)

    def table(self, data: Dataset, wanted: Wanted, score: Callable[[Array], Array]) -> pd.DataFrame:
        """Answer without a network. `score` gives the outputs of the nodes at some positions."""
        nodes = np.arange(data.num_nodes) if wanted.only is None else positions(data, wanted.only)
        return self._frame(data, nodes, score(nodes), None)

    def _frame(
        self, data: Dataset, nodes: Array | None, outputs: Array, embedding: Array | None
    ) -> pd.DataFrame:
        import pandas as pd

        ids = data.ids if nodes is None else data.ids[nodes]
        if not (finite := np.isfinite(outputs).all(1)).all():
            raise InputError(
                f"the model's output is not finite for {(~finite).sum():,} nodes, such as "
                f"{ids[~finite][0]!r}: features near them lie far outside those it was trained on"
            )
        columns = self._answers(outputs)
        if embedding is not None:
            columns |= embedding_columns(embedding)
        id_column = "id" if data.id_column in columns else data.id_column
        return pd.DataFrame({id_column: ids, **columns})

    def _compute(
        self, module: Network, data: Dataset, nodes: Array | None, embeddings: bool
    ) -> tuple[Array, Array | None]:
        described = self.description
        form = InputFormat.of(module, self.spec)
        view = ModelInput(data.features, data.graph, form, nodes, module.reach(training=False))
        objective = Objective(self._kind, described.label_centre, described.label_scale)
        if not embeddings:
            return objective.outputs(view.scores(module)), None
        if not isinstance(module, Model) or self.spec.why_idle("hidden"):
            raise InputError("embeddings need a model with a hidden layer, built from a Spec")
        embedding, scores = module.embed_and_score(view.x, view.graph)
        assert isinstance(embedding, torch.Tensor)
        return objective.outputs(view.select(scores)), view.select(embedding).numpy()

    def _answers(self, outputs: Array) -> dict[str, Any]:
        if self._kind == "numeric":
            return {"prediction": outputs[:, 0]}
        classes = self.recipe.target_names
        shares = probabilities(self._kind, outputs, self.description.temperature)
        chosen = (
            join_labels(classes, outputs > 0)
            if self._kind == "multilabel"
            else np.array(classes, object)[outputs.argmax(1)]
        )
        named = zip(classes, shares.astype(np.float32).T, strict=True)
        return {"prediction": chosen} | {f"probability_{name}": column for name, column in named}
