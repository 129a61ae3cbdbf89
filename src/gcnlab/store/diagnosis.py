"""A model's diagnosis, as it is stored and as `--json` prints it."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Cause:
    name: str
    evidence: str
    cures: list[dict[str, Any]] = field(default_factory=list)  # the likeliest first


@dataclass
class Finding:
    """A cause as it is reported, with those of its cures that apply."""

    cause: str  # such as "over-smoothing"
    evidence: str  # a sentence with the figures
    cure: dict[str, Any] = field(default_factory=dict)  # changes to the `Spec`
    command: str = ""  # the command line that would test the cure


@dataclass
class DegreeReadings:
    """A layer's output on the nodes of one degree bucket."""

    mean: float | None
    std: float | None
    alpha: float | None = None  # a neighbourhood norm's gate and deviation
    sigma: float | None = None


@dataclass
class LayerReadings:
    """Measurements of one layer's output. A figure is None where it is undefined or not finite."""

    name: str
    channels: int
    cosine: float | None
    centred_cosine: float | None
    zero_rows: float | None  # as a share of the nodes
    energy: float | None  # Dirichlet energy over squared norm
    numerical_rank: float | None
    effective_rank: float | None
    separation: float | None
    std: float | None
    dead_units: float | None  # as a share of the channels
    histogram: list[int]
    histogram_edges: list[float]
    attention_entropy: float | None = None  # 0 for one-hot weights and 1 for uniform ones
    gradient_norm: float | None = None
    by_degree: list[DegreeReadings] = field(default_factory=list)
    reads_edges: bool = True  # false for a dense layer
    own_share: float | None = None  # the layer's spread over that of the layer and its skip
    saturated_gates: float | None = None  # the share of nodes whose alpha is stuck at 0 or 1


@dataclass
class DegreeBucket:
    name: str  # "<3", "3-9" or ">=10"
    nodes: int
    score: float | None  # on its validation nodes
    scored: int = 0  # how many those are


@dataclass
class Profile:
    """How a variant's training went over its runs, and what the model costs to run."""

    loss_stability: float | None = None  # the spread of the training loss about its trend
    gradient_norms: list[float] = field(default_factory=list)  # percentiles 5, 25, 50, 75, 95
    epochs_to_converge: float | None = None  # the mean over the runs that converged
    peak_memory: int | None = None  # bytes, in a training step
    latency: list[float] = field(default_factory=list)  # seconds: median and P99, whole graph
    latency_32: list[float] = field(default_factory=list)  # the same for 32 nodes
    unconverged_runs: int = 0


@dataclass
class SmokeResult:
    """One variant's smoke test."""

    name: str
    faults: list[str]


@dataclass
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)
    layers: list[LayerReadings] = field(default_factory=list)
    degrees: list[DegreeBucket] = field(default_factory=list)
    profile: Profile = field(default_factory=Profile)
    notes: list[str] = field(default_factory=list)  # what could not be examined, and why
    source: str = ""  # a hash of the runs that it was made from

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
