"""A clock that stands still while kernels are compiled, or loaded from their cache."""

import time

from numba.core import event

_numba = event.TimingListener()
event.register("numba:compiler_lock", _numba)
_other_seconds = 0.0


def working_time() -> float:
    """`time.perf_counter()`, minus the time that this process has spent on compiling."""
    numba_seconds: float = _numba.duration if _numba.done else 0.0
    return time.perf_counter() - numba_seconds - _other_seconds


def count_as_compiling(seconds: float) -> None:
    """Leave out of `working_time` the seconds that another compiler, such as Triton, took."""
    global _other_seconds
    _other_seconds += seconds
