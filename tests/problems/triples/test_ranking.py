import math

import numpy as np
import pytest
import torch
from helpers import assert_all_close, control_outputs, leaf, with_gradients

import gcnlab
from gcnlab.metrics import METRICS
from gcnlab.problems.registry import learner_for
from gcnlab.problems.triples import losses as sampled_losses
from gcnlab.problems.triples import ranking
from gcnlab.problems.triples.averaging import Averaging
from gcnlab.problems.triples.losses import Negatives
from gcnlab.problems.triples.ranking import Answers, filtered_ranks
from gcnlab.training import checkpoint, train

SMALL = gcnlab.preset("rgcn").but(hidden=8, edge_dropout=0)


def rank_of(scores, known):
    """Of candidate 0."""
    answers, question = Answers(np.zeros(len(known)), np.array(known)), np.zeros(1)
    given = torch.tensor([scores])
    return filtered_ranks(lambda _: given, len(scores), torch.tensor([0]), answers, question).item()


def test_worked_ranks():
    assert rank_of([1.0, 1, 1, 1], [0]) == 2.5
    assert rank_of([1.0, 3, 2, 1, 0], [0, 1]) == 2.5
    assert math.isnan(rank_of([1.0, math.nan, 0], [0]))
    assert math.isnan(rank_of([math.inf, 0], [0]))


def test_worked_metrics():
    ranks = np.float32([[1, 4, 1], [2.5, 20, 1.5]])
    names = "mrr", "hits@1", "hits@3", "hits@10", "relation_accuracy"
    scores = [METRICS[name].score(ranks, np.zeros(2)) for name in names]
    assert scores == pytest.approx([0.425, 0.25, 0.5, 0.75, 0.5])


def naive_ranks(score, triples, known, entities, relations):
    def rank(true, others, side):
        rivals = np.array([score(*other, side) for other in others if other not in known])
        return 1 + (rivals > score(*true, side)).sum() + (rivals == score(*true, side)).sum() / 2

    return [
        [
            rank((h, r, t), [(h, r, e) for e in range(entities)], "tail"),
            rank((h, r, t), [(e, r, t) for e in range(entities)], "head"),
            rank((h, r, t), [(h, q, t) for q in range(relations)], "relation"),
        ]
        for h, r, t in triples
    ]


def listed(data, items=slice(None)):
    (heads, tails), types = data.typed.index[:, items].tolist(), data.typed.types[items].tolist()
    return list(zip(heads, types, tails, strict=True))


@pytest.mark.parametrize("decoder", ["distmult", "complex"])
@pytest.mark.parametrize("inverses", [True, False])
def test_test_ranks_are_the_naive_ones(facts, decoder, inverses, monkeypatch):
    monkeypatch.setattr(ranking, "_FEWEST_ROWS", 5)
    monkeypatch.setitem(ranking._SCORES_AT_ONCE, True, 1)
    data, spec = gcnlab.load(edges=facts), SMALL.but(layers=0, decoder=decoder, hidden=4)
    problem, split = learner_for(data), data.split(0, 0)
    model = problem.build(spec.but(inverse_vectors=inverses), 0).eval().requires_grad_(False)
    for table in (model.entity, model.relation):
        table.mul_(10).round_()  # so that scores are exact, and often tie
    z, w = (
        a[:, :2] + 1j * a[:, 2:] if decoder == "complex" else a
        for a in (model.entity.numpy(), model.relation.numpy())
    )

    def score(h, r, t, side):
        tail = (z[h] * w[r] * z[t].conj()).sum()
        head = (z[t] * w[r + 3] * z[h].conj()).sum() if inverses else tail
        return {"tail": tail, "head": head, "relation": tail + head}[side].real

    expected = naive_ranks(score, listed(data, split.test), set(listed(data)), 48, 3)
    np.testing.assert_array_equal(problem.test_outputs(model, spec, split), expected)


def test_the_frequency_control_is_the_naive_one(facts):
    data = gcnlab.load(edges=facts)
    split = data.split(0, 0)
    train = np.array(listed(data, split.train))

    def score(h, r, t, side):
        own = train[train[:, 1] == r]
        heads, tails = (own[:, 0] == h).sum(), (own[:, 2] == t).sum()
        return {"tail": tails, "head": heads, "relation": heads * tails / len(own)}[side]

    valid, test = control_outputs(learner_for(data), "frequency", split, METRICS["mrr"])
    seen = listed(data, np.append(split.train, split.valid))
    np.testing.assert_array_equal(
        valid, naive_ranks(score, listed(data, split.valid), {*seen}, 48, 3)
    )
    np.testing.assert_array_equal(
        test, naive_ranks(score, listed(data, split.test), {*listed(data)}, 48, 3)
    )


@pytest.mark.parametrize("count", [7, 30])
@pytest.mark.parametrize("at_once", [1, 10_000])
def test_the_sampled_loss_is_its_definition(count, at_once, monkeypatch):
    monkeypatch.setattr(sampled_losses, "_SHARING", 4)
    monkeypatch.setitem(sampled_losses._SCORES_AT_ONCE, True, at_once)
    torch.manual_seed(0)
    queries, table, answers = leaf(11, 3), leaf(20, 3), torch.randint(20, (11,))
    negatives = Negatives(torch.arange(1.0, 21), count)
    drawn, scores = negatives.draw(11), queries @ table.T
    losses = []
    for number, (row, answer) in enumerate(zip(scores, answers, strict=True)):
        sample = drawn[number // math.ceil(11 / len(drawn))]
        others = sample[sample != answer]
        losses.append(
            (1 + ((row[others] - row[answer]).exp() / negatives.chances[others]).sum()).log()
        )
    naive = torch.stack(losses).mean()
    if count >= 20:
        torch.testing.assert_close(naive, torch.nn.functional.cross_entropy(scores, answers))
    ours = negatives.cross_entropy(queries, answers, table, drawn)
    assert_all_close(*(with_gradients(loss, [queries, table]) for loss in (ours, naive)))


def test_the_logistic_loss_counts_ten_wrong_answers_for_each_true_one():
    torch.manual_seed(0)
    queries, table, answers = leaf(11, 3), leaf(20, 3), torch.randint(20, (11,))
    drawn, scores = torch.randint(20, (2, 5)), queries @ table.T
    true, wrong = scores[range(11), answers], scores.gather(1, drawn[torch.arange(11) // 6])
    logits = torch.stack([true[:, None].expand_as(wrong), *[wrong] * 10])
    wanted = torch.stack([torch.ones_like(wrong), *[torch.zeros_like(wrong)] * 10])
    naive = torch.nn.functional.binary_cross_entropy_with_logits(logits, wanted)
    ours = sampled_losses.logistic_loss(queries, answers, table, drawn)
    assert_all_close(*(with_gradients(loss, [queries, table]) for loss in (ours, naive)))


@pytest.mark.parametrize(
    ("loss", "size"),
    [("softmax", lambda v: v.abs().pow(3).sum(1)), ("logistic", lambda v: v.square().mean(1))],
)
def test_the_penalty_weighs_each_triples_three_vectors(facts, loss, size):
    data = gcnlab.load(edges=facts)
    problem, split, losses = learner_for(data), data.split(0, 0), []
    for penalty in (0, 2):
        spec = SMALL.but(layers=0, dropout=0, batch_size=10_000, loss=loss, penalty=penalty)
        model = problem.build(spec, 0)
        torch.manual_seed(0)
        losses.append(next(problem.task(model, spec, split, METRICS["mrr"]).losses(model)))
    heads, types, tails = torch.tensor(listed(data, split.train)).T
    entity, relation = size(model.entity), size(model.relation)
    naive = entity[heads] + (relation[types] + relation[types + 3]) / 2 + entity[tails]
    torch.testing.assert_close(losses[1] - losses[0], 2 * naive.mean())


def test_negatives_are_drawn_at_their_stated_chances():
    torch.manual_seed(0)
    negatives = Negatives(torch.tensor([0.0, 1, 1, 2, 4, 100]), 3)
    assert negatives.chances.tolist() == pytest.approx([0, 0.25, 0.25, 0.5, 1, 1])
    drawn = negatives.draw(256 * 4000)
    assert (drawn.sort().values.diff() > 0).all()
    shares = drawn.flatten().bincount() / len(drawn)
    assert shares.tolist() == pytest.approx(negatives.chances.tolist(), abs=0.03)


def messages(graph):
    typed = graph.relations
    return set(zip(*(a.tolist() for a in (typed.source, typed.types, typed.target)), strict=True))


def with_inverses(triples):
    return {edge for h, r, t in triples for edge in ((h, r, t), (t, r + 3, h))}


def test_no_target_or_held_out_triple_nor_its_reverse_is_a_message(facts):
    data = gcnlab.load(edges=facts)
    problem, split = learner_for(data), data.split(0, 0)
    task = problem.task(problem.build(SMALL, 0), SMALL, split, METRICS["mrr"])
    held, train = listed(data, np.append(split.valid, split.test)), listed(data, split.train)

    def both_ways(triples):
        return with_inverses([*triples, *(triple[::-1] for triple in triples)])

    assert messages(task.facts.graph) == with_inverses(train)
    assert not messages(task.facts.graph) & both_ways(held)
    step = task.messages(np.arange(30, 90))
    assert messages(step) == with_inverses(train) - both_ways(train[30:90])
    assert {*map(tuple, step.edge_index.T.tolist())} == {(h, t) for h, _, t in messages(step)}


def test_the_model_holds_the_mean_of_its_steps_and_trains_on_from_the_last():
    model = torch.nn.Linear(1, 1, bias=False)
    averaging, seen = Averaging(model), []
    torch.nn.init.zeros_(model.weight)
    for _ in range(2):
        for _ in averaging.over(iter(range(3))):
            seen.append(model.weight.data.add_(1).item())
    assert seen == [1, 2, 3, 4, 5, 6]
    mean = np.average(seen, weights=[math.perm(step + 3, 4) for step in range(1, 7)])
    assert model.state_dict() == {"weight": pytest.approx(mean)}


def test_a_run_resumes_to_the_same_weights(facts, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    data, spec = gcnlab.load(edges=facts), SMALL.but(batch_size=80, negatives=9, stop="window")
    problem = learner_for(data)

    def trained(epochs, path):
        torch.manual_seed(0)
        model = problem.build(spec, 0)
        task = problem.task(model, spec, data.split(0, 0), METRICS["mrr"])
        train(model, task, spec.but(epochs=epochs), path)
        return model.state_dict()

    trained(2, tmp_path / "saved")
    assert (tmp_path / "saved").exists()
    torch.testing.assert_close(trained(4, tmp_path / "saved"), trained(4, None), rtol=0, atol=0)
