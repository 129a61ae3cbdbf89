"""A user's own aggregator, norm or model."""

import runpy

import pytest
import torch
from helpers import EXAMPLES, TINY, pyg, quick_study, require_pyg, scores, user_tables

import gcnlab
from gcnlab import InputError, Spec
from gcnlab.spec import load_plugin
from gcnlab.study.executors import process

PLUGIN = EXAMPLES / "my_layer.py"
VARIANTS = ["aggregate=dot,sharpness=2", "norm=contrast,norm_position=before_aggregation"]


def test_the_example_layers_work_in_every_kind_of_worker(monkeypatch):
    here, forked = (quick_study(VARIANTS, plugins=[PLUGIN], jobs=jobs) for jobs in (1, 2))
    monkeypatch.setattr(process, "can_fork", lambda threads: False)
    assert scores(here) == scores(forked) == scores(quick_study(VARIANTS, plugins=[PLUGIN], jobs=2))
    assert all(here[name].mean > 0.4 for name in VARIANTS)


def test_the_example_model_runs(capsys):
    require_pyg()
    study = runpy.run_path(EXAMPLES / "my_model.py")["study"]
    assert study["pyg-sage"].mean > study["mlp"].mean
    assert "pyg-sage" in capsys.readouterr().out


def test_a_components_options_are_keys():
    load_plugin(PLUGIN)
    spec = Spec(aggregate="dot", sharpness="3")
    assert gcnlab.Model(spec, 4, 9).blocks[1].conv.mix.module.scale == 1
    assert spec.but(aggregate="gcn") == Spec()
    assert Spec().but(**spec.changes_from(Spec())) == spec != Spec(aggregate="dot")
    for settings, message in [
        ({"sharpness": 2}, "needs aggregate=dot"),
        ({"aggregate": "dot", "sharpnes": 2}, "did you mean 'sharpness'"),
        ({"aggregate": "dot", "sharpness": "high"}, "valid number"),
    ]:
        with pytest.raises(InputError, match=message):
            Spec(**settings)


def test_an_option_named_as_a_built_in_one_keeps_its_own_default():
    class Warm(torch.nn.Module):
        def __init__(self, temperature=7.0):
            super().__init__()

    gcnlab.register_aggregator("warm", Warm)
    warm = Spec(aggregate="cosine", temperature=0.5).but(aggregate="warm")
    assert (warm.temperature, warm.but(aggregate="cosine").temperature) == (7, 1)
    assert Spec().but(**warm.but(temperature=1).changes_from(Spec())).temperature == 1


def test_a_pyg_layer_can_be_registered_as_it_is():
    gcnlab.register_aggregator("graphconv", pyg.GraphConv)
    gcnlab.register_norm("instance", pyg.InstanceNorm)
    study = quick_study(["aggregate=graphconv,aggr=mean", "norm=instance"])
    assert all(row.mean > 0.4 for row in study.results.variants)


def test_an_edited_plugin_never_reuses_a_run(tmp_path):
    plugin, options = tmp_path / "mine.py", {"out": tmp_path / "s"}
    keys = []
    for text in ("x - self.strength", "x - self.strength", "x + self.strength"):
        plugin.write_text(PLUGIN.read_text().replace("x - self.strength", text))
        keys.append(
            quick_study(["norm=contrast"], plugins=[plugin], **options)["norm=contrast"].runs
        )
    assert keys[0] == keys[1] != keys[2]


def test_a_broken_plugin_names_its_line(tmp_path):
    (tmp_path / "bad.py").write_text("import gcnlab\n1 / 0")
    with pytest.raises(InputError, match=r"bad\.py, line 2: ZeroDivisionError"):
        load_plugin(tmp_path / "bad.py")


class TakesData(torch.nn.Module):
    def __init__(self, _, classes):
        super().__init__()
        self.conv = pyg.GCNConv(-1, classes)

    def forward(self, data):
        return self.conv(data.x, data.edge_index).log_softmax(1)


def test_a_factory_is_reused_only_with_a_version(tmp_path):
    variants = {"plain": TakesData, "versioned": gcnlab.Factory(TakesData, "1")}
    first, second = (quick_study(variants, out=tmp_path / "s", jobs=jobs) for jobs in (1, 2))
    assert first["versioned"].runs == second["versioned"].runs
    assert first["plain"].runs != second["plain"].runs
    assert first["plain"].scores == second["plain"].scores == first["versioned"].scores
    assert first["plain"].parameters == 27
    predictor = second.best("plain")
    assert len(predictor.predict(TINY)) == 300
    with pytest.raises(InputError, match="your own code"):
        predictor.save(tmp_path / "model.gcnlab")


def test_a_factory_that_breaks_fails_alone():
    variants = {"narrow": lambda a, b: torch.nn.Linear(a, 1), "raises": lambda a, b: 1 / 0}
    study = quick_study(variants | {"fine": torch.nn.Linear})
    assert "must return [300, 3], not [300, 1]" in study["narrow"].flags[0]
    assert "ZeroDivisionError" in study["raises"].flags[0]
    assert study["fine"].mean > 0.3


class Unruly(torch.nn.Module):
    """Edits its inputs, rebinds its weights, and needs every argument that PyG models take."""

    def __init__(self, features, classes):
        super().__init__()
        self.lin = torch.nn.Linear(features, classes)

    def forward(self, x, edge_index, edge_weight, batch):
        self.lin.weight.data = self.lin.weight.data.clamp(-100, 100)
        out = self.lin(x.clone())
        x.zero_(), edge_index.zero_()
        return out


def test_an_unruly_model_trains_and_disturbs_no_other():
    data = gcnlab.load(TINY)
    together = quick_study({"unruly": Unruly, "tame": torch.nn.Linear, "pyg": TakesData}, data)
    assert together["unruly"].scores == together["tame"].scores
    alone = scores(quick_study({"pyg": TakesData}, data))
    assert alone.items() <= scores(together).items()


def test_a_factory_must_make_a_new_model_each_time():
    module = torch.nn.Linear(8, 3)
    assert "same model twice" in quick_study({"same": lambda a, b: module})["same"].flags[0]


def test_a_module_blind_to_edge_weights_is_flagged():
    nodes, edges = user_tables()
    tables = {"nodes": nodes[["user", "age", "plan"]], "edges": edges, "label": "plan"}
    study = quick_study({"gat": pyg.GATConv, "gcn": pyg.GCNConv}, None, weight="calls", **tables)
    flagged = ["does not take the edge weights" in study[name].flags for name in ("gat", "gcn")]
    assert flagged == [True, False]


def test_a_component_keeps_its_own_start_and_its_own_options():
    class Gate(torch.nn.Module):
        def __init__(self, channels, beta=0.1, copy=True):
            super().__init__()
            assert copy is True
            self.lin = torch.nn.Linear(channels, 1)
            torch.nn.init.constant_(self.lin.bias, -3)

        def forward(self, x):
            return self.lin(x)

    gcnlab.register_aggregator("gate", Gate)
    model = gcnlab.Model(Spec(aggregate="gate"), 8, 3)
    assert model.blocks[0].conv.mix.module.lin.bias == -3
    with pytest.raises(InputError, match=r"aggregate=gate must return \[2, 64\], not \[2, 1\]"):
        model(torch.zeros(2, 8), torch.tensor([[0], [1]]))
    with pytest.raises(InputError, match="both have the option beta"):
        Spec(norm="neighborhood").but(aggregate="gate")


def test_a_plugin_may_import_a_file_beside_it_and_edits_to_that_count(tmp_path):
    (tmp_path / "mine.py").write_text("import beside_mine\n" + PLUGIN.read_text())
    hashes = set()
    for text in ("A = 1", "A = 2"):
        (tmp_path / "beside_mine.py").write_text(text)
        load_plugin(tmp_path / "mine.py")
        hashes.add(Spec(norm="contrast").component("norm").code)
    assert len(hashes) == 2
