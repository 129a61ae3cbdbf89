"""The model that gives each node a score for each class or label."""

from gcnlab.data import Recipe
from gcnlab.data.recipe import TypedRecipe
from gcnlab.models import Factory, Model, Network, UserModel
from gcnlab.spec import Spec
from gcnlab.training.objective import output_width


def build_node_model(
    recipe: Recipe, in_channels: int, spec: Spec, seed: int, factory: Factory | None
) -> Network:
    out_channels = output_width(str(recipe.target_kind), recipe.target_names)
    if factory is not None:
        return UserModel(factory, in_channels, out_channels)
    if spec.aggregate == "rgcn" and isinstance(recipe, TypedRecipe):
        relations = len(recipe.relation_names) * (1 + recipe.directed)  # with their inverses
        return Model(spec, in_channels, out_channels, seed, relations)
    model = Model(spec, in_channels, out_channels, seed)
    if recipe.features.sparse:
        model.expect_sparse_features()
    return model
