"""What examining each model found, as figures and tables."""

from gcnlab.report.axes import categories, fitted, number
from gcnlab.report.figures import STYLES, Lines, Mark, Series, Strip, Strips, Table, lines
from gcnlab.report.stored import Stored
from gcnlab.report.table import in_points, metric_name
from gcnlab.store.diagnosis import Diagnosis

_BY_LAYER = {
    "cosine": ("Mean cosine between nodes", "At 1, all nodes point the same way."),
    "centred_cosine": ("Mean cosine after centring", "The same, less what all nodes share."),
    "energy": ("Dirichlet energy", "Near 0, neighbours have become alike."),
    "effective_rank": ("Effective rank", "How many directions the features use."),
    "separation": ("Class separation", "The share of variance that lies between classes."),
    "std": ("Scale of the activations", "Their standard deviation."),
    "dead_units": ("Dead units", "As a share of the channels."),
    "gradient_norm": ("Gradient norm", "It should neither vanish nor explode with depth."),
    "attention_entropy": ("Attention entropy", "0 is one-hot and 1 is uniform."),
    "own_share": ("The layer against its skip", "Near 0, the skip drowns the layer."),
    "saturated_gates": ("Saturated gates", "The share of nodes whose gate is stuck at 0 or 1."),
}
_SHARES = (
    "cosine",
    "centred_cosine",
    "alpha",
    "dead_units",
    "attention_entropy",
    "own_share",
    "saturated_gates",
)
_BY_DEGREE = {
    "std": "Scale of the activations",
    "alpha": "Gate of the neighbourhood norm",
    "sigma": "Deviation within neighbourhoods",
}
_MOST_LAYERS = 16


def _styled(stored: Stored) -> dict[str, Diagnosis]:
    return {name: stored.diagnoses[name] for name in stored.styles if name in stored.diagnoses}


def _in_proportion(key: str, figures: list[Lines]) -> list[Lines]:
    """Axes start at 0, and a share's reaches 1, or a harmless difference would fill the figure."""
    for figure in figures:
        if not figure.y.log:
            heights = (y for series in figure.series for y in series.heights())
            figure.y = fitted([0, int(key in _SHARES), *heights])
    return figures


def by_layer(stored: Stored) -> list[Lines]:
    found = {name: own.layers for name, own in _styled(stored).items() if own.layers}
    # A dense input layer is number 0, so that the others keep the numbers in their names.
    starts = {name: int(own[0].name != "input") for name, own in found.items()}
    ends = (starts[name] + len(own) - 1 for name, own in found.items())
    x = fitted([*starts.values(), *ends], whole=True)
    figures = []
    for key, (title, caption) in _BY_LAYER.items():
        series = [
            Series.of(name, stored.styles[name], (getattr(one, key) for one in own), starts[name])
            for name, own in found.items()
        ]
        name, may_log = f"layers {key}", key in ("std", "gradient_norm", "energy")
        figures += _in_proportion(key, lines(name, title, "layer", x, series, caption, may_log))
    return figures


def by_degree(stored: Stored) -> list[Lines]:
    found = {name: own for name, own in _styled(stored).items() if own.degrees}
    if not found:
        return []
    buckets = next(iter(found.values())).degrees
    x = categories([bucket.name for bucket in buckets])
    scores = [
        Series.of(name, stored.styles[name], (in_points(one.score) for one in own.degrees))
        for name, own in found.items()
    ]
    title = f"Validation {metric_name(stored.results.metric)}"
    sizes = " / ".join(f"{bucket.scored:,}" for bucket in buckets)
    figures = lines("degree score", title, "degree", x, scores, f"Scored on {sizes} nodes.")
    for key, title in _BY_DEGREE.items():
        series = []
        for name, own in found.items():
            layers = ([getattr(one, key) for one in layer.by_degree] for layer in own.layers)
            first = next((row for row in layers if any(v is not None for v in row)), [])
            series.append(Series.of(name, stored.styles[name], first))
        caption = "At the first layer that has it."
        drawn = lines(f"degree {key}", title, "degree", x, series, caption, key == "std")
        figures += _in_proportion(key, drawn)
    return figures


def histograms(stored: Stored) -> dict[str, list[tuple[str, str, str]]]:
    """By variant: for each layer drawn, its name, its range and the outline in a 100 x 30 box."""
    drawn: dict[str, list[tuple[str, str, str]]] = {}
    for name, own in _styled(stored).items():
        layers = [layer for layer in own.layers if any(layer.histogram) and layer.histogram_edges]
        for layer in layers[::-1][:: len(layers) // (_MOST_LAYERS + 1) + 1][::-1]:
            top, step = max(layer.histogram), 100 / len(layer.histogram)
            bars = (f"V{30 - 30 * (n / top) ** 0.5:.1f}h{step:.2f}" for n in layer.histogram)
            span = f"{number(layer.histogram_edges[0])} to {number(layer.histogram_edges[-1])}"
            drawn.setdefault(name, []).append((layer.name, span, f"M0 30{''.join(bars)}V30z"))
    return drawn


def gradient_norms(stored: Stored) -> list[Strips]:
    strips = []
    for row in stored.detailed:
        norms = stored.diagnoses.get(row.name, Diagnosis()).profile.gradient_norms
        if len(norms) == 5:
            mark = Mark("", STYLES[1], norms[2], [norms[::4], norms[1::2]])
            strips.append(Strip(row.name, [mark], number(norms[2])))
    x = fitted((end for strip in strips for end in strip.marks[0].spans[0]), may_log=True)
    caption = "The median, the middle half of the steps, and the 5th to the 95th percentile."
    figure = Strips("gradient norms", "Gradient norms", "gradient norm", x, strips, caption)
    return [figure] if strips else []


def profiles(stored: Stored) -> Table | None:
    """Without the columns that nothing was measured for."""

    def milliseconds(seconds: list[float]) -> str:
        return " / ".join(number(1000 * value) for value in seconds)

    header = [
        "variant",
        "epochs to converge",
        "unconverged runs",
        "loss jitter",
        "peak memory (MB)",
        "whole graph (ms)",
        "32 nodes (ms)",
    ]
    rows = []
    for name, diagnosis in stored.diagnoses.items():
        own = diagnosis.profile
        megabytes = None if own.peak_memory is None else own.peak_memory / 1e6
        convergence = own.epochs_to_converge, own.unconverged_runs or None
        cells = [*map(number, (*convergence, own.loss_stability, megabytes))]
        cells += [milliseconds(own.latency), milliseconds(own.latency_32)]
        if any(cells):
            rows.append([name, *cells])
    kept = [place for place in range(len(header)) if any(row[place] for row in rows)]
    header, *rows = [[row[place] for place in kept] for row in (header, *rows)]
    return Table(header, rows) if rows else None
