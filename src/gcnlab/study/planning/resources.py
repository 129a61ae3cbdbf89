"""How many threads and how much memory a run takes."""

from gcnlab.data import Dataset
from gcnlab.hardware import usable_cores
from gcnlab.methods.method import Method
from gcnlab.problems.registry import problem_of

# Below this many activations, runs side by side beat threads within a run.
_ACTIVATIONS_PER_THREAD = 1 << 24
_PROCESS_BYTES = 300 << 20


def threads_for(data: Dataset, method: Method) -> int:
    """Choose threads by the model's size and never by `jobs`, as they change torch's sums."""
    activations = method.resources(problem_of(data), data).activations
    return min(1 << (activations // _ACTIVATIONS_PER_THREAD).bit_length(), usable_cores())


def memory_for(data: Dataset, method: Method) -> int:
    """Return a generous estimate of the bytes that one run needs."""
    return _PROCESS_BYTES + method.resources(problem_of(data), data).memory
