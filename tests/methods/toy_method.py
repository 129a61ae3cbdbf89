"""A whole method in one file: a vote among the training nodes with the nearest features."""

from dataclasses import dataclass

import numpy as np

import gcnlab


@gcnlab.register_method
@dataclass(frozen=True)
class Nearest(gcnlab.NodeMethod):
    voters: int = 1

    name = "nearest"
    description = "takes a vote among similar nodes"
    is_random = False

    def search_space(self, training):
        return {"voters": (15, 25)}

    def fit_nodes(self, data, split, seed):
        return {"x": data.features[split.train], "y": data.labels.values[split.train]}

    def predict_nodes(self, model, data, nodes):
        distances = np.square(data.features[nodes, None] - model["x"]).sum(2)
        votes = model["y"][distances.argsort(1)[:, : self.voters]]
        classes = np.arange(len(data.recipe.target_names))
        return np.log1p((votes[:, :, None] == classes).sum(1))
