"""A metric of your own: gcnlab compare --plugin examples/my_metric.py --metric cost"""

import gcnlab


@gcnlab.register_metric(lower_is_better=True, takes="classes")
def cost(y_true, y_pred):
    """A missed customer costs 50, and a needless offer 5."""
    missed = (y_true == 1) & (y_pred == 0)
    needless = (y_true == 0) & (y_pred == 1)
    return (50 * missed + 5 * needless).mean()
