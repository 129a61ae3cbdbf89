"""Tables of links as people have them, and what they must not give away."""

import numpy as np
import pandas as pd
import pytest
from torch import nn

import gcnlab
from gcnlab.errors import InputError
from gcnlab.graph import Graph
from gcnlab.metrics import METRICS
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.nn import NeighborhoodNorm, WindowedNeighborhoodNorm
from gcnlab.problems.registry import learner_for


@pytest.fixture
def ratings():
    random = np.random.default_rng(0)
    return pd.DataFrame({"userId": random.integers(60, size=400), "movieId": np.arange(400) % 37})


def test_having_no_edge_does_not_give_away_the_links_of_a_random_graph():
    pairs = np.random.default_rng(0).integers(40_000, size=(30_000, 2))
    data = gcnlab.load(edges=pd.DataFrame(pairs, columns=["from", "to"]), task="link")
    problem, split = learner_for(data), data.split(0, 0)
    degrees = np.bincount(data.links.pairs[:, split.train].ravel(), minlength=data.num_nodes)
    for part in ("valid", "test"):
        guess = np.column_stack([-degrees[ends].min(0) for ends in problem.eval_pairs(split, part)])
        assert METRICS["link_auc"].score(guess, guess[:, 0]) == pytest.approx(0.5, abs=0.03)
    (note,) = (note for note in data.notes if note.kind == "new_nodes")
    assert note.count + len(split.test) == round(0.1 * data.links.pairs.shape[1])


def test_users_and_items_that_share_numbers_are_not_merged(ratings):
    for options in ({"task": "link"}, {"time": "at"}):
        with pytest.raises(InputError, match="in both columns 'userId' and 'movieId'"):
            gcnlab.load(edges=ratings.assign(at=range(400)), **options)
    renamed = ratings.set_axis(["source", "target"], axis=1)
    assert gcnlab.load(edges=renamed, task="link").num_nodes == 60


def test_queries_of_a_bipartite_graph(ratings, study, tmp_path, caplog):
    edges = ratings.assign(movieId="m" + ratings["movieId"].astype(str))
    model, file = study({"epochs": 1}, edges=edges, task="link").best(), tmp_path / "asked.csv"
    with pytest.raises(InputError, match="'m3' is a target"):
        model.predict(edges=edges, queries=["m3,?"])
    expected = model.predict(edges=edges, queries=["1,?", "2,?"])
    for text in ("1,\n2,\n", "1\n2\n", "userId\n1\n2\n", "who,what\n1,?\n2,?\n"):
        file.write_text(text)
        assert model.predict(edges=edges, queries=file).equals(expected)
    assert "'who,what', was taken as a header" in caplog.text
    file.write_text("nobody,?\n1,?\n")
    with pytest.raises(InputError, match="query 1: the id 'nobody'"):
        model.predict(edges=edges, queries=file)


def test_a_model_of_dates_takes_unix_seconds_and_no_other_numbers(tables, study):
    edges = tables[1].assign(at=pd.to_datetime(tables[1]["at"], unit="D"))
    model = study({"epochs": 1, "layers": 0}, edges=edges, time="at").best()
    with pytest.raises(InputError, match=r"dates as times, such as 1971-.* these are numbers"):
        model.predict(edges=tables[1], only=["u5"])
    seconds = tables[1].assign(at=tables[1]["at"] * 86_400)
    assert model.predict(edges=seconds, only=["u5"]).equals(model.predict(edges=edges, only=["u5"]))


def test_a_window_in_a_users_model_keeps_its_own_mean_degree():
    plain, window = NeighborhoodNorm(2), WindowedNeighborhoodNorm(2)
    pin_mean_degree(nn.ModuleList([plain, window]), Graph(np.array([[0, 1], [1, 0]]), 2))
    assert (plain.mean_degree, window.mean_degree) == (1, None)
