"""How many threads and how much memory a run takes, and so how many can go at once."""

from gcnlab.data import Dataset
from gcnlab.hardware import usable_cores
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.study.jobs import Method
from gcnlab.training.loop import REPLAY_BELOW

# Below this many activations, runs side by side beat threads within a run.
_ACTIVATIONS_PER_THREAD = 1 << 24
_PROCESS_BYTES = 300 << 20


def _activations(data: Dataset, method: Method) -> int:
    spec = method.spec
    if spec is None:
        return 0
    rows = (
        data.num_nodes * (spec.hidden_blocks + 1) + problem_of(data).extra_memory(data, spec).rows
    )
    return rows * spec.hidden


def threads_for(data: Dataset, method: Method) -> int:
    """Follows the problem and never `jobs`, because torch's sums depend on the thread count."""
    return min(
        1 << (_activations(data, method) // _ACTIVATIONS_PER_THREAD).bit_length(), usable_cores()
    )


def hops_of(spec: Spec) -> int:
    """How many times a batch is widened to its nodes' neighbours."""
    return spec.layers + spec.normed_blocks * spec.norm.startswith("neighborhood")


def memory_for(data: Dataset, method: Method) -> tuple[int, int]:
    """Bytes that one run needs: at the very least, and as a generous guess."""
    spec = method.spec
    features = data.features.data.nbytes
    edges = data.edge_index.shape[1]
    if spec is None:
        return 0, _PROCESS_BYTES + 32 * edges
    width = spec.hidden if spec.hidden_blocks or spec.input_linear else 0
    weights = width * (data.num_features + width * max(spec.hidden_blocks - 1, 0))
    if method.factory is not None:
        features = 4 * data.num_nodes * data.num_features
    problem = problem_of(data)
    extra = problem.extra_memory(data, spec)
    weights += extra.weights
    guess = 40 * weights + extra.bytes + _PROCESS_BYTES
    if 0 < spec.batch_size < data.num_nodes and problem.samples_neighbors:
        branches = 1 + (spec.fanout or edges / data.num_nodes)
        sampled = min(spec.batch_size * branches ** min(hops_of(spec), 30) / data.num_nodes, 1)
        evaluation = 20 * data.num_nodes * spec.hidden + 40 * edges + features * spec.row_normalize
    else:
        sampled, evaluation = 1, 0
    activations = _activations(data, method)
    step = (100 if activations <= REPLAY_BELOW else 40) * activations + 4 * features
    step += edges * (64 + spec.layers * (16 + 12 * spec.heads))
    return 16 * weights * (method.factory is None), guess + int(sampled * step) + evaluation
