"""Figures and tables of each model's diagnosis: its layers, gradients and costs."""

from dataclasses import replace

from gcnlab.report.axes import categories, fitted, number
from gcnlab.report.figures import Lines, Mark, Series, Strip, Strips, Table, lines
from gcnlab.report.stored import Stored
from gcnlab.report.table import metric_name
from gcnlab.store.diagnosis import Diagnosis

_BY_LAYER = {
    "cosine": ("Mean cosine between nodes", "At 1, all nodes point the same way."),
    "centred_cosine": ("Mean cosine after centring", "After subtracting the mean node."),
    "energy": ("Dirichlet energy", "Near 0, neighbours have become alike."),
    "effective_rank": ("Effective rank", "How many directions the features use."),
    "separation": ("Class separation", "The share of variance that lies between classes."),
    "std": ("Scale of the activations", "Their standard deviation."),
    "dead_units": ("Dead units", "As a share of the channels."),
    "gradient_norm": ("Gradient norm", "It should neither vanish nor explode with depth."),
    "attention_entropy": ("Attention entropy", "0 is one-hot and 1 is uniform."),
    "own_share": ("Layer output relative to its skip", "Near 0, the skip dominates."),
    "saturated_gates": ("Saturated gates", "The share of nodes whose gate is stuck at 0 or 1."),
}
# The y axis of every other reading reaches 1.
_FITTED_AXES = ("energy", "effective_rank", "separation", "std", "gradient_norm", "sigma")
_BY_DEGREE = {
    "std": "Scale of the activations",
    "alpha": "Gate of the neighbourhood norm",
    "sigma": "Standard deviation within neighbourhoods",
}
_MOST_LAYERS = 16
_COLUMN_NOTES = {
    "loss jitter": "Loss jitter is the spread of the training loss about its trend.",
    "peak memory (MB)": "Memory is that of a training step.",
    "whole graph (ms)": "Times are the median / 99th percentile of scoring.",
}


def _styled(stored: Stored) -> dict[str, Diagnosis]:
    return {name: stored.diagnoses[name] for name in stored.styles if name in stored.diagnoses}


def _in_proportion(key: str, figures: list[Lines]) -> list[Lines]:
    """Start linear axes at 0 and end a share's at 1, so that small differences look small."""
    for figure in figures:
        if not figure.y.log:
            heights = (y for series in figure.series for y in series.heights())
            figure.y = fitted([0, int(key not in _FITTED_AXES), *heights])
    return figures


def by_layer(stored: Stored) -> list[Lines]:
    found = {name: own.layers for name, own in _styled(stored).items() if own.layers}
    # A dense input layer is number 0, so that the others keep the numbers in their names.
    starts = {name: int(own[0].name != "input") for name, own in found.items()}
    ends = (starts[name] + len(own) - 1 for name, own in found.items())
    x = fitted([*starts.values(), *ends], whole=True)
    padding = (x.high - x.low) / 10  # for markers that are moved apart
    x = replace(x, low=x.low - padding, high=x.high + padding)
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
    scaled = stored.units.scaled
    scores = [
        Series.of(name, stored.styles[name], (scaled(one.score) for one in own.degrees))
        for name, own in found.items()
    ]
    title = f"Validation {metric_name(stored.results.metric)}"
    sizes = " / ".join(f"{bucket.scored:,}" for bucket in buckets)
    caption = f"Scored on {sizes} nodes." + " Lower is better." * stored.results.lower_is_better
    figures = lines("degree score", title, "degree", x, scores, caption)
    for key, title in _BY_DEGREE.items():
        series = []
        for name, own in found.items():
            layers = ([getattr(one, key) for one in layer.by_degree] for layer in own.layers)
            first = next((row for row in layers if any(v is not None for v in row)), [])
            series.append(Series.of(name, stored.styles[name], first))
        caption = "At the first layer where it is defined."
        drawn = lines(f"degree {key}", title, "degree", x, series, caption, key == "std")
        figures += _in_proportion(key, drawn)
    return figures


def histograms(stored: Stored) -> dict[str, list[tuple[str, str, str]]]:
    """For each variant, list its layers' names, value ranges and outlines in a 100 x 30 box."""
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
            mark = Mark("", stored.style_of(row), norms[2], [norms[::4], norms[1::2]])
            strips.append(Strip(row.name, [mark], number(norms[2])))
    x = fitted((end for strip in strips for end in strip.marks[0].spans[0]), may_log=True)
    caption = "The median, the middle half of the steps, and the 5th to the 95th percentile."
    figure = Strips("gradient norms", "Gradient norms", "gradient norm", x, strips, caption)
    return [figure] if strips else []


def profiles(stored: Stored) -> Table | None:
    """Tabulate convergence, memory and latency, leaving out the columns that are empty."""

    def milliseconds(seconds: list[float]) -> str:
        return " / ".join(number(1000 * value) for value in seconds)

    rows = []
    for name, diagnosis in stored.diagnoses.items():
        own = diagnosis.profile
        cells = {
            "epochs to converge": number(own.epochs_to_converge),
            "unconverged runs": number(own.unconverged_runs or None),
            "loss jitter": number(own.loss_stability),
            "peak memory (MB)": number(own.peak_memory and own.peak_memory / 1e6),
            "whole graph (ms)": milliseconds(own.latency),
            "32 nodes (ms)": milliseconds(own.latency_32),
        }
        if any(cells.values()):
            rows.append({"variant": name} | cells)
    if not rows:
        return None
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    notes = [note for column, note in _COLUMN_NOTES.items() if column in header]
    cells_by_row = [[row[column] for column in header] for row in rows]
    return Table(header, cells_by_row, caption=" ".join(notes))
