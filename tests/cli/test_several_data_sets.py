import json
import shutil
from pathlib import Path

import pytest
from helpers import user_tables

FIRST, SECOND = "generated:nodes=200", "generated:nodes=200,seed=1"
QUICK = "--set hidden=8,epochs=5 --try residual=add --no-controls --runs 2 --jobs 1"
BOTH = f"compare {FIRST} {SECOND} {QUICK}"
SUBFOLDERS = ["generated-nodes-200", "generated-nodes-200-seed-1"]


def scores(printed):
    parts = json.loads(printed.out)["data_sets"]
    return [[row["scores"] for row in part["results"]["variants"]] for part in parts]


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_it_is_stored_shown_resumed_and_reported(gcnlab):
    table = gcnlab(f"{BOTH} --out s").out
    assert "mean rank" in table and "pooled verdict" in table
    assert gcnlab("show s").out == table
    for command in (f"{BOTH} --out s", "compare s", "compare s/study.toml"):
        again = gcnlab(command)
        assert again.out == table
        assert again.err.count("4 stored runs reused") == 2
    assert not list(Path("s").rglob("earlier"))

    for _ in range(2):
        written = gcnlab("report s").out.split()
    assert [Path(file).suffix for file in written] == [".html", ".md", ".tex", ".csv"]
    assert f'href="{SUBFOLDERS[1]}/report.html"' in Path("s/report.html").read_text()
    gcnlab("report s --out sent.html --out sent.md --columns rank")
    assert 'report.html"' not in Path("sent.html").read_text()
    assert "belongs to" in gcnlab(f"report s --out s/{SUBFOLDERS[0]}/runs.csv --overwrite", 2).err

    assert "layers=3" in gcnlab("compare s --try layers=3").out
    assert [file.name for file in Path("s/earlier").glob("*/table.md")] == ["table.md"]


def test_each_data_set_is_an_ordinary_study(gcnlab):
    together = json.loads(gcnlab(f"{BOTH} --out s --json").out)
    alone = json.loads(gcnlab(f"compare {SECOND} {QUICK} --json").out)
    rows = together["data_sets"][1]["results"]["variants"]
    assert [row["runs"] for row in rows] == [row["runs"] for row in alone["variants"]]
    assert [part["folder"] for part in together["data_sets"]] == SUBFOLDERS

    for command in ("export", "diagnose", "report", "show"):
        gcnlab(f"{command} s/{SUBFOLDERS[1]}")
    for command in ("export s", "diagnose s", "diagnose s/study.toml"):
        error = gcnlab(command, 2).err
        assert error.count("\n") == 1
        assert all(str(Path("s", name).absolute()) in error for name in SUBFOLDERS)
    assert "one data set" in gcnlab("tune s", 2).err
    assert "one at a time" in gcnlab("check s/study.toml", 2).err


def test_its_study_toml_alone_repeats_it(gcnlab):
    first = gcnlab(f"{BOTH} --out s --json")
    shutil.copy("s/study.toml", "plan.toml")
    shutil.rmtree("s")
    again = gcnlab("compare plan.toml --json")
    assert scores(again) == scores(first)
    assert "reused" not in again.err
    assert "reused" in gcnlab("compare plan.toml").err  # from the cache


def test_an_interrupted_study_resumes_from_its_folder(gcnlab, monkeypatch):
    from gcnlab.api import running

    run_request = running.run_request

    def first_only(request, *others, **options):
        if request.data.name == SECOND:
            raise MemoryError
        return run_request(request, *others, **options)

    with monkeypatch.context() as patch:
        patch.setattr(running, "run_request", first_only)
        gcnlab(f"{BOTH} --out s", 1)
    assert "unfinished; resume it" in gcnlab("show s", 2).err
    assert gcnlab("compare s").err.count("reused") == 1


def test_damage_is_noticed_and_repaired(gcnlab):
    table = gcnlab(f"{BOTH} --out s").out
    shutil.rmtree("s/.gcnlab-data-sets")  # as in a copy without hidden files
    results = Path("s/study.json")
    results.write_text(results.read_text().replace('"mean_rank": 1', '"mean_rank": 7'))
    assert "damaged" in gcnlab("show s", 2).err
    assert gcnlab("compare s").out == table


def test_a_study_toml_gives_each_data_set_its_own_options(gcnlab):
    Path("paper").mkdir()
    nodes, edges = user_tables()
    nodes[["user", "age", "plan"]].to_csv("paper/users.csv", index=False)
    edges.to_csv("paper/follows.csv", index=False)
    Path("paper/plan.toml").write_text(f"""
        runs = 2
        controls = []
        variants.skip.residual = "add"
        baseline = {{ hidden = 8, epochs = 3 }}
        [data_sets]
        plain = "{FIRST}"
        [data_sets.users]
        data = {{ nodes = "users.csv", edges = "follows.csv", label = "plan" }}
        baseline = {{ layers = 3 }}
    """)
    parts = json.loads(gcnlab("compare paper/plan.toml --jobs 1 --json").out)["data_sets"]
    specs = {part["name"]: part["results"]["variants"][0]["spec"] for part in parts}
    shapes = {name: (spec["hidden"], spec["layers"]) for name, spec in specs.items()}
    assert shapes == {"plain": (8, 2), "users": (8, 3)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data_sets = 3", "must name each data set"),
        ("[data_sets.a]\nruns = 2", "does not say where 'a' is"),
        ('rnus = 2\n[data_sets]\na = "generated"', "a: plan.toml: unknown study setting 'rnus'"),
    ],
)
def test_a_mistake_in_a_study_toml(gcnlab, text, message):
    Path("plan.toml").write_text(text)
    assert message in gcnlab("compare plan.toml", 2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corra", "did you mean 'cora'?"),
        ("missing.npz", "no such file"),
        ("generated:nodes=200,seed=0", "are the same data"),
        ("generated:nodes=300,classes=2 --metric roc_auc", f"{FIRST}: metric 'roc_auc'"),
        ("generated:nodes=10,degree=2 --split per-class:5", "generated:nodes=10,degree=2"),
    ],
)
def test_a_mistake_in_any_data_set_is_found_before_training(gcnlab, arguments, message):
    out, err = gcnlab(f"compare {FIRST} {arguments} --out s", 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert not Path("s").exists()


def test_no_folder_is_stored_over_one_of_another_kind(gcnlab):
    gcnlab(f"{BOTH} --out several")
    Path("mine").mkdir()
    Path("mine/study.toml").write_text("mine")
    before = files()
    assert "choose a" in gcnlab(f"compare {FIRST} --out several", 2).err
    assert "one data set" in gcnlab(f"{BOTH} --out several/{SUBFOLDERS[0]}", 2).err
    assert "holds other files" in gcnlab(f"{BOTH} --out mine", 2).err
    assert "give it alone" in gcnlab(f"compare several {FIRST}", 2).err
    assert files() == before


def test_a_data_set_on_which_everything_fails_exits_with_1(gcnlab):
    assert "failed" in gcnlab(f"{BOTH} --set lr=1e30", 1).out


def test_a_smoke_test_covers_each_data_set(gcnlab):
    lines = gcnlab(f"compare {FIRST} {SECOND} --baseline-only --smoke").out.splitlines()
    assert [line.split()[:2] for line in lines] == [
        [f"{FIRST}:", "baseline"],
        [f"{SECOND}:", "baseline"],
    ]
