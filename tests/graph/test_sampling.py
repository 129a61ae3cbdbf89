import numpy as np
import pytest
import torch
from helpers import EXAMPLES, TINY, pyg, quick_study, scores, trained_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import gcnlab
from gcnlab import Model, Spec, ops
from gcnlab.errors import InputError
from gcnlab.graph import Graph
from gcnlab.graph.sampling import NeighborSampler, Step
from gcnlab.models.batches import Batches
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.study import comparison
from gcnlab.study import mini_batches as scale
from gcnlab.study.executors import executor

DATA = gcnlab.load(TINY)
TARGETS = np.array([3, 77, 40, 299])


def graph_of(kind):
    random, edges = np.random.default_rng(0), DATA.edge_index
    edges = edges[:, random.random(edges.shape[1]) < 0.6] if kind != "plain" else edges
    weights = random.uniform(0.2, 3, edges.shape[1]).astype(np.float32)
    return Graph(edges, 300, weights if kind == "weighted" else None)


def ready(spec, graph):
    model = Model(spec, 8, 3).eval()
    pin_mean_degree(model, graph)
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):
            torch.nn.init.ones_(parameter)
    return model


@settings(max_examples=60)
@given(
    st.sampled_from(["gcn", "cosine", "gat", "gatv2", "sage", "none"]),
    st.sampled_from(["none", "neighborhood", "neighborhood_fixed", "layer", "node", "batch"]),
    st.sampled_from(["after_skip", "before_aggregation", "after_activation"]),
    st.sampled_from(["none", "add", "dense", "initial"]),
    st.sampled_from(["plain", "directed", "weighted"]),
    st.integers(1, 2),
    st.booleans(),
)
def test_unlimited_fanout_gives_the_whole_graphs_scores(
    aggregate, norm, position, residual, kind, hops, as_sparse
):
    keys = {"aggregate": aggregate, "norm": norm, "norm_position": position, "hops": hops}
    spec = Spec().where_acting(
        layers=3, hidden=8, residual=residual, batch_size=4, fanout=0, **keys
    )
    graph = graph_of(kind)
    model = ready(spec, graph)
    features = sparse.csr_array(DATA.features) if as_sparse else DATA.features
    sampled = Batches(features, graph, model, spec).scores(model, TARGETS, seed=1)
    whole = model(torch.from_numpy(DATA.features), graph)[TARGETS]
    torch.testing.assert_close(sampled, whole, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("norm", ["graph", "pair"])
def test_whole_graph_norms_take_a_batchs_statistics_until_frozen(norm):
    spec = Spec(hidden=8, norm=norm, dropout=0, batch_size=4, fanout=0)
    model, x = ready(spec, DATA.graph), torch.from_numpy(DATA.features)
    batches, whole = Batches(DATA.features, DATA.graph, model, spec), model(x, DATA.graph)[TARGETS]
    rows = []
    model.blocks[0].norm.register_forward_pre_hook(lambda _, given: rows.append(len(given[0])))
    assert not torch.allclose(batches.scores(model.train(), TARGETS, 0), whole, atol=1e-3)
    neighbors = DATA.edge_index[0, np.isin(DATA.edge_index[1], TARGETS)]
    assert rows == [len({*TARGETS, *neighbors})]
    model.freeze(x, DATA.graph)
    torch.testing.assert_close(batches.scores(model, TARGETS, 0), whole)


def test_a_sample_is_uniform_unbiased_and_keeps_the_loop_and_the_degrees():
    graph = graph_of("weighted")
    whole, hub = graph.adjacency("symmetric", 1.0), int(graph.degree.argmax())
    sampler, step = NeighborSampler(graph, fanout=3), Step(1, whole, loops=True)
    mean, counts, draws = torch.zeros(300), np.zeros(300), 3000
    for seed in range(draws):
        field = sampler.field(np.array([hub]), [step], seed)
        stage = field.stage(1, 1)
        assert len(field.nodes) == stage.adjacency().num_entries == 4
        mean[field.nodes] += stage.adjacency().to_dense()[0] / draws
        counts[field.nodes] += 1
    assert stage.degree.tolist() == [graph.degree[hub]] and counts[hub] == draws
    row = whole.to_dense()[hub]
    others = np.setdiff1d(row.nonzero(), hub)
    expected = 3 * draws / len(others)
    assert np.abs(counts[others] - expected).max() < 4.5 * expected**0.5
    torch.testing.assert_close(mean, row, rtol=4.5 / expected**0.5, atol=1e-6)


def test_a_nodes_sample_does_not_depend_on_its_batch():
    sampler, step = NeighborSampler(DATA.graph, 2), Step(1, DATA.graph.adjacency("random_walk"))

    def mixed(targets):
        field = sampler.field(targets, [step], seed=5)
        x = torch.from_numpy(DATA.features[field.nodes])
        return ops.propagate(field.stage(1, 1).adjacency(), x)

    assert torch.equal(mixed(TARGETS)[2:], mixed(TARGETS[2:]))


def test_a_users_model_gets_the_sampled_subgraph():
    def sage(inputs, outputs):
        return pyg.GraphSAGE(inputs, 8, 2, outputs)

    model = gcnlab.models.UserModel(gcnlab.Factory(sage), 8, 3).eval()
    batches = Batches(DATA.features, DATA.graph, model, Spec(batch_size=4, fanout=0))
    whole = model(torch.from_numpy(DATA.features), DATA.graph)[TARGETS]
    torch.testing.assert_close(batches.scores(model, TARGETS, 0), whole)
    study = quick_study({"mine": sage}, base={"batch_size": 64, "fanout": 3, "layers": 3})
    assert study["mine"].mean > 0.6 and "sampled subgraphs" in study["mine"].flags[0]
    assert [study["mine"].spec[key] for key in ("batch_size", "fanout", "layers")] == [64, 3, 3]
    few = Batches(DATA.features, DATA.graph, model, Spec(batch_size=4, fanout=2))
    assert np.bincount(few.sample(TARGETS, 0)[1].edge_index[1]).max() == 2


def test_a_pyg_layer_does_not_cache_the_first_batch():
    def study(cached):
        mine = {"mine": lambda inputs, outputs: pyg.GCN(inputs, 8, 2, outputs, cached=cached)}
        return quick_study(mine, base={"batch_size": 64, "epochs": 2}, runs=1)["mine"]

    assert study(cached=True).mean == study(cached=False).mean > 0


def test_a_sampled_study_repeats_learns_and_resumes(tmp_path):
    base, plugins = {"batch_size": 32, "fanout": 4}, [EXAMPLES / "my_layer.py"]
    variants = ["norm=neighborhood", "norm=batch", "aggregate=gat"]
    study = quick_study(variants, base=base, out=tmp_path, plugins=plugins, controls=["mlp"])
    assert scores(study) == scores(quick_study(variants, base=base, jobs=2, controls=["mlp"]))
    assert study["baseline"].mean > max(study["mlp"].mean, 0.6)
    assert len(study.best().predict(TINY)) == 300


def test_a_graph_that_does_not_fit_switches_every_variant(monkeypatch, capsys):
    data = "generated:nodes=40000,features=8,classes=3"
    base = {"hidden": 256, "layers": 1, "output_linear": True, "epochs": 1}
    monkeypatch.setattr(executor, "total_memory", lambda: 400 << 20)
    study = quick_study(["residual=add"], data, base, runs=1, controls=["mlp"], progress=True)
    assert {row.spec["batch_size"] for row in trained_rows(study)} == {1024}
    assert "every variant trains on sampled mini-batches" in capsys.readouterr().err
    assert "mini-batches" in study.results.data["notes"][-1]
    assert "batch_size = 1024" in (study.path / "study.toml").read_text()
    whole = quick_study([], data, base | {"batch_size": 0}, runs=1)
    assert whole["baseline"].spec["batch_size"] == 0


def test_a_deep_variant_lowers_every_variants_fanout(monkeypatch):
    monkeypatch.setattr(scale, "BATCH_SIZE", 8)
    monkeypatch.setattr(executor, "total_memory", lambda: 400 << 20)
    data, base = "generated:nodes=40000,features=8,classes=3", {"hidden": 64, "epochs": 1}
    monkeypatch.setattr(comparison, "run_comparison", lambda ran, entries: planned.extend(entries))
    for variant, fanout in (("residual=add", 10), ("norm=neighborhood", 8), ("layers=4", 4)):
        planned = []
        with pytest.raises(InputError, match="unfinished"):
            quick_study([variant], data, base)
        assert [entry.method.spec.fanout for entry in planned] == [fanout, fanout]


def test_edge_dropout_is_refused_in_batches():
    with pytest.raises(InputError, match="edge_dropout"):
        quick_study(["edge_dropout=0.1"], base={"batch_size": 8})
