"""What exported controls predict, against direct computations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import quick_study

import gcnlab

RANDOM = np.random.default_rng(0)
IDS = np.array([f"u{n}" for n in range(90)])
EDGES = pd.DataFrame(RANDOM.choice(IDS, (500, 2)), columns=["source", "target"])
EDGES = EDGES[EDGES["source"] != EDGES["target"]].reset_index(drop=True)
NODES = pd.DataFrame(
    {
        "id": IDS,
        "age": RANDOM.normal(40, 9, 90),
        "team": RANDOM.choice(["a", "a", "a", "b", "c"], 90),
        "tags": RANDOM.choice(["x", "x;y", "y;z", "z"], 90),
    }
)


def exported(name, **given):
    data = gcnlab.load(**given)
    study = quick_study(data=data, base={"epochs": 1}, controls=[name], runs=1)
    return study, study.best(name), data


def test_majority_gives_new_nodes_the_training_mean():
    _, model, data = exported("majority", nodes=NODES, edges=EDGES, label="age")
    predicted = model.predict(nodes=NODES.drop(columns="age"), edges=EDGES, only=["u3", "u1"])
    assert predicted["id"].tolist() == ["u3", "u1"]
    mean = NODES.set_index("id")["age"][data.ids[data.split(0, 0).train]].mean()
    assert predicted["prediction"].tolist() == pytest.approx([mean, mean])
    with pytest.raises(gcnlab.InputError, match="majority is not a network"):
        model.predict(nodes=NODES, edges=EDGES, embeddings=True)


@pytest.mark.parametrize("label", ["team", "age", "tags"])
def test_label_propagation_finds_its_labels_by_id(label):
    study, model, _ = exported("label-propagation", nodes=NODES, edges=EDGES, label=label)
    key = study["label-propagation"].runs[0]
    tested = pd.read_csv(study.path / "runs" / key / "test.csv", keep_default_na=False)
    predicted = model.predict(nodes=NODES[::-1].drop(columns=label), edges=EDGES, only=tested["id"])
    assert predicted["prediction"].tolist() == pytest.approx(tested["prediction"].tolist())
    with pytest.raises(gcnlab.InputError, match="none of them is in this graph"):
        model.predict(nodes=NODES.assign(id="new" + NODES["id"]), edges="new" + EDGES)


def test_adamic_adar_agrees_with_networkx():
    predicted = exported("adamic-adar", edges=EDGES, task="link")[1].predict(edges=EDGES, top=2)
    graph = nx.from_pandas_edgelist(EDGES)
    pairs = zip(predicted["source"], predicted["target"], strict=True)
    expected = [score for *_, score in nx.adamic_adar_index(graph, list(pairs))]
    assert predicted["score"].tolist() == pytest.approx(expected, rel=1e-5)


def test_edgebank_remembers_the_events_that_it_is_given():
    timed = EDGES.assign(at=range(len(EDGES)))
    model = exported("edgebank", edges=timed, time="at")[1]
    graph = nx.from_pandas_edgelist(EDGES)
    stranger = min(nx.non_neighbors(graph, "u0"))
    latest = tuple(EDGES.iloc[-1])
    predicted = model.predict(edges=timed, queries=[latest, ("u0", stranger)])
    assert predicted["score"].tolist() == [1, 0]


def test_frequency_ranks_the_commonest_answers_first():
    facts = EDGES.assign(relation=np.resize(["likes", "pays"], len(EDGES))).drop_duplicates()
    model = exported("frequency", edges=facts)[1]
    predicted = model.predict(edges=facts, queries=[("u0", "pays", None)], top=3, keep_known=True)
    counts = facts.loc[facts["relation"] == "pays", "target"].value_counts()
    assert predicted["score"].tolist() == counts[predicted["tail"]].tolist() == counts[:3].tolist()


def test_a_control_without_a_network_is_never_the_default_export():
    study = quick_study(data="generated:homophily=0.95", base={"epochs": 1}, controls=True, runs=1)
    best = max(study.results.variants, key=lambda row: row.valid_mean)
    assert best.name == "label-propagation"
    assert study.best().origin["variant"] in ("baseline", "mlp")
