"""The type, range, default and meaning of each built-in `Spec` key.

A key acts if its `Needs` hold and, if it is a component's option, that component is chosen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field


@dataclass(frozen=True)
class Needs:
    """A condition without which a key would change nothing."""

    what: str
    holds: Callable[[Any], object]


TRANSFORM = Needs("transform=true", lambda s: s.transform)
LAYERS = Needs("layers=1 or more", lambda s: s.layers)
GRAPH = Needs("an aggregator other than none", lambda s: s.layers and s.aggregate != "none")
EDGES = Needs(
    "a layer that reads the edges",
    lambda s: GRAPH.holds(s) or s.norm.startswith("neighborhood") or s.component("norm").build,
)
HIDDEN = Needs("a hidden layer", lambda s: s.hidden_blocks or s.input_linear)
WIDTH = Needs("a hidden layer or a decoder", lambda s: HIDDEN.holds(s) or s.decoder != "none")
HIDDEN_BLOCK = Needs("a graph layer before the output layer", lambda s: s.hidden_blocks)
NORMED_BLOCK = Needs("a graph layer before the output layer or decoder", lambda s: s.normed_blocks)
NORM = Needs("a norm", lambda s: s.norm != "none")
SKIP = Needs(
    "a residual other than none or initial", lambda s: s.residual not in ("none", "initial")
)
WEIGHTLESS = Needs(
    "an aggregator without weights of its own, such as gcn or cosine",
    lambda s: not s.component("aggregate").owns_weights,
)
SQUARE = Needs(
    "a graph layer between two hidden ones (add input_linear=true or more layers)",
    lambda s: s.hidden_blocks + s.input_linear > 1,
)
SEVERAL = Needs("layers=2 or more", lambda s: s.layers > 1)
NO_JUMP = Needs("jump=none, as a jump always ends in a dense layer", lambda s: s.jump == "none")
DENSE = Needs(
    "a dense layer beside graph layers",
    lambda s: s.transform and (s.input_linear or s.dense_output),
)
BATCHES = Needs("batch_size above 0", lambda s: s.batch_size)
NO_TRIPLES = Needs("a task other than triples", lambda s: not s.scores_triples)
RGCN = Needs("aggregate=rgcn", lambda s: s.aggregate == "rgcn")
POOLED = Needs("pooled=true if aggregate=rgcn", lambda s: s.pooled or s.aggregate != "rgcn")
NO_BASES = Needs("bases=0", lambda s: not s.bases)
DECAY = Needs("weight_decay above 0", lambda s: s.weight_decay)
DECAY_ALL = Needs("decay_layers=all", lambda s: s.decay_layers == "all")

Probability = Annotated[float, Field(ge=0, lt=1)]
Decay = Annotated[float, Field(ge=0)]


def _key(default: Any, meaning: str, **limits: Any) -> Any:
    return Field(default, description=meaning, **limits)


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    layers: int = _key(2, "The number of graph layers; 0 leaves a decoder alone.", ge=0, le=1000)
    hidden: Annotated[int, WIDTH] = _key(64, "The width of hidden layers.", ge=1, le=65536)
    activation: Annotated[Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh"], HIDDEN] = (
        _key("relu", "Follows every layer but the last.")
    )
    bias: Annotated[bool, LAYERS] = _key(True, "Whether layers add a bias.")
    input_linear: Annotated[bool, LAYERS] = _key(False, "A dense layer before the graph layers.")
    output_linear: Annotated[bool, LAYERS, TRANSFORM, NO_JUMP] = _key(
        False, "A dense layer after the graph layers."
    )
    transform: Annotated[bool, GRAPH, WEIGHTLESS] = _key(
        True, "If false, dense layers predict and the graph layers only spread that (APPNP, SGC)."
    )
    row_normalize: Annotated[bool, LAYERS, NO_TRIPLES] = _key(
        False, "Scale each node's features to an absolute sum of 1."
    )

    dropout: Annotated[Probability, WIDTH] = _key(0.5, "Dropout on hidden features.")
    input_dropout: Annotated[Probability, LAYERS] = _key(0.0, "Dropout on the input features.")
    edge_dropout: Annotated[Probability, GRAPH] = _key(
        0.0, "The share of node pairs whose edges are left out of each training step."
    )

    aggregate: Annotated[str, LAYERS] = _key(
        "gcn", "How a node gathers from its neighbours; none gives an MLP."
    )
    propagation: Annotated[
        Literal["symmetric", "random_walk", "sum"] | Annotated[float, Field(ge=0, le=1)], LAYERS
    ] = _key("symmetric", "How A + I is scaled; a number r gives D^-r (A + I) D^(r-1).")
    temperature: float = _key(1.0, "Divides the cosine scores.", gt=0)
    heads: Annotated[int, HIDDEN_BLOCK] = _key(
        1, "Attention heads, which share `hidden` between them. The output layer has one.", ge=1
    )
    attention_dropout: Probability = _key(0.0, "Dropout on the attention weights.")
    value_dropout: Probability = _key(0.0, "Dropout on the messages, after they are scored.")
    bases: int = _key(0, "Shared matrices that each relation mixes; 0 for its own.", ge=0, le=1000)
    block_size: Annotated[int, NO_BASES] = _key(
        0, "Above 0, hidden-to-hidden matrices have diagonal blocks of this size.", ge=0
    )
    relation_means: bool = _key(
        True, "Average each relation's messages apart, and not all of a node's together."
    )

    residual: Annotated[str, LAYERS] = _key("none", "The skip connection of each graph layer.")
    residual_position: Annotated[
        Literal["before_activation", "after_activation"], SKIP, HIDDEN_BLOCK
    ] = _key("before_activation", "Where the skip joins.")
    alpha: float = _key(0.1, "The first representation's share.", gt=0, le=1)
    lambda_: Annotated[float, TRANSFORM, WEIGHTLESS, SQUARE] = _key(
        0.0, "Above 0, GCNII's identity mapping: layer l's weights count log(lambda / l + 1).", ge=0
    )
    jump: Annotated[Literal["none", "concat", "max", "sum"], TRANSFORM, SEVERAL] = _key(
        "none", "Joins every graph layer's output for a dense output layer (jumping knowledge)."
    )

    norm: Annotated[str, NORMED_BLOCK] = _key("none", "The norm of each hidden graph layer.")
    norm_position: Annotated[
        Literal["after_skip", "before_aggregation", "after_activation"] | None, NORM
    ] = _key(
        None,
        "Where it acts; if unset, before_aggregation for neighborhood, frozen and window, and "
        "else after_skip.",
    )
    hops: Annotated[int, POOLED] = _key(1, "The radius of the neighbourhood.", ge=1, le=1000)
    beta: float = _key(0.8, "The starting slope of the degree gate.")
    window: int = _key(100, "How many of its last neighbours a node remembers.", ge=1, le=10**9)
    pooled: Annotated[bool, RGCN] = _key(
        False, "Take statistics over all neighbours together, and not by relation."
    )

    decoder: str = _key(
        "none", "What scores a triple or a link from its ends' vectors. The task sets it."
    )
    heuristics: bool = _key(
        True, "Also give the decoder a pair's common neighbours and, with times, its history."
    )
    inverse_vectors: bool = _key(
        True, "Ask for a relation's heads with a vector of their own, and not with its tails'."
    )
    loss: Literal["softmax", "logistic"] = _key(
        "softmax", "Whether a true answer competes with the wrong ones, or each is scored alone."
    )
    negatives: int = _key(512, "Entities sampled as wrong answers to each training query.", ge=1)
    penalty: float = _key(
        0.0,
        "The weight of a triple's vectors' cubed entries (N3); with loss=logistic, of their mean "
        "squares.",
        ge=0,
    )

    lr: float = _key(0.01, "Adam's learning rate.", gt=0)
    weight_decay: Decay = _key(5e-4, "L2 decay, added to the gradient.")
    decay_layers: Annotated[Literal["all", "first"], DECAY, HIDDEN] = _key(
        "all", "Which layers are decayed."
    )
    dense_weight_decay: Annotated[Decay | None, DENSE, DECAY_ALL] = _key(
        None, "Another decay for the dense input and output layers."
    )
    clip: float = _key(0.0, "The largest gradient norm; 0 for no limit.", ge=0)
    batch_size: int = _key(
        0,
        "Training items in each step; 0 for all, or for an eighth of the triples up to 8,192.",
        ge=0,
    )
    fanout: Annotated[int, EDGES, BATCHES, NO_TRIPLES] = _key(
        10, "Neighbours sampled for each node in each layer of a batch; 0 for all.", ge=0
    )
    epochs: int = _key(1000, "The most epochs to train for.", ge=1)
    patience: int = _key(100, "Epochs without progress before stopping; 0 never stops.", ge=0)
    stop: Literal["metric", "loss", "both", "window"] = _key(
        "metric",
        "Keep the best epoch by validation metric, by validation loss, or by both at once (then "
        "either counts as progress); or stop once the loss with its L2 term exceeds its mean over "
        "the last `patience` epochs, and keep the last.",
    )

    @property
    def dense_output(self) -> bool:
        """Whether the output layer is dense, and not the last graph layer."""
        return self.output_linear or (self.jump != "none" and self.layers > 1) or not self.transform

    @property
    def hidden_blocks(self) -> int:
        """How many graph layers have a norm and an activation."""
        return max(self.layers - (not self.dense_output), 0) if self.transform else 0

    @property
    def normed_blocks(self) -> int:
        """How many graph layers have a norm. Before a decoder, the last layer has one too."""
        return self.layers if self.transform and self.decoder != "none" else self.hidden_blocks

    @property
    def blocks(self) -> int:
        """How many diagonal blocks a relation's matrix has."""
        return self.hidden // self.block_size if self.block_size else 1

    @property
    def scores_triples(self) -> bool:
        return self.decoder in ("distmult", "complex")
