"""Diagnoses and smoke tests as terminal text."""

from collections.abc import Mapping, Sequence
from textwrap import fill

from gcnlab.report.axes import number
from gcnlab.report.table import PERCENT, aligned, counted
from gcnlab.report.units import Units
from gcnlab.store.diagnosis import Diagnosis, Profile, SmokeResult

_COLUMNS = {
    "channels": "width",
    "cosine": "cosine",
    "centred_cosine": "centred",
    "energy": "energy",
    "effective_rank": "rank",
    "separation": "separation",
    "std": "std",
    "dead_units": "dead",
    "zero_rows": "zero rows",
    "attention_entropy": "entropy",
    "own_share": "own share",
    "gradient_norm": "gradient",
}
_MOST_LAYERS = 12
_WIDTH = 100


def _figure(value: float | None) -> str:
    if value is None or isinstance(value, int):
        return "" if value is None else str(value)
    return f"{value:z.3f}" if value == 0 or 0.001 <= abs(value) < 1000 else f"{value:.0e}"


def _layer_lines(diagnosis: Diagnosis) -> list[str]:
    """Tabulate the layers' readings. A deep model shows every nth layer and its last two."""
    every = diagnosis.layers
    layers = every[: -2 : len(every) // _MOST_LAYERS + 1] + every[-2:]
    columns = [["layer", *(layer.name for layer in layers)]]
    for key, title in _COLUMNS.items():
        values = [getattr(layer, key) for layer in layers]
        if any(values):
            columns.append([title, *map(_figure, values)])
    rows = list(zip(*columns, strict=True))
    return aligned(rows, range(1, len(columns)), gap=2) if layers else []


def _profile_lines(profile: Profile) -> list[str]:
    training, costs = [], []
    if profile.epochs_to_converge is not None:
        training.append(f"converges in {counted(round(profile.epochs_to_converge), 'epoch')}")
    if profile.unconverged_runs:
        training.append(f"{counted(profile.unconverged_runs, 'run')} did not converge")
    if profile.loss_stability is not None:
        training.append(f"loss jitter {profile.loss_stability:.2g}")
    if profile.gradient_norms:
        low, _, middle, _, high = profile.gradient_norms
        training.append(f"gradient norm {middle:.2g} (5% {low:.2g}, 95% {high:.2g})")
    if profile.peak_memory is not None:
        costs.append(f"{number(profile.peak_memory / 1e6)} MB in a training step")
    for what, times in (("scores the graph", profile.latency), ("32 nodes", profile.latency_32)):
        if times:
            costs.append(f"{what} in {1000 * times[0]:,.2f} ms (P99 {1000 * times[1]:,.2f})")
    parts = {"training": training, "cost": costs}
    return [f"{title}: {'; '.join(own)}" for title, own in parts.items() if own]


def _finding_lines(diagnosis: Diagnosis) -> list[str]:
    lines = []
    for finding in diagnosis.findings:
        lines.append(fill(f"{finding.cause}: {finding.evidence}", _WIDTH, subsequent_indent="  "))
        lines += ["  To test a fix:", f"    {finding.command}"] * bool(finding.command)
    if not lines and (diagnosis.layers or diagnosis.profile.gradient_norms):
        lines.append("No fault found.")
    return lines + diagnosis.notes


def diagnosis_as_text(diagnosis: Diagnosis, units: Units = PERCENT) -> str:
    degrees = [
        f"{bucket.name}: {units.text(bucket.score)} on {bucket.scored:,} nodes"
        for bucket in diagnosis.degrees
        if bucket.score is not None
    ]
    facts = [f"validation score by degree {'; '.join(degrees)}"] * bool(degrees)
    blocks = [
        _finding_lines(diagnosis),
        _layer_lines(diagnosis),
        facts + _profile_lines(diagnosis.profile),
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def diagnoses_as_text(by_variant: Mapping[str, Diagnosis], units: Units = PERCENT) -> str:
    return "\n\n".join(
        f"== {name} ==\n{diagnosis_as_text(diagnosis, units)}"
        for name, diagnosis in by_variant.items()
    )


def smoke_as_text(checked: Sequence[SmokeResult]) -> str:
    rows = [
        ("" if number else one.name, line)
        for one in checked
        for number, line in enumerate([f"FAILED: {fault}" for fault in one.faults] or ["ok"])
    ]
    return "\n".join(aligned(rows))
