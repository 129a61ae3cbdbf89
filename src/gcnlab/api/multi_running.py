"""Running a study on each of several data sets, and pooling their results."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnlab.api.data_sets import (
    Requester,
    check_all,
    given_data_sets,
    multi_plan_path,
    take_request,
)
from gcnlab.api.multi_study import MultiStudy
from gcnlab.api.request import Request
from gcnlab.api.study import Study
from gcnlab.store.multi_folder import MultiFolder, subfolder_names
from gcnlab.store.multi_plan import multi_plan_text
from gcnlab.store.multi_results import Part


def compare_on_each(
    data: Any,
    data_options: dict[str, Any],
    make: Requester,
    run: Callable[[Request], Study],
    *,
    out: str | Path | None,
    keep: bool,
    progress: bool,
) -> MultiStudy:
    """Check every data set's request, and then `run` them one after another."""
    folder = _asked_folder(data, out)
    if folder is not None:
        folder.require_usable()
    checked = check_all(given_data_sets(data), data_options, make)

    from gcnlab.api.reporting import write_multi_report
    from gcnlab.api.running import WAITING, cached_path, say_if
    from gcnlab.study.pooling import pool
    from gcnlab.training.distributed import get_world

    plan_text = multi_plan_text({one.name: one.plan for one in checked})
    fingerprints = [one.fingerprint for one in checked]
    names = [one.name for one in checked]
    if not get_world().is_main:  # under torchrun, only one process stores and prints
        folder, progress = None, False
    elif folder is None and keep:
        folder = MultiFolder(cached_path(" ".join(names), plan_text + " ".join(fingerprints)))
    say = say_if(progress)
    subfolders = subfolder_names(names)
    if folder:
        for subfolder in subfolders:
            folder.part(subfolder).require_usable()

    studies: dict[str, Study] = {}
    parts: list[Part] = []
    with folder.locked(lambda: say(f"{WAITING} {folder.path}")) if folder else nullcontext():
        if folder:
            folder.write_plan(plan_text, fingerprints)
        for one, subfolder in zip(checked, subfolders, strict=True):
            say(f"data set {len(parts) + 1} of {len(checked)}: {one.name}")
            home = folder.part(subfolder) if folder else None
            study = run(replace(take_request(one, data_options, make), folder=home))
            studies[one.name] = study
            parts.append(Part(one.name, subfolder, one.graph, study.results))
        results = pool(parts)
        if folder:
            folder.write_results(results)
            write_multi_report(results, folder)
    return MultiStudy(results, folder, lambda part: studies[part.name])


def _asked_folder(data: Any, out: str | Path | None) -> MultiFolder | None:
    """Without `out`, a stored study's own study.toml resumes that study."""
    if out is not None:
        return MultiFolder(Path(out))
    if (path := multi_plan_path(data)) is not None:
        home = MultiFolder(path.parent)
        if path.name == home.plan_path.name and home.is_study():
            return home
    return None
