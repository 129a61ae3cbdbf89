"""Running a checked request in its folder, with a lock and a progress bar."""

import hashlib
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnlab.api.reporting import write_report
from gcnlab.api.request import Request
from gcnlab.api.study import Study
from gcnlab.paths import cache_folder
from gcnlab.report.progress import progress_listener
from gcnlab.store import StudyFolder
from gcnlab.study.executors.machines import Machines
from gcnlab.study.experiment import Experiment
from gcnlab.training.distributed import get_world


def run_request(
    request: Request,
    work: Callable[[Experiment], Any],
    machines: Machines,
    *,
    progress: bool,
    keep: bool,
) -> Study:
    """Run `work`. Without a folder, store it in the cache if `keep`, or else temporarily."""
    if not get_world().is_main:
        request, progress, keep = replace(request, folder=None), False, False

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    data, plan, factories = request.data, request.plan, request.factories()
    folder = request.folder or StudyFolder(
        _cached_path(request) if keep else Path(tempfile.mkdtemp()), temporary=not keep
    )
    if folder.temporary:
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
    with progress_listener(progress) as listener:
        experiment = Experiment(data, plan, factories, folder, machines, listener, say)
        if progress:
            say("\n".join(experiment.data_check.lines(short=True)))
        with folder.locked(
            on_wait=lambda: say(f"waiting for another command to leave {folder.path}")
        ):
            with closing(experiment):
                experiment.executor.run_study(lambda: work(experiment), folder)
            if not folder.temporary:
                write_report(folder)
            return Study(folder, factories)


def _cached_path(request: Request) -> Path:
    """Derive a folder from the request, so that repeating a command resumes it."""
    identity = request.plan.to_toml() + request.data.fingerprint
    name = re.sub(r"[^A-Za-z0-9]+", "-", request.data.name)[:30].strip("-") or "study"
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return cache_folder() / "studies" / f"{name}-{digest}"
