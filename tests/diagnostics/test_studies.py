"""Diagnoses of stored studies, failed runs and smoke tests."""

import json
import shlex

import pytest
import torch
from helpers import EXAMPLES, QUICK, TINY, pyg, quick_study, user_tables
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import nn
from typer.testing import CliRunner

import gcnlab
from gcnlab.cli.app import app
from gcnlab.diagnostics.commands import compare_command
from gcnlab.diagnostics.rules import nonfinite
from gcnlab.spec.components import COMPONENTS
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import parse_changes
from gcnlab.study.diagnosis import stored_runs
from gcnlab.study.diagnosis.smoke import connected_nodes


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    return result.exit_code, result.stdout


def stored(study):
    return study.folder.read_diagnoses()


def test_a_study_stores_its_diagnoses_and_examines_each_variant_once(tmp_path, monkeypatch):
    calls, snapshot = [], stored_runs.measure_node_model
    monkeypatch.setattr(
        stored_runs, "measure_node_model", lambda *a: calls.append(1) or snapshot(*a)
    )
    first = stored(quick_study(["layers=3"], out=tmp_path / "s", controls=True))
    assert {name: len(one.layers) for name, one in first.items()} == {"baseline": 2, "layers=3": 3}
    assert len(first["baseline"].profile.gradient_norms) == 5
    assert stored(quick_study(["layers=3"], out=tmp_path / "s", controls=True)) == first
    assert len(calls) == 2

    _, printed = run("diagnose", tmp_path / "s", "--variant", "layers=3", "--json")
    (variant,) = json.loads(printed)["variants"]
    profile = variant["profile"]
    assert variant["name"] == "layers=3" and profile["peak_memory"] > 300 * 8 * 4
    assert all(0 < median <= p99 for median, p99 in (profile["latency"], profile["latency_32"]))
    assert (
        stored(gcnlab.open_study(tmp_path / "s"))["layers=3"].profile.latency == profile["latency"]
    )
    assert "peak memory" in (tmp_path / "s" / "report.html").read_text()
    assert len(calls) == 2


def test_the_readings_are_of_the_first_runs_weights():
    study = quick_study(base={"norm": "pair", "row_normalize": True})
    degrees = stored(study)["baseline"].degrees
    score = sum(one.score * one.scored for one in degrees) / sum(one.scored for one in degrees)
    assert score == pytest.approx(study._run(study["baseline"].runs[0]).info.valid_score)


def test_the_command_repeats_the_baseline_on_awkward_files(tmp_path):
    nodes, edges = user_tables()
    files = tmp_path / "my $HOME's nodes.csv", tmp_path / "a;b.csv"
    nodes.rename(columns={"plan": "-the plan", "age": "age=`x`"}).to_csv(files[0], index=False)
    edges.to_csv(files[1], index=False)
    options = {"label": "-the plan", "weight": "calls", "directed": True, "split": "70/20/10"}
    options |= {"nodes": files[0], "edges": files[1], "seed": 4, "metric": "macro_f1"}
    study = quick_study(data=None, base={"epochs": 4, "lr": 0.002}, **options)
    (finding,) = stored(study)["baseline"].findings
    quick = "--runs", 2, "--jobs", 1, "--no-controls", "--json"
    baseline, cured, *_ = json.loads(run(*shlex.split(finding.command)[1:], *quick)[1])["variants"]
    assert baseline["runs"] == study["baseline"].runs
    assert cured["spec"] == baseline["spec"] | finding.cure
    assert cured["mean"] > baseline["mean"]


@pytest.mark.parametrize("name", ["kipf2017", "velickovic2018", "chen2020", "luo2024", "appnp"])
def test_the_command_spells_out_any_preset(name):
    spec = gcnlab.preset(name).resolved()
    words = shlex.split(compare_command(gcnlab.load(TINY), Plan(), spec, [{"lr": 1.0}]))
    assert gcnlab.Spec().but(**parse_changes(words[words.index("--set") + 1])) == spec


@pytest.mark.parametrize("task", ["link", "triples"])
def test_pairs_and_triples_are_examined_and_smoke_tested(task):
    edges = user_tables()[1]
    data = gcnlab.load(edges=edges, task=task, relation="calls" if task == "triples" else None)
    base = {"layers": 2, "hidden": 32, "epochs": 2}
    study = quick_study({"steep": {"lr": 1e30}}, data, base, runs=1)
    found = gcnlab.diagnose(study, data)
    assert [layer.name for layer in found.layers] == ["layer 1", "layer 2"] and not found.notes
    assert all(layer.energy > 0 and layer.gradient_norm > 0 for layer in found.layers)
    assert found.profile.peak_memory > 0 and found.profile.latency
    assert "step size" in failure(study, "steep").evidence
    assert gcnlab.smoke(data, base, ["norm=neighborhood"]).passed


@pytest.mark.parametrize("label", [{"label": "income"}, {"label": "tags", "task": "multilabel"}])
def test_other_labels_and_batches_are_examined_as_they_were_scored(label):
    nodes, edges = user_tables()
    data = gcnlab.load(nodes=nodes, edges=edges, features=["city", "spend"], **label)
    study = quick_study(data=data, base={"batch_size": 64, "epochs": 3}, runs=1)
    found = gcnlab.diagnose(study, data)
    assert not found.notes and found.profile.latency_32
    assert [layer.separation for layer in found.layers] == [None, None]
    assert sum(bucket.scored for bucket in found.degrees) == len(data.split(0, 0).valid)


def test_a_stored_studys_plugin_runs_only_if_it_is_named(tmp_path):
    plugin, known = EXAMPLES / "my_layer.py", dict(COMPONENTS["aggregate"])
    quick_study(base={"aggregate": "dot"}, plugins=[plugin], out=tmp_path / "s", runs=1)
    COMPONENTS["aggregate"] = known
    printed = run("diagnose", tmp_path / "s")[1]
    assert "layer 2" in printed and "if a plugin registers it" in printed
    assert "P99" in run("diagnose", tmp_path / "s", "--plugin", plugin)[1]


def test_data_is_trained_on_first_and_the_text_shows_the_cure():
    _, printed = run("diagnose", TINY, "--set", "hidden=8,epochs=4,lr=0.002", "--jobs", 1)
    assert "under-training: Training stopped at epoch 4" in printed
    assert "--try epochs=200" in printed and "layer 2" in printed and "P99" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["diagnose", "STUDY", "--set", "layers=3"], "--set cannot act"),
        (["diagnose", "STUDY", "--variant", "basline"], "did you mean 'baseline'"),
        (["diagnose", "STUDY", "--variant", "majority"], "is a control"),
        (["diagnose", TINY, "--variant", "baseline"], "--variant cannot act"),
        (["compare", TINY, "--smoke", "--runs", "3"], "--runs cannot act"),
    ],
)
def test_an_option_that_cannot_act_is_refused(tmp_path, words, message):
    quick_study(out=tmp_path / "s", runs=1, controls=["majority"])
    with pytest.raises(gcnlab.InputError, match=message):
        run(*(tmp_path / "s" if word == "STUDY" else word for word in words))


def test_a_study_of_data_in_memory_keeps_its_findings_and_checks_the_data_given():
    nodes, edges = user_tables()
    data = gcnlab.load(nodes=nodes, edges=edges, label="plan")
    study = quick_study(data=data)
    without = gcnlab.diagnose(study)
    assert without.layers and "not measured" in without.notes[0]
    with pytest.raises(gcnlab.InputError, match="not the data"):
        gcnlab.diagnose(study, TINY)
    assert gcnlab.diagnose(study, data).profile.latency


def test_a_model_that_cannot_be_examined_does_not_fail_its_study():
    class Shy(nn.Linear):
        def forward(self, x):
            assert self.training or not torch.is_grad_enabled()
            return super().forward(x)

    study = quick_study({"shy": Shy, "plain": lambda i, o: pyg.GCN(i, 8, 2, o)})
    assert study["shy"].mean is not None
    assert "could not be examined: AssertionError" in stored(study)["shy"].notes[0]
    assert [layer.channels for layer in stored(study)["plain"].layers] == [8, 3]


def failure(study, name):
    (finding,) = stored(study)[name].findings
    assert finding.cause == "non-finite value"
    assert finding.evidence in study[name].flags[0]
    return finding


def test_a_failed_run_names_the_step_size_or_the_layer_that_overflowed():
    deep = {"layers": 70, "propagation": "sum"}
    study = quick_study({"steep": {"lr": 1e30}, "deep": deep}, runs=1)
    steep, deep = failure(study, "steep"), failure(study, "deep")
    assert "forward pass, at layer 2" in steep.evidence and "step size" in steep.evidence
    assert steep.cure == {"lr": 0.01}
    assert "at epoch 1 is in the forward pass, at layer" in deep.evidence
    assert deep.cure == {"propagation": "symmetric"}


def test_a_diverged_run_is_trained_again_once_unless_its_diagnosis_is_lost(tmp_path, monkeypatch):
    calls, train = [], nonfinite.train
    monkeypatch.setattr(nonfinite, "train", lambda *a, **k: calls.append(1) or train(*a, **k))
    first = failure(quick_study(base={"lr": 1e30}, runs=1, out=tmp_path / "s"), "baseline")
    assert len(calls) == 1
    (tmp_path / "s" / "diagnosis.json").unlink()
    again = failure(quick_study(base={"lr": 1e30}, runs=1, out=tmp_path / "s"), "baseline")
    assert again == first and len(calls) == 2


@pytest.mark.parametrize("inductive", [False, True])
def test_a_failed_run_names_the_users_ids_in_a_later_epochs_backward_pass(inductive):
    nodes, edges = user_tables()
    data = gcnlab.load(nodes=nodes, edges=edges, label="plan", inductive=inductive)
    marked = data.split(0, 0).train[-1]
    features = torch.tensor(data.features[marked])

    class Late(nn.Module):
        steps = 0

        def forward(self, h, x):
            self.steps += self.training
            shut = (x == features).all(1, keepdim=True) & (self.steps == 3)
            return (h.square() * ~shut).sqrt()

    class Net(nn.Module):
        def __init__(self, width, classes):
            super().__init__()
            self.first, self.root, self.last = nn.Linear(width, 4), Late(), nn.Linear(4, classes)

        def forward(self, x):
            return self.last(self.root(self.first(x), x))

    evidence = failure(quick_study({"mine": Net}, data, runs=1), "mine").evidence
    assert (
        f"epoch 3 is in the backward pass, at root (Late), on node {data.ids[marked]}." in evidence
    )


def test_rows_of_a_receptive_field_are_traced_to_their_nodes():
    data = gcnlab.load(TINY)
    node = data.split(0, 0).train[17]
    data.features[node] = 3e38
    evidence = failure(
        quick_study(data=data, base={"aggregate": "none"}, runs=1), "baseline"
    ).evidence
    assert f"at layer 1 (Linear), on node {node}. The input holds values up to 3e+38" in evidence


def test_the_smoke_subgraph_is_connected_and_labelled_where_labels_are_rare():
    data = gcnlab.generate(nodes=5000, degree=3, features=1)
    labelled = data.split(0, 0).train[::150]
    nodes = connected_nodes(data, labelled)
    edges = data.restricted(nodes).edge_index
    assert len(nodes) == 100 and len({*nodes} & {*labelled}) >= 5
    assert connected_components(sparse.coo_array((edges[0] * 0 + 1, edges), (100, 100)))[0] == 1


def test_the_built_in_variants_pass_the_smoke_test():
    tried = [
        "aggregate=gat,heads=2",
        "aggregate=sage",
        "norm=batch",
        "norm=neighborhood",
        "jump=max",
    ]
    tried += ["residual=scaled", "residual=dense", "edge_dropout=0.3", "transform=false"]
    code, printed = run("compare", TINY, "--smoke", "--json", *(f"--try={text}" for text in tried))
    found = json.loads(printed)
    assert [one for one in found["variants"] if one["faults"]] == []
    assert code == 0 and found["passed"] and len(found["variants"]) == len(tried) + 2


def test_the_smoke_test_finds_each_fault():
    class Net(nn.Module):
        def __init__(self, width, classes, end=lambda h: h, **options):
            super().__init__()
            self.conv, self.end = pyg.GCNConv(width, classes, **options), end

        def forward(self, x, edge_index):
            return self.end(self.conv(x, edge_index))

    class Unused(Net):
        def __init__(self, *widths):
            super().__init__(*widths)
            self.spare = nn.Linear(2, 2, bias=False)

    class Forgetful(Net):
        def reset_parameters(self):
            self.conv.lin.reset_parameters()

    shared = nn.Linear(3, 3, bias=False)
    planted = {
        "must return [100, 3], not [100, 2]": lambda i, o: Net(i, 2),
        "no gradient reaches spare.weight": Unused,
        "reset_parameters leaves conv.bias": Forgetful,
        "end.weight would carry over": lambda i, o: Net(i, o, shared),
        "returns probabilities": lambda i, o: Net(i, o, lambda h: h.softmax(1)),
        "its scores reach": lambda i, o: Net(i, o, lambda h: 1e6 * h),
        "own features do not reach": lambda i, o: Net(i, o, add_self_loops=False),
        "first non-finite value": lambda i, o: Net(i, o, torch.log),
    }
    tested = gcnlab.smoke(TINY, QUICK, planted | {"sound": Net}, controls=False)
    faults = {one.name: one.faults for one in tested.variants}
    assert not tested.passed and faults["sound"] == faults["baseline"] == []
    for expected in planted:
        (fault,) = faults[expected]
        assert expected in fault
    assert run("compare", TINY, "--smoke", "--try", "lr=1e30")[0] == 1


def test_a_model_that_remembers_is_read_on_the_same_snapshot_as_the_baseline():
    edges = user_tables()[1].sample(frac=1, random_state=0)
    data = gcnlab.load(edges=edges.assign(at=range(len(edges))), time="at")
    found = stored(quick_study(["norm=window"], data, {"hidden": 8, "epochs": 1}, runs=1))
    plain, windowed = ([bucket.nodes for bucket in one.degrees] for one in found.values())
    assert windowed == plain and plain[1] > 0


def test_batches_do_not_hide_the_memory_that_a_pass_over_the_graph_needs(monkeypatch):
    def memory_for(data, method):
        return 0 if method.spec.batch_size else 1 << 60

    monkeypatch.setattr(stored_runs, "memory_for", memory_for)
    found = stored(quick_study(base={"batch_size": 64, "fanout": 2, "epochs": 2}, runs=1))
    assert found["baseline"].notes == ["Its layers were not examined, for want of memory."]


def test_the_command_insists_on_the_whole_graph_if_the_study_did():
    command = compare_command(gcnlab.load(TINY), Plan(whole_graph=True), gcnlab.Spec(), [{"lr": 1}])
    assert "--set batch_size=0 " in command
