from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcnlab.errors import InputError, unknown
from gcnlab.report.table import as_html, as_text
from gcnlab.spec.components import load_plugin
from gcnlab.store import Row, Run, StudyFolder

if TYPE_CHECKING:
    import pandas as pd

    from gcnlab.models import Factory
    from gcnlab.predictor import Predictor


class Study:
    """A finished comparison. It prints as its table, in a terminal or a notebook."""

    def __init__(self, folder: StudyFolder, factories: Mapping[str, Factory] | None = None) -> None:
        self.folder, self._factories = folder, factories or {}
        self.results, self._recipe = folder.read_results()

    @property
    def path(self) -> Path:
        return self.folder.path

    def __repr__(self) -> str:
        return as_text(self.results)

    def _repr_html_(self) -> str:
        return as_html(self.results)

    def __getitem__(self, variant: str) -> Row:
        rows = {row.name: row for row in self.results.variants}
        if variant not in rows:
            raise unknown("variant", variant, rows)
        return rows[variant]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return self.results.to_dict()

    def table(self) -> pd.DataFrame:
        """A row for each variant, by name, with scores as fractions."""
        import pandas as pd

        return pd.DataFrame(self.results.records()).set_index("variant")

    def report(self, out: str | Path | None = None, *, overwrite: bool = False) -> list[Path]:
        """Writes the page, or the table, to an html, md, tex or csv file, and lists what it wrote.

        A folder, by default the study's own, gets all four and each figure as SVG. It replaces
        an earlier report's files, and others only with `overwrite`.
        """
        from gcnlab.api.reporting import export

        return export(self.folder, out, overwrite)

    def curves(self, variant: str = "baseline") -> pd.DataFrame:
        """Training loss, validation loss and validation score, by run and epoch."""
        import pandas as pd

        frames = [pd.DataFrame(self._run(key).curves) for key in self[variant].runs]
        curves = pd.concat(frames, keys=range(len(frames)), names=["run", "epoch"]).reset_index()
        return curves.assign(epoch=curves["epoch"] + 1)

    def best(self, variant: str | None = None) -> Predictor:
        """The best run of the best variant, or of the one named. Both are chosen on validation."""
        from gcnlab.predictor import Predictor
        from gcnlab.store.model_file import Description
        from gcnlab.training.calibration import fit_temperature

        row = self._best_row() if variant is None else self[variant]
        if row.mean is None:
            raise InputError(f"{row.name!r} has no model to give: {'; '.join(row.flags)}")
        key = max(row.runs, key=lambda key: self._run(key).info.valid_score or 0.0)
        run = self._run(key, weights=True)
        factory = run.info.factory
        if not (row.exportable or factory in self._factories):
            if factory:
                why = "is a model of your own, whose code is not stored"
            else:
                why = "is a control that left no model to export"
            raise InputError(f"{row.name!r} {why}; choose another variant")
        identity = run.info.identity
        calibration = run.items["valid_outputs"], run.items["valid_labels"]
        scores = {"valid_score": run.info.valid_score, "test_score": run.info.test_score}
        origin = {
            "data": self.results.data["name"],
            "variant": row.name,
            "run": row.runs.index(key),
        }
        description = Description(
            method=identity.get("method", "network"),
            spec=row.spec or identity["settings"],
            recipe=self._recipe,
            in_channels=self.results.data["features"],
            temperature=fit_temperature(self._recipe["target_kind"], *calibration),
            label_centre=run.info.label_centre,
            label_scale=run.info.label_scale,
            probe=run.info.probe,
            origin=origin | {"metric": self.results.metric} | scores,
        )
        own = None if factory is None else self._factories[factory]
        return Predictor(description, run.weights, own)

    def _best_row(self) -> Row:
        """Of the controls, only the networks that can be exported, such as `mlp`, take part."""
        trained = [
            row
            for row in self.results.variants
            if row.mean is not None and row.spec and (row.exportable or row.role == "variant")
        ]
        if not trained:
            raise InputError("no variant of this study finished all its runs")
        return max(trained, key=lambda row: row.valid_mean or 0.0)

    def _run(self, key: str, weights: bool = False) -> Run:
        run = self.folder.read_run(key, weights=weights)
        if run is None:
            plan = self.folder.plan_path
            raise InputError(f"run {key} is missing or damaged; redo it: gcnlab compare {plan}")
        return run


def open_study(path: str | Path, plugins: Iterable[str | Path] = ()) -> Study:
    """A stored study, by its folder. Opening one runs no code, so name any plugins it uses."""
    given = Path(path)
    study = Study(StudyFolder(given.parent if given.name == "study.toml" else given))
    for plugin in plugins:
        load_plugin(plugin)
    return study
