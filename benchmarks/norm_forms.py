"""Which form and position of NeighborhoodNorm does best on validation, as a Markdown table.

python benchmarks/norm_forms.py
"""

import gcnlab

RESIDUAL = {"layers": 3, "hidden": 32, "residual": "add"}
# The baseline's changes from the default, and the number of runs.
STUDIES = {
    "cora": ({}, 10),
    "citeseer": ({}, 10),
    "pubmed": ({}, 5),
    "photo": ({}, 3),
    "chameleon": (RESIDUAL, 10),
    "minesweeper": (RESIDUAL, 5),
    "tolokers": (RESIDUAL, 3),
}
FORMS = {
    "batch": "norm=batch",
    "fixed": "norm=neighborhood_fixed",
    "after skip": "norm=neighborhood,norm_position=after_skip",
    "before aggregation": "norm=neighborhood,norm_position=before_aggregation",
    "after activation": "norm=neighborhood,norm_position=after_activation",
}

print(f"| Data (runs) | no norm | {' | '.join(FORMS)} |\n|---{'|--:' * (len(FORMS) + 1)}|")
for name, (base, runs) in STUDIES.items():
    data = gcnlab.load(name, split="60/20/20" if name == "photo" else None)
    study = gcnlab.compare(data, base, FORMS, runs=runs, controls=False, keep=True, progress=False)
    cells = [f"{100 * row.valid_mean:.1f} / {100 * row.mean:.1f}" for row in study.results.variants]
    print(f"| {name} ({runs}) | {' | '.join(cells)} |", flush=True)
