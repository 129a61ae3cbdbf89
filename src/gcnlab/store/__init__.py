"""Studies and their runs on disk. No torch import."""

from gcnlab.store.folder import StudyFolder
from gcnlab.store.results import Results, Row
from gcnlab.store.run import Run, RunInfo

__all__ = ["Results", "Row", "Run", "RunInfo", "StudyFolder"]
