"""A control of your own: gcnlab compare --plugin examples/my_method.py"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

import gcnlab


@gcnlab.register_method
@dataclass(frozen=True)
class RidgeOnFeatures(gcnlab.NodeMethod):
    penalty: float = 1.0

    name = "ridge"
    description = "is a linear model of the features"
    is_random = False

    def search_space(self, training):
        return {"penalty": (0.1, 10.0, 100.0)}

    def fit_nodes(self, data, split, seed):
        classes = len(data.recipe.target_names)
        one_hot = np.eye(classes)[data.labels.values[split.train]]
        fitted = Ridge(alpha=self.penalty).fit(data.features[split.train], one_hot)
        return {"weights": fitted.coef_, "bias": fitted.intercept_}

    def predict_nodes(self, model, data, nodes):
        return data.features[nodes] @ model["weights"].T + model["bias"]
