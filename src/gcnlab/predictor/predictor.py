from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from gcnlab.data import Dataset, Recipe, load_with
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import Factory, ForeignModel, Model, Network, View
from gcnlab.models.probe import probe_scores
from gcnlab.predictor.calibration import probabilities
from gcnlab.predictor.file import Description, read_model, write_model
from gcnlab.spec import Spec, load_plugin
from gcnlab.spec.components import COMPONENTS
from gcnlab.tasks.objective import Objective, join_labels, output_width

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
        self._description, self._recipe = description, Recipe.from_dict(description.recipe)
        self.spec, self.origin = Spec(**description.spec), description.origin
        self.id_column = self._recipe.id or "id"
        self.classes, self._kind = self._recipe.target_names, str(self._recipe.target_kind)
        widths = description.in_channels, output_width(self._kind, self.classes)
        self.module: Network = (
            Model(self.spec, *widths) if factory is None else ForeignModel(factory, *widths)
        )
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
        if not isinstance(self.module, Model):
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
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each node: its id, `prediction`, and a calibrated probability for each class.

        `data` and `options` are as for `gcnlab.load`. `only` lists the ids to score, which are
        then computed from just their receptive field. What the graph needed repairing, unseen
        categories and nodes without edges are logged, and kept in the frame's `attrs["notes"]`.
        """
        import pandas as pd

        loaded = load_with(self._recipe, data, **options)
        nodes = None if only is None else _positions(loaded, only)
        outputs, embedding = self._compute(loaded, nodes, embeddings)
        ids = loaded.ids if nodes is None else loaded.ids[nodes]
        if not (finite := np.isfinite(outputs).all(1)).all():
            raise InputError(
                f"the model's output is not finite for {(~finite).sum():,} nodes, such as "
                f"{ids[~finite][0]!r}: features near them lie far outside those it was trained on"
            )
        columns = self._answers(outputs)
        if embedding is not None:
            columns |= {f"embedding_{number}": column for number, column in enumerate(embedding.T)}
        id_column = "id" if loaded.id_column in columns else loaded.id_column
        frame = pd.DataFrame({id_column: ids, **columns})
        frame.attrs["notes"] = [note.text() for note in loaded.notes]
        for line in frame.attrs["notes"]:
            _log.warning(line)
        return frame

    @torch.no_grad()
    def _compute(
        self, data: Dataset, nodes: Array | None, embeddings: bool
    ) -> tuple[Array, Array | None]:
        module, described = self.module.eval(), self._description
        options = {"row_normalize": self.spec.row_normalize, "sparse": module.takes_sparse}
        view = View(data.features, data.graph, nodes, reach=module.reach(False), **options)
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
        shares = probabilities(self._kind, outputs, self._description.temperature)
        chosen = (
            join_labels(self.classes, outputs > 0)
            if self._kind == "multilabel"
            else np.array(self.classes, object)[outputs.argmax(1)]
        )
        named = zip(self.classes, shares.astype(np.float32).T, strict=True)
        return {"prediction": chosen} | {f"probability_{name}": column for name, column in named}


def _positions(data: Dataset, ids: Iterable[Any]) -> Array:
    import pandas as pd

    from gcnlab.data.tables import id_text

    if hasattr(ids, "columns"):
        raise InputError("`only` takes a list or a column of ids, not a frame")
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    wanted = pd.unique(id_text(pd.Series(listed, dtype=object)))
    positions: Array = pd.Index(data.ids, dtype=object).get_indexer(wanted)
    if len(missing := wanted[positions < 0]):
        others = f" (nor are {len(missing) - 1:,} more)" if len(missing) > 1 else ""
        raise InputError(f"the id {missing[0]!r} is not in this graph{others}")
    return positions


def load_model(path: str | Path, plugins: Iterable[str | Path] = ()) -> Predictor:
    """Reads a file from `gcnlab export`. It holds no code, so name any plugins that it uses."""
    stored = read_model(Path(path).expanduser())
    for plugin in plugins:
        load_plugin(plugin)
    return Predictor(*stored)
