"""Diagnosing modules that were trained elsewhere."""

import copy
import random
import re

import numpy as np
import pytest
import torch
from helpers import EXAMPLES, pyg
from torch import nn
from torch_geometric.data import Data

import gcnlab


@pytest.fixture
def data():
    torch.manual_seed(0)
    made = gcnlab.generate(nodes=400, features=12, classes=3, homophily=0.85, skew=0.5)
    part = torch.arange(400) % 4
    masks = {"train_mask": part < 2, "val_mask": part == 2, "test_mask": part == 3}
    x, y = torch.tensor(made.features), torch.tensor(made.target.values)
    return Data(x, torch.tensor(made.edge_index).long(), y=y, **masks)


class Stack(nn.Module):
    def __init__(self, depth=2, conv=pyg.GCNConv, act=torch.relu, skip=0.0, **options):
        super().__init__()
        widths = [12] * depth + [3]
        self.convs = nn.ModuleList(map(lambda *w: conv(*w, **options), widths, widths[1:]))
        self.act, self.skip = act, skip

    def forward(self, x, edge_index):
        for conv in self.convs[:-1]:
            x = self.act(conv(x, edge_index)) + self.skip * x
            x = nn.functional.dropout(x, 0.3, self.training)
        return self.convs[-1](x, edge_index)


def trained(model, data, epochs=60):
    optimizer = torch.optim.Adam(model.parameters(), 0.02, weight_decay=5e-4)
    for _ in range(epochs):
        optimizer.zero_grad()
        out = model(data.x, data.edge_index)
        nn.functional.cross_entropy(out[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
    return model


def scaled(model, factor):
    for parameter in model.parameters():
        parameter.data *= factor
    return model


def with_dead_units(model):
    model.convs[0].bias.data[:9] = -50
    return model


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(12, 12), nn.Linear(12, 3)
        self.mean = pyg.SimpleConv("mean", "self_loop")

    def forward(self, x, edge_index):
        x = self.first(x).relu()
        for _ in range(40):
            x = self.mean(x, edge_index)
        return self.last(x)


PLANTED = {
    None: lambda data: trained(Stack(), data),
    "under-training": lambda data: Stack(),
    "over-smoothing": lambda data: Smoother(),
    "scale collapse": lambda data: scaled(Stack(6), 0.1),
    "exploding gradients": lambda data: scaled(Stack(6), 10),
    "vanishing gradients": lambda data: Stack(12, act=torch.sigmoid),
    "dead units": lambda data: trained(with_dead_units(Stack()), data),
    "a skip drowns its layer": lambda data: scaled(Stack(4, skip=1.0), 0.01),
}


@pytest.mark.parametrize("cause", PLANTED)
def test_a_cause_planted_in_a_pyg_model_is_found_alone(data, cause):
    assert gcnlab.diagnose(PLANTED[cause](data), data).causes == [cause] * bool(cause)


def test_edges_that_mislead_a_module_are_found(data):
    data.edge_index = torch.randperm(400)[data.edge_index]
    assert gcnlab.diagnose(trained(Stack(), data), data).causes == ["edges do not help"]


def test_the_cure_of_a_module_runs_on_the_nearest_spec(data):
    (finding,) = gcnlab.diagnose(scaled(Stack(3, pyg.SAGEConv), 30), data).findings
    assert finding.command.startswith("gcnlab.compare(data, 'layers=3,hidden=12,aggregate=sage', [")
    assert eval(finding.command.replace("compare", "smoke")).passed


class Restless(nn.Module):
    """Changes all that it can when it is called."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = pyg.GCNConv(12, 8, cached=True), pyg.BatchNorm(8)
        self.gat, self.shift = pyg.GATConv(8, 3), nn.Embedding(1, 8, max_norm=0.01)
        self.register_buffer("calls", torch.zeros(()))
        self.log = []

    def forward(self, data):
        self.calls += 1
        self.log.append(random.random() + np.random.rand() + torch.rand(()).item())
        x = self.conv(data.x.mul_(2), data.edge_index) + self.shift(torch.tensor(0))
        return self.gat(self.norm(x).relu(), data.edge_index)


def test_the_model_the_data_and_the_generators_are_left_as_they_were(data):
    model = Restless()
    model.norm.eval()
    model.gat.bias.grad = torch.ones(3)
    pending = model.gat.lin(torch.ones(8, requires_grad=True)).sum()
    before, x = copy.deepcopy(model), data.x.clone()
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()

    with torch.inference_mode():
        found = gcnlab.diagnose(model, data)

    assert [layer.name for layer in found.layers] == ["conv", "gat"]
    assert all(layer.gradient_norm > 0 for layer in found.layers)
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert [m.training for m in model.modules()] == [m.training for m in before.modules()]
    assert [p.grad for p in model.parameters() if p is not model.gat.bias] == [None] * 8
    assert model.gat.bias.grad.tolist() == [1, 1, 1]
    assert model.log == [] and model.conv._cached_edge_index is None
    assert not any(v for m in model.modules() for k, v in vars(m).items() if k.endswith("_hooks"))
    assert torch.equal(data.x, x) and torch.equal(torch.get_rng_state(), states[0])
    assert (np.random.get_state()[1] == states[1]).all() and random.getstate() == states[2]
    pending.backward()


def test_a_diagnosis_takes_one_pass_each_way_and_one_without_edges(data):
    model, passes = Stack(), []
    model.register_forward_pre_hook(lambda _, args: passes.append(args[1].shape[1]))
    model.convs[0].bias.register_hook(lambda _: passes.append("backward"))
    gcnlab.diagnose(model, data)
    assert passes == [data.num_edges, "backward", 0]


def test_the_manuals_example_runs(capsys):
    page = (EXAMPLES.parent / "docs" / "diagnosis.md").read_text(encoding="utf-8")
    torch.manual_seed(0)
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert "convs.2" in capsys.readouterr().out


def test_test_labels_change_nothing(data):
    model, other = trained(Stack(), data, 5), data.clone()
    other.y[data.test_mask] = (other.y[data.test_mask] + 1) % 3
    assert gcnlab.diagnose(model, data).to_dict() == gcnlab.diagnose(model, other).to_dict()


def test_models_of_other_shapes(data):
    jumping = pyg.GraphSAGE(12, 8, 3, out_channels=3, jk="cat", norm="batch_norm").double()
    names = [layer.name for layer in gcnlab.diagnose(jumping, data).layers]
    assert names == ["convs.0", "convs.1", "convs.2", "lin"]

    encoder = gcnlab.diagnose(pyg.GIN(12, 8, 2), data)
    assert len(encoder.layers) == 2 and "does not fit the labels" in encoder.notes[0]

    typed, kinds = pyg.RGCNConv(12, 3, 2), data.edge_index[0] % 2
    found = gcnlab.diagnose(typed, data, forward=lambda m: m(data.x, data.edge_index, kinds))
    assert found.layers[0].gradient_norm > 0

    data.edge_attr = torch.randn(data.num_edges, 12, dtype=torch.float64)
    assert gcnlab.diagnose(pyg.GINEConv(nn.Linear(12, 3)), data).layers[0].gradient_norm > 0

    data.y %= 2
    one_logit = nn.Sequential(nn.Linear(12, 4), nn.ReLU(), nn.Linear(4, 1), nn.Flatten(0))
    assert gcnlab.diagnose(one_logit, data).degrees[1].score is not None


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda: pyg.GCNConv(-1, 3), {}, "lazy layers"),
        (nn.Identity, {}, "found no layer"),
        (lambda: pyg.GCNConv(5, 3), {}, "could not run the model on the 12 features"),
        (torch.jit.ScriptModule, {}, "TorchScript"),
        (Stack, {"variant": "baseline"}, "variant cannot act"),
        (lambda: Stack, {}, "expected an nn.Module"),
        (lambda: "no/such/folder", {}, "expected an nn.Module"),
    ],
)
def test_what_cannot_be_examined_is_refused(data, model, options, message):
    with pytest.raises(gcnlab.InputError, match=message):
        gcnlab.diagnose(model(), data, **options)


class Root(nn.Module):
    def forward(self, x):
        return x.square().sum(1, keepdim=True).sqrt() + x


class Log(nn.Module):
    def forward(self, x):
        return x.abs().log()


def evidence(model, data):
    (finding,) = gcnlab.diagnose(model, data).findings
    assert finding.cause == "non-finite value"
    return finding.evidence


def test_a_nan_is_traced_to_the_input_before_any_layer(data):
    data.x[[7, 300], 2] = torch.nan
    assert evidence(Stack(), data) == "The input features are not finite, on nodes 7, 300."
    data.x.nan_to_num_()
    data.edge_weight = torch.ones(data.num_edges).index_fill(0, torch.tensor(5), torch.inf)
    assert f"edges into node {data.edge_index[1, 5]} " in evidence(Stack(), data)


@pytest.mark.parametrize(
    ("fault", "where"), [(Log, "forward pass, at 1"), (Root, "backward pass, at 1")]
)
def test_a_nan_is_traced_to_its_layer_and_nodes(data, fault, where):
    data.x[[4, 9]] = 0
    model = nn.Sequential(nn.Linear(12, 6, bias=False), fault(), nn.Linear(6, 3))
    assert f"{where} ({fault.__name__}), on nodes 4, 9." in evidence(model, data)


def test_a_step_in_place_is_not_blamed_on_the_next_layer(data):
    model = Stack(act=lambda h: h.mul_(h > 0).sqrt_())
    model.forward = lambda x, edge_index: model.convs[1](
        model.act(model.convs[0](x, edge_index)), edge_index
    )
    (finding,) = gcnlab.diagnose(model, data).findings
    assert "backward pass, at the step after convs.0" in finding.evidence
    assert not finding.command


def test_negative_weights_are_not_called_sound(data):
    data.edge_weight = torch.full((data.num_edges,), -1.0)
    assert "negative weights" in evidence(pyg.GCN(12, 8, 2, 3), data)


@pytest.mark.parametrize(("outputs", "squash"), [(3, nn.Softmax(1)), (1, nn.Sigmoid())])
def test_probabilities_are_read_as_their_logits_would_be(data, outputs, squash):
    data.y %= max(outputs, 2)
    model = nn.Sequential(nn.Linear(12, 8), nn.ReLU(), nn.Linear(8, outputs))
    plain, squashed = (gcnlab.diagnose(m, data) for m in (model, nn.Sequential(*model, squash)))
    assert squashed.layers[0].gradient_norm == pytest.approx(plain.layers[0].gradient_norm, 1e-3)
    assert "aggregate=none" in plain.findings[0].command


def test_a_split_that_the_model_cannot_have_known_is_noted(data):
    assert not gcnlab.diagnose(Stack(), data).notes
    del data.val_mask
    assert "no val_mask" in gcnlab.diagnose(Stack(), data).notes[0]


def test_a_compiled_model_is_read_as_the_plain_one_is(data):
    model = Stack()
    plain = gcnlab.diagnose(model, data)
    model.convs[0].compile(backend="eager")
    assert gcnlab.diagnose(torch.compile(model, backend="eager"), data) == plain
