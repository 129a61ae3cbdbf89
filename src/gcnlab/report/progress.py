"""Progress on stderr: a bar in a terminal, and an occasional line anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress_listener(shown: bool) -> Iterator[Callable[[str, float, float], None]]:
    """Yield a function to call with (activity, done, total)."""
    console = Console(stderr=True, quiet=not shown)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    # No refresh thread and no redirected streams: workers are forked while the bar is up.
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (shown and console.is_terminal),
    )
    task = bar.add_task("starting", total=None)
    last_activity, last_time = "", 0.0

    def listen(activity: str, done: float, total: float) -> None:
        nonlocal last_activity, last_time
        gap = _SECONDS_BETWEEN_LINES if bar.disable else 0.1
        if activity == last_activity and time.monotonic() - last_time < gap:
            return
        last_activity, last_time = activity, time.monotonic()
        if bar.disable:
            console.out(f"{activity}: {done:.0f}/{total:.0f}", highlight=False)
        else:
            bar.update(task, description=activity, completed=done, total=total, refresh=True)

    with nullcontext() if bar.disable else bar:
        yield listen
