"""`Study`, the result of `compare` and `tune`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcnlab.api.multi_study import MultiStudy
from gcnlab.errors import InputError, unknown
from gcnlab.report.answer import answer, answer_lines
from gcnlab.report.table import as_html, as_text
from gcnlab.spec.components import load_plugin
from gcnlab.store import Row, Run, StudyFolder
from gcnlab.store.multi_folder import MultiFolder
from gcnlab.store.results import CHOSEN

if TYPE_CHECKING:
    import pandas as pd

    from gcnlab.models import Factory
    from gcnlab.predictor import Predictor


class Study:
    """A finished comparison. It prints as its table, and `study[name]` is one row.

    Example:
        >>> study = gcnlab.compare("generated", {"epochs": 5}, ["residual=add"], runs=2)
        >>> scores = study.best().predict("generated", only=["7", "42"])
    """

    def __init__(self, folder: StudyFolder, factories: Mapping[str, Factory] | None = None) -> None:
        self.folder, self._factories = folder, factories or {}
        self.results, self._recipe = folder.read_results()

    @property
    def path(self) -> Path:
        return self.folder.path

    def __repr__(self) -> str:
        return "\n".join([as_text(self.results), "", *answer_lines(self.results)])

    def _repr_html_(self) -> str:
        said = "".join(f"<p>{sentence}</p>" for sentence in answer(self.results))
        # These classes keep a notebook from reading a label's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self.results)}{said}</div>'

    def __getitem__(self, variant: str) -> Row:
        rows = {row.name: row for row in self.results.variants}
        if variant not in rows:
            raise unknown("variant", variant, rows)
        return rows[variant]

    def to_dict(self) -> dict[str, Any]:
        """Return the results as `--json` prints them."""
        return self.results.to_dict()

    def table(self) -> pd.DataFrame:
        """Return a frame with a row for each variant, by name. Scores are fractions."""
        import pandas as pd

        return pd.DataFrame(self.results.records()).set_index("variant")

    def report(
        self,
        out: str | Path | None = None,
        *,
        columns: Sequence[str] | str | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the report, and return the paths of its files.

        Args:
            out: An html, md, tex or csv file. A folder, by default the study's own, gets all four
                and each figure as SVG.
            columns: Which of score, validation, difference, verdict, runs, params, seconds and
                notes the tables have.
            overwrite: Also replace files that are not from an earlier report.
        """
        from gcnlab.api.reporting import export

        return export(self.folder, out, overwrite, columns)

    def curves(self, variant: str = "baseline") -> pd.DataFrame:
        """Return a variant's losses and validation score, with a row for each run and epoch."""
        import pandas as pd

        frames = [pd.DataFrame(self._run(key).curves) for key in self[variant].runs]
        curves = pd.concat(frames, keys=range(len(frames)), names=["run", "epoch"]).reset_index()
        return curves.assign(epoch=curves["epoch"] + 1)

    def best(self, variant: str | None = None) -> Predictor:
        """Return the model from a row's best run on validation.

        Args:
            variant: The row's name. By default, the network that does best on validation.
        """
        from gcnlab.predictor import Predictor
        from gcnlab.store.model_file import Description
        from gcnlab.training.calibration import fit_temperature

        row = self._best_row() if variant is None or variant == CHOSEN else self[variant]
        if row.mean is None:
            raise InputError(f"{row.name!r} has no model to give: {'; '.join(row.flags)}")
        sign = self.results.sign
        key = max(row.runs, key=lambda key: sign * (self._run(key).info.valid_score or 0.0))
        run = self._run(key, weights=True)
        shared = {"recipe": self._recipe, "features": self.results.data["features"]}
        encoding = run.info.encoding or shared
        factory = run.info.factory
        if not (row.exportable or factory in self._factories):
            own = "a model of your own, whose code is not stored"
            what = own if factory else "a control that left no model to export"
            what += "" if factory or row.spec else " (if 0.1.0 ran this study, run it again)"
            raise InputError(f"{row.name!r} is {what}; choose another variant")
        calibration = run.items["valid_outputs"], run.items["valid_labels"]
        origin = {
            "data": self.results.data["name"],
            "variant": row.name,
            "run": row.runs.index(key),
            "metric": self.results.metric,
            "valid_score": run.info.valid_score,
            "test_score": run.info.test_score,
        }
        description = Description(
            method=run.info.identity.get("method", "network"),
            spec=run.info.identity["spec" if row.spec else "settings"],
            recipe=encoding["recipe"],
            in_channels=encoding["features"],
            temperature=fit_temperature(self._recipe["target_kind"], *calibration),
            label_centre=run.info.label_centre,
            label_scale=run.info.label_scale,
            probe=run.info.probe,
            code=run.info.identity.get("code"),
            origin=origin,
        )
        return Predictor(description, run.weights, self._factories[factory] if factory else None)

    def _best_row(self) -> Row:
        if self.results.best is None:
            raise InputError("no variant of this study finished all its runs")
        return self[self.results.best]

    def _run(self, key: str, weights: bool = False) -> Run:
        run = self.folder.read_run(key, weights=weights)
        if run is None:
            plan = self.folder.plan_path
            raise InputError(f"run {key} is missing or damaged; redo it: gcnlab compare {plan}")
        return run


def open_study(path: str | Path, plugins: Iterable[str | Path] = ()) -> Study | MultiStudy:
    """Open a stored study. One of several data sets opens as a `MultiStudy`.

    Args:
        path: Its folder, or the study.toml in it.
        plugins: The Python files that it uses. Opening a study runs no code by itself.
    """
    given = Path(path)
    home = given.parent if given.name == "study.toml" else given
    study: Study | MultiStudy
    if (several := MultiFolder(home)).is_study():
        results = several.read_results()
        study = MultiStudy(results, several, lambda part: Study(several.part(part.folder)))
    else:
        study = Study(StudyFolder(home))
    for plugin in plugins:
        load_plugin(plugin)
    return study
