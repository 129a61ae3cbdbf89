import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import assert_all_close, awkward_graphs, pyg, with_gradients
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse

from gcnlab import Graph, InputError, Model, Spec, generate, preset
from gcnlab.data.labels.building import numeric_target
from gcnlab.metrics import METRICS
from gcnlab.models import InputFormat, ModelInput
from gcnlab.models.block import Block
from gcnlab.models.fusion import FusedBlock
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.nodes.task import NodeTask
from gcnlab.problems.problem import NEEDS
from gcnlab.spec.spec import choices
from gcnlab.training import train
from gcnlab.training.stepper import Stepper

EDGES = awkward_graphs()["directed"]
DATA = generate(nodes=150, degree=3, features=6, classes=3)

# Two or more values for every key.
VALUES = {key: choices(key) for key in Spec.model_fields} | {
    "layers": [1, 2, 3],
    "hidden": [6, 8],
    "heads": [1, 2],
    "hops": [1, 2],
    "epochs": [12, 1],
    "patience": [0, 1],
    "propagation": [*choices("propagation"), 0.3],
    "temperature": [1.0, 0.2],
    "beta": [0.8, 0.1],
    "lambda_": [0.0, 0.5],
    "alpha": [0.1, 0.5],
    "lr": [0.02, 0.05],
    "clip": [0.0, 0.01],
    "weight_decay": [0.0, 0.01],
    "dense_weight_decay": [None, 0.1],
    **{key: [0.0, 0.3] for key in Spec.model_fields if key.endswith("dropout")},
    **{key: [False, True] for key, field in Spec.model_fields.items() if field.annotation is bool},
}
# These need more than one pass over a plain graph, and are tested with what they act on.
ELSEWHERE = {
    "batch_size",
    "fanout",
    "bases",
    "block_size",
    "pooled",
    "decoder",
    "loss",
    "negatives",
    "penalty",
}
ELSEWHERE |= {"window", "heuristics", "inverse_vectors", "relation_means"}
VALUES = {
    key: [value for value in values if (key, value) not in NEEDS]
    for key, values in VALUES.items()
    if key not in ELSEWHERE
}
STOPPING_KEYS = {"patience", "stop"}  # they choose an epoch; see the training tests


@st.composite
def specs(draw):
    drawn = {key: draw(st.sampled_from(values)) for key, values in VALUES.items()}
    drawn["transform"] = draw(st.sampled_from([True, True, True, False]))
    try:
        return Spec().where_acting(**drawn | {"epochs": 3, "stop": "window", "patience": 0})
    except InputError:
        assume(False)


def trained_scores(spec):
    torch.manual_seed(0)
    model = Model(spec, 6, 3)
    task = NodeTask(Inputs(DATA), DATA.split(0, 0), model, spec, METRICS["accuracy"])
    train(model, task, spec)
    return task.valid.scores(model).detach()


def count(spec, *widths):
    return sum(parameter.numel() for parameter in Model(spec, *widths).parameters())


def test_parameter_counts():
    assert count(Spec(hidden=16), 1433, 7) == 23_063
    assert count(Spec(hidden=16, residual="add"), 1433, 7) == 46_126
    assert count(Spec(hidden=16, aggregate="cosine"), 1433, 7) == 23_063


@settings(max_examples=25)
@given(specs())
def test_every_key_changes_the_model_or_is_refused(spec):
    before = trained_scores(spec := spec.resolved())
    for key, values in VALUES.items():
        value = (
            values[(values.index(getattr(spec, key)) + 1) % len(values)]
            if getattr(spec, key) in values
            else values[-1]
        )
        try:
            changed = spec.but(**{key: value})
        except InputError:
            continue
        # `add` projects where widths differ, so it is `linear` if they differ in every block.
        is_projecting = {spec.residual, changed.residual} == {"add", "linear"}
        if is_projecting and count(spec, 6, 3) == count(changed, 6, 3):
            continue
        if key not in STOPPING_KEYS and changed != spec:
            assert not torch.equal(trained_scores(changed), before), (spec, key, value)


@pytest.mark.parametrize("key", sorted(VALUES.keys() - STOPPING_KEYS))
def test_every_value_of_every_key_gives_another_model(key):
    rich = {"layers": 3, "hidden": 8, "epochs": 3, "stop": "window", "patience": 0}
    contexts = [
        {"norm": "neighborhood_fixed", "residual": "add"},
        {"aggregate": "gat", "input_linear": True},
        {"aggregate": "cosine", "residual": "initial"},
    ]
    base = next(s for s in (Spec(**rich | context) for context in contexts) if not s.why_idle(key))
    base = base.but(residual="none") if key == "transform" else base
    results = {trained_scores(base.but(**{key: value})).numpy().tobytes() for value in VALUES[key]}
    assert len(results) == len(VALUES[key]) > 1


@settings(max_examples=150)
@given(specs(), st.booleans())
def test_any_valid_spec_has_finite_gradients_and_an_exact_receptive_field(spec, as_sparse):
    torch.manual_seed(0)
    model = Model(spec, 6, 3).double()
    pin_mean_degree(model, DATA.graph)
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):
            torch.nn.init.ones_(parameter)
    features = np.maximum(DATA.features, 0).astype(np.float64)
    features[:5] = 0
    nodes = np.array([3, 77, 40])

    def scores(given, reach):
        return ModelInput(given, DATA.graph, InputFormat(sparse=True), nodes, reach).scores(model)

    given = sparse.csr_array(features) if as_sparse else features
    scores(given, model.reach(training=True)).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())

    model.freeze(torch.from_numpy(features), DATA.graph)
    near, whole = scores(given, model.reach(training=False)), scores(features, None)
    torch.testing.assert_close(near, whole)


def test_variants_share_the_start_of_what_they_share():
    plain = Model(Spec(layers=3), 6, 3, seed=1).state_dict()
    for changes in (
        {"residual": "linear"},
        {"aggregate": "gat"},
        {"aggregate": "cosine", "norm": "batch"},
    ):
        other = Model(Spec(layers=3, **changes), 6, 3, seed=1).state_dict()
        assert all(torch.equal(other[name], tensor) for name, tensor in plain.items())
    weight = plain["blocks.1.conv.lin.weight"]
    assert not torch.equal(weight, Model(Spec(layers=3), 6, 3, seed=2).blocks[1].conv.lin.weight)
    assert weight.abs().max() == pytest.approx(math.sqrt(6 / 128), rel=0.01)
    assert not plain["blocks.1.conv.bias"].any()


@given(specs())
def test_reset_parameters_resets_everything(spec):
    model = Model(spec, 6, 3)
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    model(torch.from_numpy(DATA.features), DATA.graph)
    model.freeze(torch.from_numpy(DATA.features), DATA.graph)
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, 7)
    model.expect_sparse_features()
    model.reset_parameters()
    torch.testing.assert_close(dict(model.state_dict()), start, rtol=0, atol=0, equal_nan=True)


def random_model(spec):
    torch.manual_seed(0)
    model = Model(spec, 5, 3).double().eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model, torch.randn(12, 5).double().requires_grad_()


def test_gcnii_is_pygs():
    model, x = random_model(preset("gcnii").but(layers=3, hidden=8))
    h = initial = model.input(x).relu()
    for number, block in enumerate(model.blocks, 1):
        conv = pyg.GCN2Conv(8, alpha=0.1, theta=0.5, layer=number).double()
        conv.weight1.data = block.skip.mapping.weight.T
        h = conv(h, initial, EDGES).relu()
    assert_all_close(
        with_gradients(model(x, EDGES), [x]), with_gradients(model.output(h), [x]), 1e-6
    )


def test_appnp_is_pygs():
    model, x = random_model(preset("appnp"))
    theirs = pyg.APPNP(K=10, alpha=0.1)(model.output(model.input(x).relu()), EDGES)
    assert_all_close(with_gradients(model(x, EDGES), [x]), with_gradients(theirs, [x]))


@pytest.mark.parametrize(("jump", "mode"), [("concat", "cat"), ("max", "max")])
def test_jumping_knowledge_is_pygs(jump, mode):
    model, x = random_model(Spec(layers=3, hidden=8, jump=jump))
    theirs = pyg.GCN(5, 8, 3, 3, jk=mode).double()
    theirs.lin.load_state_dict(model.output.state_dict())
    for conv, block in zip(theirs.convs, model.blocks, strict=True):
        conv.load_state_dict(block.conv.state_dict())
    torch.testing.assert_close(model(x, EDGES), theirs(x, EDGES))


@pytest.mark.parametrize("norm_position", choices("norm_position"))
@pytest.mark.parametrize("residual_position", choices("residual_position"))
@pytest.mark.parametrize("residual", ["add", "linear", "scaled", "dense"])
def test_the_order_of_the_block(residual, residual_position, norm_position):
    positions = {"norm_position": norm_position, "residual_position": residual_position}
    model, x = random_model(Spec(layers=3, hidden=8, norm="layer", residual=residual, **positions))
    adjacency, inputs = Graph(EDGES, 12).adjacency("symmetric", 1, torch.float64).to_dense(), [x]
    for block in model.blocks:
        last, h = block is model.blocks[-1], inputs[-1]
        if residual == "dense":
            skip = sum(lin(earlier) for lin, earlier in zip(block.skip.lins, inputs, strict=True))
        else:
            skip = h if residual != "linear" and block is model.blocks[1] else block.skip.lin(h)
            skip = skip * block.skip.scale if residual == "scaled" else skip

        def norm(h, position, block=block, last=last):
            return block.norm(h) if position == norm_position and not last else h

        h = adjacency @ norm(block.conv.lin(h), "before_aggregation") + block.conv.bias
        h = norm(h + skip * (residual_position == "before_activation"), "after_skip")
        h = (h if last else h.relu()) + skip * (residual_position == "after_activation")
        inputs.append(norm(h, "after_activation"))
    torch.testing.assert_close(model(x, EDGES), inputs[-1])


@pytest.mark.parametrize("norm", ["none", "batch", "neighborhood"])
@pytest.mark.parametrize("residual", ["none", "add", "initial", "dense"])
def test_fusion_changes_no_training_step(norm, residual, monkeypatch):
    def step():
        model, x = random_model(
            Spec(layers=3, hidden=8, norm=norm, residual=residual, output_linear=True)
        )
        return type(model.blocks[0]), with_gradients(model.train()(x, EDGES), [x])

    fused = step()
    monkeypatch.setattr("gcnlab.models.model.hidden_block_class", lambda spec: Block)
    plain = step()
    assert (fused[0], plain[0]) == (FusedBlock, Block)
    assert_all_close(fused[1], plain[1])


@pytest.mark.parametrize("aggregate", sorted({*VALUES["aggregate"]} - {"none"}))
def test_edge_weights_act_in_every_aggregator(aggregate):
    model, x = random_model(Spec(aggregate=aggregate, hidden=8))
    ones = torch.ones(EDGES.shape[1])
    torch.testing.assert_close(model(x, EDGES, ones), model(x, EDGES))
    assert not torch.allclose(model(x, EDGES, ones.cumsum(0)), model(x, EDGES))


def test_edge_dropout_drops_both_directions_of_a_pair():
    torch.manual_seed(0)
    model = Model(Spec(layers=1, edge_dropout=0.4, bias=False), 150, 150)
    torch.nn.init.eye_(model.blocks[0].conv.lin.weight)
    kept, whole = (model.train(mode)(torch.eye(150), DATA.graph) for mode in (True, False))
    torch.testing.assert_close(kept, kept.T)
    assert (kept.count_nonzero() - 150) / (whole.count_nonzero() - 150) == pytest.approx(
        0.6, abs=0.1
    )


@settings(max_examples=100)
@given(specs(), st.sampled_from(["multiclass", "sparse", "numeric", "weighted"]))
def test_replayed_epochs_are_the_eager_ones_bit_for_bit(spec, kind):
    data = DATA
    if kind == "sparse":
        data = replace(DATA, features=sparse.csr_array(DATA.features.clip(0)))
    elif kind == "numeric":
        data = replace(DATA, target=numeric_target(DATA.features[:, 0], "y"))
    elif kind == "weighted":
        data = replace(DATA, edge_weight=DATA.edge_index.sum(0, np.float32) / 100)
    assert_replay_is_exact(spec.where_acting(edge_dropout=0), data)


@pytest.mark.parametrize(
    "changes",
    [{"norm": "batch", "residual": "linear"}, {"aggregate": "gatv2", "norm": "neighborhood"}],
)
def test_replay_is_exact_when_kernels_run_in_parts(changes):
    assert_replay_is_exact(Spec(**changes), generate(nodes=9000, classes=3))


def assert_replay_is_exact(spec, data):
    numeric = data.target.kind == "numeric"
    results = []
    for replay in (False, True):
        torch.manual_seed(0)
        model, metric = (
            Model(spec, data.num_features, 1 if numeric else 3),
            "r2" if numeric else "accuracy",
        )
        model.expect_sparse_features()
        task = NodeTask(Inputs(data), data.split(0, 0), model, spec, METRICS[metric])
        stepper = Stepper(model, task, spec, replay)
        results.append(
            [[(stepper.step(), *stepper.validate()) for _ in range(5)], model.state_dict()]
        )
    assert stepper._train.replays and stepper._evaluate.replays
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)
