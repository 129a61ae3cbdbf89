"""`MultiStudy`, the result of `compare` on several data sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gcnlab.errors import InputError, listed, unknown
from gcnlab.report.across.exports import as_text, records
from gcnlab.store.multi_folder import MultiFolder
from gcnlab.store.multi_results import MultiResults, Part

if TYPE_CHECKING:
    import pandas as pd

    from gcnlab.api.study import Study
    from gcnlab.predictor import Predictor

_MOST_LISTED = 12


class MultiStudy:
    """A study of several data sets. It prints as its table, and `study[name]` is one's `Study`.

    Example:
        >>> data = {"alike": "generated:homophily=0.9", "mixed": "generated:homophily=0.4"}
        >>> study = gcnlab.compare(data, {"epochs": 5}, ["residual=add"], runs=2)
        >>> model = study["mixed"].best()
    """

    def __init__(
        self, results: MultiResults, folder: MultiFolder | None, open_part: Callable[[Part], Study]
    ) -> None:
        self.results = results
        self.folder = folder
        self._open_part = open_part

    @property
    def path(self) -> Path | None:
        """The study's folder, or None if it is not stored."""
        return self.folder.path if self.folder else None

    @property
    def names(self) -> list[str]:
        return [part.name for part in self.results.data_sets]

    def __repr__(self) -> str:
        return as_text(self.results)

    def _repr_html_(self) -> str:
        from gcnlab.report.across.page import as_fragment

        return as_fragment(self.results)

    def __getitem__(self, name: str) -> Study:
        if name not in self.names:
            raise unknown("data set", name, self.names)
        return self._open_part(self.results.data_sets[self.names.index(name)])

    def to_dict(self) -> dict[str, Any]:
        """Return the results as `--json` prints them."""
        return self.results.to_dict()

    def table(self) -> pd.DataFrame:
        """Return a frame with a row for each variant, by name, and unrounded figures."""
        import pandas as pd

        return pd.DataFrame(records(self.results)).set_index("variant")

    def report(
        self,
        out: str | Path | None = None,
        *,
        columns: Sequence[str] | str | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the report, and return the paths of its files.

        Args:
            out: An html, md, tex or csv file. A folder, by default the study's own, gets all four.
            columns: Which of score, rank, difference, verdict and notes the tables have.
            overwrite: Also replace files that are not from an earlier report.
        """
        from gcnlab.api.reporting import export_multi

        return export_multi(self.results, self.folder, out, overwrite, columns)

    def best(self, variant: str | None = None) -> Predictor:
        """Always raise, naming the data sets' own studies: a model belongs to one data set."""
        raise self.choose_one("export a model")

    def choose_one(self, action: str) -> InputError:
        """Build the error for an action that takes the study of a single data set."""
        choices = [
            str(self.folder.part(part.folder).path) if self.folder else f"study[{part.name!r}]"
            for part in self.results.data_sets
        ]
        return InputError(
            f"this study has several data sets; to {action}, choose one of "
            f"{listed(choices, _MOST_LISTED)}"
        )
