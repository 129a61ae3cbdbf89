"""Stores what today's code writes, for tests/test_formats.py. Run it after raising a FORMAT.

Older folders stand for users' files, so they are never made again or edited.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from gcnlab.cli.app import app
from gcnlab.store import folder
from gcnlab.store import model_file as file

PLAN = "--label plan --role note=keep"
TINY = "--set hidden=4,epochs=12 --jobs 1 --device cpu"
ALONE = f"{TINY} --try norm=neighborhood --runs 1 --no-controls --out scratch"
# By model: the data that it learns from and scores, how it is trained, and what it is asked.
MODELS = {
    "nodes": (
        "--nodes users.csv --edges calls.csv",
        f"{PLAN} {TINY} --try norm=neighborhood --runs 2 --out study",
        "",
    ),
    "dated": ("--nodes dated.csv --edges calls.csv", f"{PLAN} --time day {ALONE}", ""),
    "triples": ("--edges facts.csv", ALONE, "--query u1,calls,? --query ?,lives_in,Oslo --top 3"),
    "links": ("--edges calls.csv", f"--task link {ALONE}", "--query u1,? --query u2,u3 --top 3"),
    "events": ("--edges calls.csv", f"--time at {ALONE}", "--query u1,? --query u2,u3 --top 3"),
}


def write_tables(count=60):
    random = np.random.default_rng(0)
    ids, plan = np.array([f"u{number}" for number in range(count)]), np.arange(count) % 2
    words = np.array(["slow", "cheap", "late", "fine", "help", "fast", "travel", "work", "data"])
    users = {
        "user": ids,
        "spend": (20 + 6 * plan + random.normal(0, 5, count)).round(1),
        "city": random.choice(["Oslo", "Lima", "Pune"], count),
        "note": [" ".join(random.choice(words[2 * own :][:7], 4, replace=False)) for own in plan],
        "plan": np.array(["basic", "pro"])[plan],
    }
    source = random.integers(count, size=3 * count)
    target = (source + random.choice([1, 2, 4, 6, 8], len(source))) % count
    calls = pd.DataFrame({"from": ids[source], "to": ids[target], "at": range(len(source))})
    facts = [(one, "calls", other) for one, other in zip(ids[source], ids[target], strict=True)]
    facts += [(user, "lives_in", city) for user, city in zip(ids, users["city"], strict=True)]
    pd.DataFrame(users).to_csv("users.csv", index=False)
    pd.DataFrame(users | {"day": np.arange(count) // 2}).to_csv("dated.csv", index=False)
    calls.to_csv("calls.csv", index=False)
    pd.DataFrame(facts, columns=["head", "relation", "tail"]).to_csv("facts.csv", index=False)


def gcnlab(command):
    assert not app(command.split(), standalone_mode=False)


def main():
    home = Path(__file__).resolve().parent / f"format-{max(folder.FORMAT, file.FORMAT)}"
    home.mkdir()
    os.chdir(home)
    write_tables()
    asked = []
    for name, (data, training, queries) in MODELS.items():
        gcnlab(f"compare {data} {training}")
        gcnlab(f"export {training.split()[-1]} --variant norm=neighborhood --out {name}.gcnlab")
        asked.append(f"{name}.gcnlab {data} {queries}".strip())
        gcnlab(f"predict {asked[-1]} --out {name}-predicted.csv")
    gcnlab("export study --variant label-propagation --out control.gcnlab")
    asked.append(f"control.gcnlab {MODELS['nodes'][0]}")
    gcnlab(f"predict {asked[-1]} --out control-predicted.csv")
    Path("predict-arguments.txt").write_text("".join(f"{line}\n" for line in asked))
    shutil.rmtree("scratch")
    Path("study/report.html").unlink()  # large, and never read back
    Path("study/checkpoints").rmdir()  # git keeps no empty folder
    for text in [Path("study/study.toml"), *Path("study").glob("*.json")]:
        text.write_text(text.read_text().replace(f"{home}/", "../"))


if __name__ == "__main__":
    main()
