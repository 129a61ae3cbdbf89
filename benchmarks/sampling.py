"""What sampling ten neighbours costs in accuracy.

python benchmarks/sampling.py
"""

import os
from pathlib import Path

import gcnlab

folder = Path(os.environ["GCNLAB_DATA"], "facebook_pages")
pages = gcnlab.load(
    nodes=folder / "facebook_target.csv",
    edges=folder / "facebook_edges.csv",
    features=folder / "facebook.json",
    label="page_type",
    split="60/20/20",
)
for data, batches, runs in (
    ("pubmed", "batch_size=32", 10),
    (pages, "batch_size=1024,patience=20", 3),
):
    print(gcnlab.compare(data, None, {"sampled": batches}, runs=runs, controls=False), end="\n\n")
