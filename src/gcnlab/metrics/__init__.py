"""Scores of a model's outputs against labels, and the choice of one that suits the labels.

| kind               | outputs                      | labels            |
|--------------------|------------------------------|-------------------|
| binary, multiclass | logits [n, classes]          | class numbers [n] |
| multilabel         | logits [n, K]                | 0 or 1 [n, K]     |
| numeric            | [n, 1], in the label's units | [n]               |
| triples            | ranks [n, 3]: see `triple`   | relations [n]     |
| link, events       | [n, 2 or 3]: see `link`      | zeros [n]         |
"""

from gcnlab.metrics.choosing import choose_metric
from gcnlab.metrics.links import RANKING, LinkAuc, MeanOf
from gcnlab.metrics.metric import Array, Metric, Scale
from gcnlab.metrics.registry import METRICS, as_metric_name, metric_named, register_metric

__all__ = [
    "METRICS",
    "RANKING",
    "Array",
    "LinkAuc",
    "MeanOf",
    "Metric",
    "Scale",
    "as_metric_name",
    "choose_metric",
    "metric_named",
    "register_metric",
]
