"""Every key of a `Spec`: its range, default and meaning, and when it acts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from gcnlab.spec.components import COMPONENTS


@dataclass(frozen=True)
class Needs:
    """A condition without which a key would change nothing."""

    what: str
    holds: Callable[[Any], object]


TRANSFORM = Needs("transform=true", lambda s: s.transform)
GRAPH = Needs("an aggregator other than none", lambda s: s.aggregate != "none")
HIDDEN = Needs("a hidden layer", lambda s: s.hidden_blocks or s.input_linear)
HIDDEN_BLOCK = Needs("a graph layer before the output layer", lambda s: s.hidden_blocks)
NORM = Needs("a norm", lambda s: s.norm != "none")
INITIAL = Needs("residual=initial", lambda s: s.residual == "initial")
SKIP = Needs(
    "a residual other than none or initial", lambda s: s.residual not in ("none", "initial")
)
WEIGHTLESS = Needs(
    "an aggregator without weights of its own, such as gcn or cosine",
    lambda s: not COMPONENTS["aggregate"][s.aggregate].owns_weights,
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
DECAY = Needs("weight_decay above 0", lambda s: s.weight_decay)
DECAY_ALL = Needs("decay_layers=all", lambda s: s.decay_layers == "all")

Probability = Annotated[float, Field(ge=0, lt=1)]
Decay = Annotated[float, Field(ge=0)]


def _key(default: Any, meaning: str, **limits: Any) -> Any:
    return Field(default, description=meaning, **limits)


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    layers: int = _key(2, "The number of graph layers.", ge=1, le=1000)
    hidden: Annotated[int, HIDDEN] = _key(64, "The width of hidden layers.", ge=1, le=65536)
    activation: Annotated[Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh"], HIDDEN] = (
        _key("relu", "Follows every layer but the last.")
    )
    bias: bool = _key(True, "Whether layers add a bias.")
    input_linear: bool = _key(False, "A dense layer before the graph layers.")
    output_linear: Annotated[bool, TRANSFORM, NO_JUMP] = _key(
        False, "A dense layer after the graph layers."
    )
    transform: Annotated[bool, GRAPH, WEIGHTLESS] = _key(
        True, "If false, dense layers predict and the graph layers only spread that (APPNP, SGC)."
    )
    row_normalize: bool = _key(False, "Scale each node's features to an absolute sum of 1.")

    dropout: Annotated[Probability, HIDDEN] = _key(0.5, "Dropout on hidden features.")
    input_dropout: Probability = _key(0.0, "Dropout on the input features.")
    edge_dropout: Annotated[Probability, GRAPH] = _key(
        0.0, "The share of node pairs whose edges are left out of each training step."
    )

    aggregate: str = _key("gcn", "How a node gathers from its neighbours; none gives an MLP.")
    propagation: (
        Literal["symmetric", "random_walk", "sum"] | Annotated[float, Field(ge=0, le=1)]
    ) = _key("symmetric", "How A + I is scaled; a number r gives D^-r (A + I) D^(r-1).")
    temperature: float = _key(1.0, "Divides the cosine scores.", gt=0)
    heads: Annotated[int, HIDDEN_BLOCK] = _key(
        1, "Attention heads, which share `hidden` between them. The output layer has one.", ge=1
    )
    attention_dropout: Probability = _key(0.0, "Dropout on the attention weights.")
    value_dropout: Probability = _key(0.0, "Dropout on the messages, after they are scored.")

    residual: Literal["none", "add", "linear", "scaled", "initial", "dense"] = _key(
        "none", "The skip connection of each graph layer."
    )
    residual_position: Annotated[
        Literal["before_activation", "after_activation"], SKIP, HIDDEN_BLOCK
    ] = _key("before_activation", "Where the skip joins.")
    alpha: Annotated[float, INITIAL] = _key(0.1, "The first representation's share.", gt=0, le=1)
    lambda_: Annotated[float, INITIAL, TRANSFORM, WEIGHTLESS, SQUARE] = _key(
        0.0, "Above 0, GCNII's identity mapping: layer l's weights count log(lambda / l + 1).", ge=0
    )
    jump: Annotated[Literal["none", "concat", "max", "sum"], TRANSFORM, SEVERAL] = _key(
        "none", "Joins every graph layer's output for a dense output layer (jumping knowledge)."
    )

    norm: Annotated[str, HIDDEN_BLOCK] = _key("none", "The norm of each hidden graph layer.")
    norm_position: Annotated[
        Literal["after_skip", "before_aggregation", "after_activation"] | None, NORM
    ] = _key(
        None,
        "Where it acts; if unset, before_aggregation for neighborhood and else after_skip.",
    )
    hops: int = _key(1, "The radius of the neighbourhood.", ge=1, le=1000)
    beta: float = _key(0.8, "The starting slope of the degree gate.")

    lr: float = _key(0.01, "Adam's learning rate.", gt=0)
    weight_decay: Decay = _key(5e-4, "L2 decay, added to the gradient.")
    decay_layers: Annotated[Literal["all", "first"], DECAY, HIDDEN] = _key(
        "all", "Which layers are decayed."
    )
    dense_weight_decay: Annotated[Decay | None, DENSE, DECAY_ALL] = _key(
        None, "Another decay for the dense input and output layers."
    )
    clip: float = _key(0.0, "The largest gradient norm; 0 for no limit.", ge=0)
    batch_size: int = _key(0, "Training items in each step; 0 for all of them.", ge=0)
    fanout: Annotated[int, GRAPH, BATCHES] = _key(
        10, "Neighbours sampled for each node in each layer of a batch; 0 for all.", ge=0
    )
    epochs: int = _key(1000, "The most epochs to train for.", ge=1)
    patience: int = _key(100, "Epochs without progress before stopping; 0 never stops.", ge=0)
    stop: Literal["metric", "loss", "window"] = _key(
        "metric",
        "Keep the best epoch by validation metric, or by validation loss; or stop once the loss "
        "with its L2 term exceeds its mean over the last `patience` epochs, and keep the last.",
    )

    @property
    def dense_output(self) -> bool:
        """Whether the output layer is dense, and not the last graph layer."""
        return self.output_linear or (self.jump != "none" and self.layers > 1) or not self.transform

    @property
    def hidden_blocks(self) -> int:
        """How many graph layers have a norm and an activation."""
        return self.layers - (not self.dense_output) if self.transform else 0
