"""Studies and their runs on disk. No torch import."""

from gcnlab.store.folder import StudyFolder
from gcnlab.store.results import Effect, Results, Row
from gcnlab.store.run import Run, RunInfo

__all__ = ["Effect", "Results", "Row", "Run", "RunInfo", "StudyFolder"]
