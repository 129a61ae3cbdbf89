import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import EXAMPLES, TINY, quick_study, user_tables

from gcnlab.data.tables.sources import read_table
from gcnlab.report.keys import key_rows, preset_rows

QUICK = "--set hidden=8,epochs=15 --runs 2 --jobs 1"


def test_the_demo(gcnlab):
    out, err = gcnlab("compare")
    rows = {line.split()[0]: line for line in out.splitlines() if line}
    assert "worse" in rows["mlp"]
    assert {"baseline", "residual=add", "norm=neighborhood", "generated:"} <= rows.keys()
    assert sum("cannot tell" in line for line in out.splitlines()) <= 1
    assert out.splitlines()[-1].startswith("Next, get the model")
    assert gcnlab(f"show {err.split('stored in ')[1]}").out == out


def test_json_is_one_object_on_stdout(gcnlab):
    out, err = gcnlab(
        f"compare {TINY} {QUICK} --try residual=add,dropout=0.1 --sweep layers=1,3 --json"
    )
    printed = json.loads(out)
    rows = {row["name"]: row for row in printed["variants"]}
    variant, baseline = rows["residual=add,dropout=0.1,layers=3"], rows["baseline,layers=3"]
    assert printed["metric"] == "accuracy"
    assert {"std", "scores", "interval", "verdict", "parameters", "seconds"} <= variant.keys()
    assert variant["difference"] == pytest.approx(variant["mean"] - baseline["mean"])
    assert "training" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare corra", "did you mean 'cora'?"),
        ("compare --try residul=add", "did you mean 'residual'?"),
        ("compare --set norm=btach", "did you mean 'batch'?"),
        ("compare --sweep aggregate=gcn,cosin", "did you mean 'cosine'?"),
        ("compare --preset kipf2016", "did you mean 'kipf2017'?"),
        ("compare --try heads=4", "needs aggregate=gat"),
        ("compare --try layers=2,4", "use --sweep"),
        ("compare --grid norm", "expected --grid KEY=A,B,C"),
        ("compare --grid norm=none --grid norm=batch", "norm is in --grid twice"),
        ("compare --against aggregate=gat --try layers=3", "names no row"),
        ("compare --runs 3 --max-runs 5", "--max-runs cannot act"),
        ("compare --baseline-only --try layers=3", "--try cannot act"),
        ("compare --baseline-only --grid layers=2,3", "--grid cannot act"),
        ("compare --baseline-only --shuffled-edges", "--shuffled-edges cannot act"),
        ("compare --smoke --max-runs 5", "--max-runs cannot act"),
        ("compare --smoke --against mlp", "--against cannot act"),
        ("compare --plugin missing.py", "no plugin file"),
        ("compare missing.toml", "cannot read"),
        ("check --edges missing.csv", "missing.csv"),
        ("show nowhere", "no study in"),
        ("predict missing.gcnlab cora", "no model file"),
        ("tune --budget soon", "expected a budget"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(gcnlab, command, message):
    out, err = gcnlab(command, status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_grid_and_its_tables(gcnlab):
    grid = "--grid residual=none,add --grid norm=none,batch --no-controls"
    printed = json.loads(gcnlab(f"compare {TINY} {QUICK} {grid} --out s --json").out)
    assert [effect["kind"] for effect in printed["effects"]].count("main effect") == 2
    gcnlab("report s --out t.tex --columns score,difference --columns verdict")
    assert re.findall(r"tabular}{(\w+)}", Path("t.tex").read_text()) == ["lrrl", "lrl"]
    assert len(gcnlab(f"compare {TINY} {grid} --smoke").out.splitlines()) == 4


def test_against_and_the_cap_on_runs(gcnlab):
    asked = "--set hidden=8,epochs=3 --jobs 1 --try layers=1 --against layers=1 --max-runs 10"
    printed = json.loads(gcnlab(f"compare {TINY} {asked} --no-controls --json").out)
    assert printed["max_runs"] == 10
    assert printed["variants"][0]["baseline"] == "layers=1"


def test_the_baseline_alone(gcnlab):
    printed = json.loads(gcnlab(f"compare {TINY} {QUICK} --baseline-only --out s --json").out)
    assert [row["name"] for row in printed["variants"]] == ["baseline"]
    gcnlab("compare s --try layers=3")
    assert "has other rows" in gcnlab("compare s --baseline-only", 2).err


def test_a_study_in_which_everything_fails_exits_with_1(gcnlab):
    assert "diverged" in gcnlab(f"compare {TINY} {QUICK} --set lr=1e30 --try layers=3", 1).out


def test_help_imports_nothing_heavy():
    code = (
        "import sys, gcnlab.cli; assert not {'torch', 'numpy', 'pydantic', 'rich'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_training_spares_the_slow_import_of_sympy():
    study = f"gcnlab.compare({TINY!r}, 'epochs=3', [], runs=1, jobs=1)"
    code = f"import sys, gcnlab; {study}; assert 'sympy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_plugin(gcnlab):
    plugin = f"--plugin {EXAMPLES / 'my_layer.py'}"
    tried = "--try aggregate=dot --try norm=contrast,strength=0.3"
    assert "failed" not in gcnlab(f"compare {TINY} {QUICK} {plugin} {tried}").out
    assert "sharpness=1.0" in gcnlab(f"keys {plugin}").out


def test_from_tables_to_predictions(gcnlab):
    nodes, edges = (table.replace("u7", '=HYPERLINK("x")') for table in user_tables())
    nodes.drop(columns=["income", "tags"]).to_csv("users.csv", index=False)
    edges.to_csv("follows.csv", index=False)
    tables = "--nodes users.csv --edges follows.csv"
    checked = json.loads(gcnlab(f"check {tables} --label plan --json").out)
    assert [checked[key] for key in ("nodes", "edges", "classes", "labelled")] == [
        300,
        len(edges),
        3,
        300,
    ]

    table = gcnlab(f"compare {tables} --label -1 {QUICK} --try aggregate=sage --out runs/plan").out
    assert 'id = "user"' in Path("runs/plan/study.toml").read_text()
    again = gcnlab("compare runs/plan/study.toml")
    assert again.out == table
    assert "10 stored runs reused" in again.err

    gcnlab("export runs/plan --out plan.gcnlab")
    printed = pd.read_csv(
        io.StringIO(gcnlab(f"predict plan.gcnlab {tables}").out), keep_default_na=False
    )
    assert not printed[["user", "prediction"]].stack().str.startswith("=").any()
    for name in ("scores.csv", "scores.xlsx", "scores.parquet"):
        gcnlab(f"predict plan.gcnlab {tables} --out {name}")
        scores = read_table(name, what="scores")
        assert {*scores["user"]} == {*nodes["user"]}
        assert {*scores["prediction"]} == {*nodes["plan"]}
    assert len(gcnlab(f"predict plan.gcnlab {tables} --only u1,u2 --only u9").out.splitlines()) == 4
    assert "one of the inputs" in gcnlab(f"predict plan.gcnlab {tables} --out users.csv", 2).err


def test_predict_overwrites_no_input_however_it_is_named(gcnlab, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("users.csv").write_text("mine")
    Path("study.toml").write_text('[data]\nnodes = "users.csv"')
    for data in ("study.toml", "--nodes=~/users.csv"):
        assert "one of the inputs" in gcnlab(f"predict m.gcnlab {data} --out users.csv", 2).err


def test_what_a_plugin_prints_stays_out_of_the_predictions(gcnlab):
    Path("loud.py").write_text("print('loaded')")
    quick_study(runs=1).best().save("m.gcnlab")
    out, err = gcnlab(f"predict m.gcnlab {TINY} --plugin loud.py")
    assert out.startswith("id,prediction") and "loaded" in err


@pytest.mark.parametrize(
    ("folder", "data", "label", "nodes", "floor"),
    [
        (
            "facebook_pages",
            "--nodes {0}/facebook_target.csv --edges {0}/facebook_edges.csv "
            "--features {0}/facebook.json",
            "--label page_type",
            22_470,
            0.93,
        ),
        ("cora_linqs", "--nodes {0}/cora.content --edges {0}/cora.cites", "--label -1", 2708, 0.85),
        ("polbooks", "{0}/polbooks.gml", "--label value", 105, 0.7),
        ("cora_npz", "{0}/cora.npz", "", 2708, 0.85),
    ],
    ids=["facebook_pages", "cora_linqs", "polbooks", "cora_npz"],
)
def test_real_files_with_default_settings(gcnlab, real_data, folder, data, label, nodes, floor):
    data = data.format(shlex.quote(str(real_data(folder))))
    out = gcnlab(f"compare {data} {label} --try layers=2 --no-controls --runs 2 --out s --json").out
    assert json.loads(out)["variants"][0]["mean"] >= floor
    gcnlab("export s")
    assert len(gcnlab(f"predict model.gcnlab {data}").out.splitlines()) == nodes + 1


def test_the_manual_lists_todays_keys():
    manual = Path(__file__).parents[2] / "docs" / "options.md"
    lines = ["| Key | Default | Meaning | Needs |", "|---|---|---|---|"]
    lines += ["| `{}` | {} | {} | {} |".format(*row) for row in key_rows()]
    lines += ["", "| Preset | What |", "|---|---|"]
    lines += ["| `{}` | {} |".format(*row) for row in preset_rows()]
    assert "\n".join(lines) in manual.read_text(encoding="utf-8")
