import re

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import EXAMPLES, pyg
from typer.testing import CliRunner

import gcnlab
from gcnlab import InputError
from gcnlab.cli.app import app

SMALL = {"hidden": 16, "epochs": 2, "batch_size": 64}
QUIET = {"jobs": 1, "progress": False}


def study_of(edges, variants=(), base=None, **options):
    options = QUIET | {"runs": 1, "controls": False} | options
    return gcnlab.compare(None, SMALL | (base or {}), variants, edges=edges, **options)


def split_by_hand(facts):
    return facts.assign(split=np.repeat(["train", "valid", "test"], [190, 21, 21]))


def test_the_default_study_learns_and_judges(facts):
    study = study_of(facts, None, {"epochs": 6, "lr": 0.05}, controls=True, runs=2)
    names = [row.name for row in study.results.variants]
    assert names[:3] == ["frequency", "distmult", "baseline"]
    assert {"norm=neighborhood", "norm=neighborhood,pooled=true", "layers=2"} <= set(names)
    assert all(row.interval for row in study.results.variants if row.name != "baseline")
    baseline = study["baseline"]
    assert baseline.mean > 0.5 > study["frequency"].mean
    by_relation, overall = baseline.breakdown["by relation"], baseline.breakdown["overall"]
    assert by_relation["relation"] == ["leads", "member of", "works with"]
    weighted = np.average(by_relation["mrr"], weights=by_relation["items"])
    assert baseline.mean == pytest.approx(weighted) == overall["mrr"][0]
    assert 0 <= overall["relation confusion"][0] < 0.5


def test_each_key_changes_a_run(facts):
    keys = "decoder=complex loss=logistic negatives=5 penalty=1 batch_size=32 edge_dropout=0.2 "
    keys += "dropout=0.6 input_dropout=0.3 bases=2 block_size=1 aggregate=gcn norm=pair layers=0 "
    keys += "inverse_vectors=false relation_means=false"
    study = study_of(facts, keys.split(), {"epochs": 1})
    losses = {study.curves(row.name)["train_loss"][0] for row in study.results.variants}
    assert len(losses) == len(keys.split()) + 1


def test_test_triples_touch_no_weight_and_no_choice(facts):
    table = split_by_hand(facts)
    other = table.assign(relation=table["relation"].mask(table["split"] == "test", "member of"))
    first, second = (
        study_of(t, base={"norm": "neighborhood", "negatives": 9}) for t in (table, other)
    )
    pd.testing.assert_frame_equal(first.curves(), second.curves())
    torch.testing.assert_close(
        *(s.best().module.state_dict() for s in (first, second)), rtol=0, atol=0
    )


def test_an_unseen_entity_gets_the_rank_of_a_guess(facts, tmp_path):
    table = pd.concat(
        [
            split_by_hand(facts),
            pd.DataFrame([["=new", "leads", "p3", "test"]], columns=[*facts, "split"]),
        ]
    )
    gcnlab.compare(
        None,
        "layers=0,epochs=1",
        [],
        edges=table,
        runs=1,
        controls=False,
        out=tmp_path / "study",
        **QUIET,
    )
    (log,) = (pd.read_csv(file) for file in (tmp_path / "study").glob("runs/*/test.csv"))
    assert log.set_index("head").loc["'=new", "tail_rank"] == (1 + 49) / 2


def test_a_run_whose_scores_overflow_fails(facts):
    assert study_of(facts, base={"lr": 1e30})["baseline"].verdict == "failed"


def test_an_own_encoder_gets_the_baselines_decoder(facts):
    mine = {"mine": lambda i, o: pyg.RGCNConv(i, o, 6)}
    study = study_of(facts, mine, base={"inverse_vectors": False})
    assert study["mine"].parameters == 16 * (48 + 3) + 7 * 16 * 16 + 16


def test_a_pyg_model_can_be_the_encoder(facts):
    study = study_of(facts, {"mine": lambda i, o: pyg.RGCNConv(i, o, 6)})
    assert study["mine"].parameters == 16 * (48 + 6) + 7 * 16 * 16 + 16
    assert len(study.best("mine").predict(edges=facts, queries="p1,leads,?", top=2)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": ["decoder=none,block_size=0"]}, "cannot act in a knowledge graph"),
        ({"variants": ["row_normalize=true"]}, "needs a task other than triples"),
        ({"variants": ["fanout=3"]}, "needs a task other than triples"),
        ({"variants": ["norm=neighborhood,hops=2"]}, "needs pooled=true"),
        ({"variants": ["block_size=3"]}, "must divide hidden=16"),
        ({"controls": ["mlp"]}, "choose from frequency, distmult"),
        ({"metric": "accuracy"}, "choose from mrr"),
    ],
)
def test_what_cannot_act_on_triples_is_refused(facts, options, message):
    with pytest.raises(InputError, match=message):
        study_of(facts, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("aggregate=rgcn", "--relation"),
        ("decoder=distmult", "takes none"),
        ("layers=0", "no model"),
    ],
)
def test_what_needs_relations_is_refused_without_them(change, message):
    with pytest.raises(InputError, match=message):
        gcnlab.compare("generated:nodes=100", variants=[change], **QUIET)


def test_tuning_searches_encoders_and_decoders(facts):
    study = gcnlab.tune(None, {"epochs": 1, "hidden": 32}, edges=facts, budget=0.5, **QUIET)
    assert study["tuned"].spec["decoder"] in ("distmult", "complex")
    assert study["tuned"].mean > 0


@pytest.fixture
def model_file(facts, tmp_path):
    study = study_of(split_by_hand(facts), base={"norm": "neighborhood"}, out=tmp_path / "study")
    study.best().save(tmp_path / "model.gcnlab")
    return tmp_path / "model.gcnlab"


def test_predictions_are_the_studys(facts, model_file):
    model, train = gcnlab.load_model(model_file), facts[:190].iloc[::-1, ::-1]
    (log,) = (pd.read_csv(file) for file in model_file.parent.glob("study/runs/*/test.csv"))
    true = set(facts.itertuples(index=False, name=None))
    for end, ranks in (("tail", log["tail_rank"]), ("head", log["head_rank"])):
        asked = log[[*facts]].assign(**{end: "?"})
        answers = model.predict(edges=train, queries=asked, top=1000)
        assert not answers["known"].any()
        for (_, own), wanted, rank in zip(answers.groupby("query"), log[end], ranks, strict=True):
            rivals = [row[-3:] not in true for row in own[[*facts]].itertuples(name=None)]
            assert own["score"].is_monotonic_decreasing
            assert 1 + sum(rivals[: own[end].tolist().index(wanted)]) == rank

    every = model.predict(edges=train, queries=("p1", "leads", None), top=48, keep_known=True)
    whole = model.predict(edges=train, queries=every[[*facts]], keep_known=True)
    pd.testing.assert_frame_equal(whole.iloc[:, 1:], every.iloc[:, 1:], check_dtype=False)
    assert {*every["tail"][every["known"]]} == {
        t for h, r, t in facts[:190].values if (h, r) == ("p1", "leads")
    }


def test_a_grown_graph_is_scored_and_its_news_counted(facts, model_file):
    model = gcnlab.load_model(model_file)
    news = pd.DataFrame([["x", "leads", "y"], ["p1", "likes", "p2"]], columns=[*facts])
    before, after = (
        model.predict(edges=t, embeddings=True) for t in (facts, pd.concat([facts, news]))
    )
    pd.testing.assert_frame_equal(after[:48], before, atol=1e-6)
    assert after["entity"][48:].tolist() == ["x", "y"]
    assert [text.split()[0] for text in after.attrs["notes"]] == ["edges", "entities"]


def test_the_command_line_answers_queries(facts, model_file, tmp_path):
    facts.to_csv(tmp_path / "facts.csv", index=False)
    (tmp_path / "asked.tsv").write_text("p1\tleads\t?\n?\tmember of\tteam 2\n")

    def predict(*words):
        command = ["predict", str(model_file), "--edges", str(tmp_path / "facts.csv"), *words]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    typed = predict("--query", "p1,leads,?", "--query", "?, member of, team 2", "--top", "3")
    assert typed.splitlines()[0] == "query,head,relation,tail,rank,score,known"
    assert len(typed.splitlines()) == 7
    assert predict("--queries", str(tmp_path / "asked.tsv"), "--top", "3") == typed
    for words, message in [
        ([], "ask with --query"),
        (["--query", "p1,lead,?"], "did you mean 'leads'"),
        (["--query", "?,leads,?"], "a head or a tail"),
        (["--query", "p1 leads ?"], "expected HEAD,RELATION"),
        (["--query", "p1,leads,?", "--top", "0"], "from 1"),
        (["--query", "p1,leads,?", "--only", "p1"], "--only cannot act"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(*words)


def test_the_manuals_example_runs(real_data):
    real_data("umls")
    page, names = (EXAMPLES.parent / "docs/knowledge-graphs.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["scores"]["rank"].tolist() == [1, 2, 3] * 2


@pytest.fixture
def typed_tables():
    """A user's class is the type of their edges, which nothing else gives away."""
    random = np.random.default_rng(0)
    classes, ids = random.integers(2, size=120), np.array([f"n{n}" for n in range(140)])
    nodes = pd.DataFrame({"id": ids, "x": random.random(140), "y": [*classes, *[None] * 20]})
    users = np.arange(120).repeat(3)
    ends = {"from": ids[users], "to": ids[random.integers(120, 140, len(users))]}
    edges = pd.DataFrame(ends | {"how": np.array(["buys", "sells"])[classes[users]]})
    return {"nodes": nodes, "edges": edges.assign(weight=random.random(len(users)))}


@pytest.mark.parametrize("options", [{}, {"directed": True, "weight": "weight", "inductive": True}])
def test_node_classification_reads_relations(typed_tables, options, tmp_path):
    given = typed_tables | options | {"label": "y", "relation": "how", "runs": 1, "controls": False}
    base = {"hidden": 8, "epochs": 25, "lr": 0.05, "norm": "neighborhood", "edge_dropout": 0.1}
    study = gcnlab.compare(None, base, ["aggregate=gcn"], **given, **QUIET)
    assert study["baseline"].mean > 0.9 > study["aggregate=gcn"].mean

    study.best().save(tmp_path / "model.gcnlab")
    model, (nodes, edges) = gcnlab.load_model(tmp_path / "model.gcnlab"), typed_tables.values()
    sellers = edges[edges["how"] == "sells"]  # which alone would be numbered first
    scores = model.predict(nodes=nodes, edges=sellers[::-1], only=sellers["from"])
    assert (scores["prediction"] == "1").mean() > 0.9


def test_typed_edges_follow_the_edge_rules():
    rows = [
        ("a", "b", "r", 1),
        ("a", "b", "r", 2),
        ("b", "a", "r", 5),
        ("a", "b", "s", 7),
        ("a", "a", "s", 1),
    ]
    edges, nodes = (
        pd.DataFrame(rows, columns=["from", "to", "how", "w"]),
        pd.DataFrame({"id": ["a", "b"]}),
    )
    data = gcnlab.load(nodes=nodes, edges=edges, relation="how", weight="w")
    assert data.typed.types.tolist() == [0, 0, 1, 1]
    assert data.typed.weight.tolist() == [4, 4, 7, 7]
    found = gcnlab.check(data)
    assert (found.edges, found.relation_sizes) == (1, {"r": 1, "s": 1})
    assert {note.kind: note.count for note in found.notes}["repeated_edges"] == 1
