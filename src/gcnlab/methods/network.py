"""Methods that train a neural network: one built from a `Spec`, or a user's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.methods.method import Method, Resources, RunContext, SearchSpace
from gcnlab.spec import Spec
from gcnlab.spec.components import COMPONENTS
from gcnlab.spec.own_models import own_model_settings
from gcnlab.store.run import Arrays, RunInfo

if TYPE_CHECKING:
    import pandas as pd

    from gcnlab.models import Network
    from gcnlab.problems.problem import Problem


@dataclass(frozen=True)
class NetworkMethod(Method):
    """Trains the network that a `Spec` describes. Its model is a torch module."""

    spec: Spec
    factory: str | None = None  # the name of the user's own model, in a `FactoryMethod`

    name = "network"
    uses_gpu = True

    @property
    def runs_user_code(self) -> bool:
        return self.factory is not None or any(self.spec.component(key).build for key in COMPONENTS)

    @property
    def hops(self) -> int:
        """How many hops of neighbours a mini-batch has to sample."""
        spec = self.spec
        return spec.layers + spec.normed_blocks * spec.norm.startswith("neighborhood")

    def fit(self, context: RunContext) -> tuple[Network, Array]:
        import torch

        from gcnlab.models.user_modules import adapters_in

        model = context.build()
        if context.learner.data.edge_weight is not None:
            context.info.ignores_weights = any(one.ignores_weights for one in adapters_in(model))
        task = context.learner.task(model, self.spec, context.split, context.metric)
        context.info.label_centre, context.info.label_scale = task.label_units
        context.train(model, task)
        with torch.no_grad():
            task.freeze(model)
            return model, task.outputs(task.validation(model)[1])

    def test(self, model: Network, context: RunContext) -> Array:
        import torch

        from gcnlab.models import Model
        from gcnlab.models.probe import probe_scores

        with torch.no_grad():
            outputs: Array = context.learner.test_outputs(model, self.spec, context.split)
            if isinstance(model, Model) and self.runs_user_code:
                context.info.probe = probe_scores(model.cpu())
        return outputs

    def predict(self, model: Network, scorer: Any, data: Any, wanted: Any) -> pd.DataFrame:
        import torch

        with torch.no_grad():
            return scorer.score(model.eval(), data, wanted)

    def save(self, model: Network) -> Arrays:
        import torch

        state = model.state_dict().items()
        return {k: v.numpy(force=True) for k, v in state if isinstance(v, torch.Tensor)}

    def load(self, arrays: Arrays, build: Callable[[], Network]) -> Network:
        import torch

        model = build()
        try:
            model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        except RuntimeError as error:
            detail = " ".join(str(error).split())[:200]
            raise InputError(
                f"the weights do not fit the model's code as it is now: {detail}"
            ) from None
        return model.eval()

    def settings(self) -> dict[str, Any]:
        return self.spec.resolved().settings()

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        for key, known in COMPONENTS.items():
            if (name := settings.get(key, "none")) not in known:
                raise unregistered(f"{key}={name}")
        return cls(Spec(**settings))

    @classmethod
    def for_baseline(cls, baseline: Spec) -> Self:
        return cls(baseline)

    def but(self, **changes: Any) -> Self:
        return replace(self, spec=self.spec.where_acting(**changes))

    def changes_from(self, other: Self) -> dict[str, Any]:
        return self.spec.changes_from(other.spec)

    def search_space(self, training: SearchSpace) -> SearchSpace:
        return training

    def identity(self, unversioned: str) -> dict[str, Any]:
        identity: dict[str, Any] = {"spec": self.settings()}
        for key in COMPONENTS:
            if (component := self.spec.component(key)).build is not None:
                identity[f"{key}_code"] = component.code or unversioned
        return identity if self.is_built_in() else identity | super().identity(unversioned)

    def resources(self, problem: Problem, data: Dataset) -> Resources:
        from gcnlab.training.loop import REPLAY_BELOW

        spec, extra = self.spec, problem.extra_memory(data, self.spec)
        nodes, edges = data.num_nodes, data.edge_index.shape[1]
        features = 4 * nodes * data.num_features if self.factory else data.features.data.nbytes
        width = spec.hidden if spec.hidden_blocks or spec.input_linear else 0
        weights = width * (data.num_features + width * max(spec.hidden_blocks - 1, 0))
        weights += extra.weights
        activations = (nodes * (spec.hidden_blocks + 1) + extra.rows) * spec.hidden

        step = (100 if activations <= REPLAY_BELOW else 40) * activations + 4 * features
        step += edges * (64 + spec.layers * (16 + 12 * spec.heads))
        if 0 < spec.batch_size < nodes and problem.samples_neighbors:
            branches = 1 + (spec.fanout or edges / nodes)
            sampled_share = min(spec.batch_size * branches ** min(self.hops, 30) / nodes, 1)
            evaluation = 20 * nodes * spec.hidden + 40 * edges + features * spec.row_normalize
            step = int(sampled_share * step) + evaluation
        least = 0 if self.factory else 16 * weights
        return Resources(40 * weights + extra.bytes + step, least, activations)

    def flags(self, problem: Problem, runs: Sequence[RunInfo]) -> list[str]:
        flags = ["does not take the edge weights"] if runs[0].ignores_weights else []
        if self.spec.batch_size and problem.samples_neighbors and self.runs_user_code:
            flags.append("trained with the degrees of sampled subgraphs")
        if capped := sum(run.hit_the_cap(self.spec.epochs) for run in runs):
            flags.append(f"hit the epoch cap in {capped} of {len(runs)} runs")
        return flags


@dataclass(frozen=True)
class FactoryMethod(NetworkMethod):
    """Trains a module from a user's `Factory`. Only the training settings of the spec apply."""

    version: str | None = None

    is_exportable = False

    def settings(self) -> dict[str, Any]:
        return own_model_settings(self.spec)

    def search_space(self, training: SearchSpace) -> SearchSpace:
        return {key: values for key, values in training.items() if key in ("lr", "weight_decay")}

    def identity(self, unversioned: str) -> dict[str, Any]:
        factory = [self.factory, self.version or unversioned]
        return super().identity(unversioned) | {"factory": factory}


def unregistered(part: str) -> InputError:
    return InputError(
        f"this model uses {part}; register that first, or name its file with --plugin"
    )
