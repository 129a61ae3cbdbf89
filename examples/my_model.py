"""A whole PyG model against the baseline: python examples/my_model.py"""

from torch_geometric.nn import GraphSAGE

import gcnlab


def sage(in_channels, out_channels):
    return GraphSAGE(in_channels, 32, num_layers=2, out_channels=out_channels, dropout=0.5)


base = gcnlab.Spec(hidden=32, patience=20)
study = gcnlab.compare("generated:nodes=1000", base, {"pyg-sage": sage}, runs=3)
print(study)
