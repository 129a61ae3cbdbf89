"""How many modifications a default study decides, and in how many runs.

    GCNLAB_DATA=FOLDER python benchmarks/decisions.py [NAME ...]

The folder holds the files as their authors publish them. See docs/verdicts.md.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import gcnlab

HOME = Path(os.environ["GCNLAB_DATA"])
VERDICTS = ("better", "equivalent", "no gain", "worse", "cannot tell")


def musae(folder, stem, label):
    files = {"nodes": "_target.csv", "edges": "_edges.csv", "features": ".json"}
    return {key: HOME / folder / f"{stem}{end}" for key, end in files.items()} | {"label": label}


GRAPHS = {
    "generated": {"data": "generated"},
    "cora_npz": {"data": HOME / "cora_npz/cora.npz"},
    "cora_ml": {"data": HOME / "cora_ml/cora_ml.npz"},
    "twitch_engb": musae("twitch_engb", "ENGB", "mature"),
    "photo": {"data": "photo"},
    "facebook_pages": musae("facebook_pages", "facebook", "page_type"),
}

print("| graph | labels |", " | ".join(VERDICTS), "| runs |")
print("|---" + "|--:" * (len(VERDICTS) + 2) + "|")
for name in sys.argv[1:] or GRAPHS:
    data = gcnlab.load(**GRAPHS[name])
    study = gcnlab.compare(data, keep=True, progress=False)
    rows = study.results.variants
    counts = Counter(row.verdict for row in rows if row.role == "variant")
    runs = sum(len(row.runs) for row in rows if row.role != "chosen")
    cells = [f"{data.target.labelled.sum():,}", *(counts[verdict] for verdict in VERDICTS), runs]
    print(f"| {name} |", " | ".join(map(str, cells)), "|", flush=True)
    print(study, file=sys.stderr, flush=True)
