"""Reported figures beside measured ones, as terminal text."""

from collections.abc import Mapping, Sequence

from gcnlab.report.table import aligned, decimals_needed
from gcnlab.spec.claims import Claim, Paper
from gcnlab.store.diagnosis import Diagnosis
from gcnlab.store.outcome import Outcome


def papers_as_text(papers: Mapping[str, Paper]) -> str:
    rows = []
    for name, paper in papers.items():
        rows.append((name, f"{paper.minutes:.0f} min", str(len(paper.claims)), paper.about))
        rows.append(("", "", "", f"  --only {', '.join(paper.studies)}"))
    return "\n".join(aligned([("name", "on one core", "claims", ""), *rows], right=(1, 2)))


def _decimals(claim: Claim, outcome: Outcome) -> int:
    """Find how many decimals the printed figures need to agree with the outcome."""
    least = {"%": 0, "points": 1, "": 2}[outcome.unit]
    if outcome.measured is None:
        return least
    claimed = [figure for figure in (claim.reported, claim.rerun) if figure is not None]
    figures, marks = outcome.interval or [], [0, *claimed]
    if claim.test in ("near", "above"):
        reach = claim.tolerance if claim.test == "near" else 0
        figures = [outcome.measured, *figures]
        marks = [figure + gap for figure in claimed for gap in (-reach, reach)]
    return max((decimals_needed(figure, marks, least) for figure in figures), default=least)


def _cells(claim: Claim, outcome: Outcome) -> list[str]:
    sign, suffix = "+" * bool(claim.against), "%" * claim.relative
    decimals = _decimals(claim, outcome)

    def figure(value: float) -> str:
        return f"{value:{sign}z.{decimals}f}{suffix}"

    reported = f"a {claim.test}"
    if claim.reported is not None:
        reported = "over " * (claim.test == "above") + f"{claim.reported:{sign}g}{suffix}"
    measured = "" if outcome.measured is None else figure(outcome.measured)
    if outcome.std is not None:
        measured += f" ± {outcome.std:.{decimals}f}"
    if outcome.interval is not None:
        measured += f" [{', '.join(map(figure, outcome.interval))}]"
    runs = str(outcome.runs or "")
    return [claim.what, reported, measured, runs, outcome.status, outcome.reason]


def claims_as_text(paper: Paper, outcomes: Sequence[Outcome]) -> str:
    header = ["claim", "reported", "measured", "runs", "", ""]
    rows = [header, *map(_cells, paper.claims, outcomes)]
    return "\n".join([*aligned(rows, right=(1, 3), gap=2), "", *paper.notes]).rstrip()


def profiles_as_text(diagnoses: Mapping[str, Diagnosis]) -> str:
    rows = [["variant", "loss jitter", "gradient norm (5%, 95%)", "latency"]]
    for name, diagnosis in diagnoses.items():
        profile = diagnosis.profile
        if profile.latency:
            low, _, middle, _, high = profile.gradient_norms
            spread, latency = f"{middle:.2f} ({low:.2f}, {high:.2f})", 1000 * profile.latency[0]
            rows.append([name, f"{profile.loss_stability or 0:.3f}", spread, f"{latency:.2f} ms"])
    return "\n".join(aligned(rows, right=(1, 2, 3)))
