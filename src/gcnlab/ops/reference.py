"""Each op in plain torch: the oracle for the kernels, and the path for other devices."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.graph import CSR
from gcnlab.jit.tiles import HASH_ROUNDS
from gcnlab.ops.noise import DeviceSeed, Noise
from gcnlab.ops.scores import LARGEST_EXPONENT, SHORTEST_ROW, Additive, Cosine, Dot, Score

# For a row this many standard deviations from 0, the kernels' fast gradient of `standardize` would
# lose 8 bits. There they subtract the row's own features first, as this module always does.
FAR = 256.0

Settings = tuple[float, float, bool]  # of `standardize`: eps, var_floor, match_rms


def _sum_rows(csr: CSR, per_entry: Tensor) -> Tensor:
    rows, _ = csr.coordinates(per_entry.device)
    return per_entry.new_zeros(csr.shape[0], *per_entry.shape[1:]).index_add(0, rows, per_entry)


def _root(square: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0."""
    return square.masked_fill(square == 0, 1).sqrt() * (square != 0)


def propagate(csr: CSR, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    messages = x[csr.coordinates(x.device)[1]]
    out = _sum_rows(csr, messages if weight is None else weight[:, None] * messages)
    return out if bias is None else out + bias


def edge_dot(csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    rows, columns = csr.coordinates(at_rows.device)
    return (at_rows[rows] * at_columns[columns]).sum(-1)


def dropout(x: Tensor, noise: Noise, relu: bool = False) -> Tensor:
    drawn, threshold, scale = noise
    x = x.relu() if relu else x
    if not threshold:
        return x
    seed = drawn.value() if isinstance(drawn, DeviceSeed) else int(drawn[0])
    bits = (torch.arange(x.numel(), device=x.device).view(x.shape) + seed % 2**32) % 2**32
    for shift, multiplier in HASH_ROUNDS:
        bits = ((bits ^ (bits >> shift)) * multiplier % 2**32) ^ (seed >> 32)
    return x * ((bits ^ (bits >> 16)) >= threshold) * scale


def batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool, noise: Noise
) -> tuple[Tensor, Tensor, Tensor]:
    variance, mean = torch.var_mean(x.detach(), 0, correction=0)
    # torch's own norm loses digits on features far from 0.
    out = functional.batch_norm(x - mean, None, None, weight, bias, training=True, eps=eps)
    return dropout(out, noise, relu), mean, variance


def _unit(x: Tensor) -> Tensor:
    length = _root(x.square().sum(-1, keepdim=True))
    return x / length.masked_fill(length < SHORTEST_ROW, math.inf)


def _scores(csr: CSR, score: Score) -> Tensor:
    rows, columns = csr.coordinates(score.key.device)
    query, key = score.query[rows], score.key[columns]
    if isinstance(score, Dot):
        return score.scale * (query * key).sum(-1)
    if isinstance(score, Cosine):
        return score.scale * (_unit(query) * _unit(key)).sum(-1)
    if isinstance(score, Additive):
        both = (query * score.query_vector).sum(-1) + (key * score.key_vector).sum(-1)
        return functional.leaky_relu(both, score.slope)
    return (score.vector * functional.leaky_relu(query + key, score.slope)).sum(-1)


def attend(
    csr: CSR, value: Tensor, score: Score, bias: Tensor | None, noise: Noise
) -> tuple[Tensor, Tensor]:
    rows, columns = csr.coordinates(value.device)
    scores = _scores(csr, score)
    weight = scores.new_ones(len(rows), 1) if csr.values is None else csr.values[:, None]
    counted = scores.detach().masked_fill(weight == 0, -math.inf)
    highest = scores.new_full((csr.shape[0], scores.shape[1]), -math.inf)
    highest = highest.scatter_reduce(0, rows[:, None].expand_as(scores), counted, "amax")
    raised = weight * (scores - highest[rows]).clamp(max=LARGEST_EXPONENT).exp()
    sums = _sum_rows(csr, raised)
    attention = dropout(raised / sums.masked_fill(sums == 0, math.inf)[rows], noise)
    out = _sum_rows(csr, attention[:, :, None] * value[columns])
    return (out if bias is None else out + bias), attention


def moments(members: CSR, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's shift, which is its mean minus its own features, and its variance."""
    rows, columns = members.coordinates(x.device)
    deviations = x[columns] - x[rows]
    count = 1 + _sum_rows(members, x.new_ones(len(rows), 1))
    shift = _sum_rows(members, deviations) / count
    return shift, (_sum_rows(members, deviations.square()) / count - shift.square()).clamp(min=0)


def standardize(
    members: CSR, x: Tensor, gate: Tensor | None, gain: Tensor | None, settings: Settings
) -> Tensor:
    eps, floor, match_rms = settings
    shift, variance = moments(members, x)
    own = x[: members.shape[0]]
    z = -shift / (_root(variance.clamp(min=floor)) + eps)
    if match_rms:
        z = z * _root(own.square().mean(-1, keepdim=True))
    mix = (1 if gate is None else gate[:, None]) * (1 if gain is None else gain)
    return mix * z + (1 - mix) * own
