"""Node classification and regression, on a plain graph or on one with typed edges."""

import gcnlab.problems.nodes.baselines  # noqa: F401 - registers the controls
from gcnlab.data.edges.typed import TypedEdges
from gcnlab.data.recipe import TypedRecipe
from gcnlab.problems.nodes.data import TypedNodeDataset
from gcnlab.problems.nodes.load import load_nodes, load_nodes_with, load_typed_nodes_with
from gcnlab.problems.nodes.search_space import SPACE, TYPED_SPACE
from gcnlab.problems.problem import ExtraMemory, Problem
from gcnlab.problems.source import Source
from gcnlab.spec import Spec
from gcnlab.spec.search_space import Space

NORMS = ("norm=batch", "norm=neighborhood")
RELATIONAL_NORMS = (*NORMS, "norm=neighborhood,pooled=true")


class NodeLabels(Problem):
    """What the kinds of problem that label nodes share."""

    samples_neighbors = True
    learner_path = "gcnlab.problems.nodes.task:NodeLearner"
    scorer_path = "gcnlab.problems.nodes.predict:NodeScorer"
    model_path = "gcnlab.problems.nodes.model:build_node_model"

    def search_space(self, base: Spec) -> Space:
        return TYPED_SPACE if base.aggregate == "rgcn" else SPACE

    def why_unusable(self, spec: Spec) -> str | None:
        if spec.aggregate == "rgcn" and spec.batch_size:
            return "batch_size cannot act with aggregate=rgcn, which classifies on the whole graph"
        if spec.norm == "batch" and spec.batch_size == 1:
            return "norm=batch needs a batch_size of 2 or more"
        if spec.edge_dropout and spec.batch_size:
            return "edge_dropout cannot act with batch_size; a lower fanout leaves out edges too"
        return None


class Nodes(NodeLabels):
    name = "nodes"
    title = "node classification"
    modifications = ("residual=add", "aggregate=cosine", "propagation=random_walk", *NORMS)
    scores_in_one_pass = can_switch_to_batches = True

    load = staticmethod(load_nodes)
    load_with = staticmethod(load_nodes_with)

    def claims(self, source: Source) -> bool:
        return True


class TypedNodes(NodeLabels):
    name = "typed-nodes"
    title = "node classification with typed edges"
    recipe_type = TypedRecipe
    preset = "rgcn-nodes"
    modifications = ("aggregate=gcn", "aggregate=sage", "residual=add", *RELATIONAL_NORMS)
    serves = (("aggregate", "rgcn"),)
    scores_in_one_pass = True

    load = staticmethod(load_nodes)
    load_with = staticmethod(load_typed_nodes_with)

    def claims(self, source: Source) -> bool:
        return source.options.relation is not None

    def extra_memory(self, data: TypedNodeDataset, spec: Spec) -> ExtraMemory:
        return rgcn_memory(data.typed, spec)


def rgcn_memory(edges: TypedEdges, spec: Spec) -> ExtraMemory:
    """An R-GCN has a row of activations for each edge, and weights for each relation."""
    if spec.aggregate != "rgcn":
        return ExtraMemory()
    matrices = spec.bases or edges.num_types / spec.blocks
    return ExtraMemory(len(edges.types) * spec.layers, int(matrices * spec.layers * spec.hidden**2))
