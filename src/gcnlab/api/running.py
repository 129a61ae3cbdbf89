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

WAITING = "waiting for another command to leave"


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
    say = say_if(progress)

    data, plan, factories = request.data, request.plan, request.factories()
    folder = request.folder or _unnamed_folder(request, keep)
    with progress_listener(progress) as listener:
        experiment = Experiment(data, plan, factories, folder, machines, listener, say)
        if progress:
            say("\n".join(experiment.data_check.lines(short=True)))
        with folder.locked(on_wait=lambda: say(f"{WAITING} {folder.path}")):
            with closing(experiment):
                experiment.executor.run_study(lambda: work(experiment), folder)
            if not folder.temporary:
                write_report(folder)
            return Study(folder, factories)


def say_if(progress: bool) -> Callable[[str], None]:
    """Return a function that prints a line of progress, if that is wanted."""

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    return say


def _unnamed_folder(request: Request, keep: bool) -> StudyFolder:
    if keep:
        identity = request.plan.to_toml() + request.data.fingerprint
        return StudyFolder(cached_path(request.data.name, identity))
    folder = StudyFolder(Path(tempfile.mkdtemp()), temporary=True)
    weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
    return folder


def cached_path(title: str, identity: str) -> Path:
    """Derive a folder from what was asked for, so that repeating a command resumes it."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", title)[:30].strip("-") or "study"
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return cache_folder() / "studies" / f"{name}-{digest}"
