import gc
import weakref

import numpy as np
import pytest
import torch
from helpers import pyg

from gcnlab import Model, Spec, generate
from gcnlab.metrics import METRICS
from gcnlab.ops.adam import Adam
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.nodes.task import NodeTask
from gcnlab.spec import preset
from gcnlab.training import Diverged, Progress, checkpoint, train
from gcnlab.training.decay import weight_decays
from gcnlab.training.stepper import Stepper

DATA = generate(nodes=300, features=8, classes=3)
SPLIT = DATA.split(0, 0)


def start(spec):
    torch.manual_seed(0)
    model = Model(spec, 8, 3)
    return model, NodeTask(Inputs(DATA), SPLIT, model, spec, METRICS["accuracy"])


def test_adam_is_torchs():
    torch.manual_seed(0)
    shapes = [torch.randn(37, 5), torch.randn(5, 37).T, torch.randn(()), torch.randn(6, 6)[:, ::2]]
    ours, theirs = ([torch.nn.Parameter(t if own else t.clone()) for t in shapes] for own in (1, 0))
    decays = [0.1, 0, 0.01, 0]
    groups = [{"params": [p], "weight_decay": d} for p, d in zip(theirs, decays, strict=True)]
    our_adam, their_adam = Adam(ours, decays, 0.01), torch.optim.Adam(groups, lr=0.01)
    for step in range(30):
        for number, parameter in enumerate(theirs):
            parameter.grad = None if step % 4 == number else torch.randn(parameter.shape)
        our_adam.step([parameter.grad for parameter in theirs])
        their_adam.step()
    torch.testing.assert_close(ours, theirs)


def test_training_follows_a_plain_pyg_loop():
    spec = Spec(hidden=16, dropout=0, epochs=25, clip=0.3)
    model, task = start(spec)
    theirs = pyg.GCN(8, 16, 2, 3)
    for conv, block in zip(theirs.convs, model.blocks, strict=True):
        conv.load_state_dict(block.conv.state_dict())
    x, edges, y = map(torch.tensor, (DATA.features, DATA.edge_index, DATA.target.values))
    optimizer, losses = torch.optim.Adam(theirs.parameters(), 0.01, weight_decay=5e-4), []
    for _ in range(25):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            theirs(x, edges.long())[SPLIT.train], y[SPLIT.train]
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.3)
        optimizer.step()
        losses.append(loss.item())
    assert train(model, task, spec).train_loss == pytest.approx(losses, rel=1e-4)


@pytest.mark.parametrize(
    ("stop", "patience", "best", "stopped"),
    [("metric", 2, 4, 6), ("loss", 2, 3, 5), ("window", 2, 4, 4), ("metric", 0, 7, 7)],
)
def test_stopping_rules(stop, patience, best, stopped):
    losses, scores = [5, 4, 1, 3, 3.5, 2, 2], [0.1, 0.6, 0.5, 0.6, 0.6, 0.2, 0.9]
    spec, progress = Spec(stop=stop, patience=patience), Progress()
    for loss, score in zip(losses, scores, strict=True):
        if not progress.out_of_patience(spec):
            progress.record(spec, 0, loss, score)
    assert (progress.best_epoch, progress.epochs) == (best, stopped)


@pytest.mark.parametrize("seed", range(20))
def test_the_gat_preset_stops_on_loss_and_accuracy(seed):
    """The authors wait while either record is matched, and keep an epoch that matches both."""
    random = np.random.default_rng(seed)
    losses = (np.abs(np.arange(300) - 40) // 8 + random.integers(0, 4, 300)).tolist()
    scores = (np.minimum(np.arange(300) // 6, 9) + random.binomial(3, 0.3, 300)).tolist()
    loss_records = losses == np.minimum.accumulate(losses)
    score_records = scores == np.maximum.accumulate(scores)
    idle = "".join("x" if record else "." for record in loss_records | score_records)
    stopped = idle.index("." * 12) + 12
    kept = 1 + np.flatnonzero((loss_records & score_records)[:stopped])[-1]

    spec, progress = preset("velickovic2018").but(patience=12), Progress()
    while not progress.out_of_patience(spec):
        progress.record(spec, 0, losses[progress.epochs], scores[progress.epochs])
    assert (progress.best_epoch, progress.epochs) == (kept, stopped)


@pytest.mark.parametrize("stop", ["metric", "both"])
def test_an_error_stops_where_its_negative_would_as_a_score(stop):
    random, spec = np.random.default_rng(0), Spec(stop=stop, patience=8)
    curves = np.abs(np.arange(200) - [[30], [50]]) // 6 + random.integers(0, 3, (2, 200))
    lower, higher = Progress(sign=-1), Progress()
    for progress in (lower, higher):
        while not progress.out_of_patience(spec):
            loss, error = curves[:, progress.epochs]
            progress.record(spec, 0, loss, -progress.sign * error)
    assert (lower.best_epoch, lower.epochs) == (higher.best_epoch, higher.epochs)
    assert lower.best_epoch > 10


def test_the_best_epochs_weights_and_statistics_are_kept():
    spec = Spec(norm="batch", lr=0.1, patience=8)
    model, task = start(spec)
    progress = train(model, task, spec)
    best = progress.best_epoch - 1
    assert progress.epochs == progress.best_epoch + 8
    assert Stepper(model, task, spec).validate() == (
        progress.valid_loss[best],
        progress.valid_score[best],
    )


def test_decay_by_layer():
    def decays(spec):
        model = Model(spec, 8, 3)
        by_parameter = weight_decays(model, spec)
        return {name: by_parameter[parameter] for name, parameter in model.named_parameters()}

    first = decays(Spec(weight_decay=1, decay_layers="first", bias=False))
    assert first == {"blocks.0.conv.lin.weight": 1, "blocks.1.conv.lin.weight": 0}
    spec = Spec(layers=1, output_linear=True, norm="neighborhood", bias=False)
    assert decays(spec.but(weight_decay=1, dense_weight_decay=2)) == {
        "blocks.0.conv.lin.weight": 1,
        "blocks.0.norm.beta": 0,
        "blocks.0.norm.gamma": 0,
        "output.weight": 2,
    }


def test_divergence_is_raised():
    spec = Spec(lr=1e30)
    with pytest.raises(Diverged, match="not finite at epoch 1"):
        train(*start(spec), spec)


def test_a_run_resumed_from_its_checkpoint_is_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    spec, path = Spec(norm="batch", epochs=20), tmp_path / "checkpoint"
    whole, task = start(spec)
    expected = train(whole, task, spec)
    train(*start(spec), spec, path, give_up=lambda progress: progress.epochs == 12)
    resumed, task = start(spec)
    epochs = []
    assert train(resumed, task, spec, path, lambda p: epochs.append(p.epochs)) == expected
    assert epochs == list(range(12, 21))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_damaged_checkpoint_is_not_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    spec, path = Spec(epochs=8), tmp_path / "checkpoint"
    train(*start(spec), spec, path, give_up=lambda progress: progress.epochs == 5)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x40
    path.write_bytes(content)
    epochs = []
    train(*start(spec), spec, path, lambda progress: epochs.append(progress.epochs))
    assert epochs == list(range(1, 9))


def test_a_finished_run_is_freed_without_waiting_for_the_collector():
    spec = Spec(hidden=8, epochs=3)
    gc.disable()
    try:
        model, task = start(spec)
        train(model, task, spec)
        alive = weakref.ref(model)
        del model, task
        assert alive() is None
    finally:
        gc.enable()
