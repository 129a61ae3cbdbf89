"""A study's results as a table of text or HTML."""

from html import escape

from rich.cells import cell_len

from gcnlab.store import Results, Row

_RIGHT_ALIGNED = (1, 2, 4, 5)


def _points(fraction: float, sign: str = "") -> str:
    return f"{100 * fraction:{sign}z.1f}"


def _cells(row: Row) -> list[str]:
    score = "" if row.mean is None else _points(row.mean)
    if row.std is not None:
        score += f" ± {_points(row.std):>3}"
    difference = "" if row.difference is None else _points(row.difference, "+")
    if row.interval is not None:
        difference += " [{:>5},{:>5}]".format(*(_points(end, "+") for end in row.interval))
    advice = [f"{row.advice} would help"] if row.advice else []
    if row.baseline and not row.baseline.startswith("baseline"):
        advice.insert(0, f"against {row.baseline}")
    numbers = [f"{row.parameters:,}", f"{row.seconds:.2f}"]
    return [row.name, score, difference, row.verdict or "", *numbers, "; ".join(row.flags + advice)]


def _grid(results: Results) -> list[list[str]]:
    header = ["variant", results.metric, "vs baseline (95%)", "verdict", "params", "s/run", ""]
    return [header, *map(_cells, results.variants)]


def _footnote(results: Results) -> list[str]:
    runs = f"{results.runs} runs" if results.runs > 1 else "1 run"
    lines = [f"{results.data['name']}: test scores in points, {runs}, {results.data['split']}."]
    if any(row.interval for row in results.variants):
        lines.append(
            "The intervals hold together, and cover new runs and new test nodes (taken as "
            f"independent). Equivalent means within {100 * results.margin:g} point."
        )
    return lines + [f"These scores may rest on a leak: {leak}" for leak in results.data["leaks"]]


def as_text(results: Results) -> str:
    grid = _grid(results)
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]

    def aligned(number: int, cell: str) -> str:
        gap = " " * (widths[number] - cell_len(cell))
        return gap + cell if number in _RIGHT_ALIGNED else cell + gap

    lines = ["   ".join(aligned(*cell) for cell in enumerate(cells)).rstrip() for cells in grid]
    return "\n".join([*lines, "", *_footnote(results)])


def as_html(results: Results) -> str:
    def line(tag: str, cells: list[str]) -> str:
        sides = ("right" if number in _RIGHT_ALIGNED else "left" for number in range(len(cells)))
        pairs = zip(sides, map(escape, cells), strict=True)
        inner = "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
        return f"<tr>{inner}</tr>"

    header, *rows = _grid(results)
    body = line("th", header) + "".join(line("td", cells) for cells in rows)
    # These classes keep a notebook from reading a label's dollar signs as mathematics.
    plain = 'class="tex2jax_ignore mathjax_ignore"'
    return f"<div {plain}><table>{body}</table><p>{escape(' '.join(_footnote(results)))}</p></div>"
