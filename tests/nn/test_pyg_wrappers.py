"""Inside PyG's wrappers, a layer computes what PyG's own does, or refuses."""

import pytest
import torch
from helpers import assert_all_close, awkward_graphs, leaf, pyg, with_gradients

from gcnlab import InputError, nn

EDGES, OTHER_EDGES = awkward_graphs()["loops"], awkward_graphs()["repeated"]
BATCH = torch.arange(12) // 6
TYPES = [("user", "follows", "user"), ("user", "blocks", "user")]

CONVS = {
    "gcn": lambda layers, width=8: layers.GCNConv(width, width),
    "gcn, summing": lambda layers, width=8: layers.GCNConv(width, width, normalize=False),
    "sage": lambda layers, width=8: layers.SAGEConv(width, width),
    "sage, projecting": lambda layers, width=8: layers.SAGEConv(width, width, project=True),
    "gat": lambda layers, width=8: layers.GATConv(width, width, 2, concat=False, residual=True),
    "gatv2": lambda layers, width=8: layers.GATv2Conv(width, width),
}
NORMS = {
    "batch": lambda layers: layers.BatchNorm(8),
    "layer": lambda layers: layers.LayerNorm(8),
    "graph": lambda layers: layers.GraphNorm(8),
    "pair": lambda layers: layers.PairNorm(),
}
CONV_WRAPPERS = {
    "DirGNNConv": lambda conv: pyg.DirGNNConv(conv(), alpha=0.3),
    "DirGNNConv, no root": lambda conv: pyg.DirGNNConv(conv(), root_weight=False),
    "GPSConv": lambda conv: pyg.GPSConv(8, conv()),
    "DeepGCNLayer": lambda conv: pyg.DeepGCNLayer(conv(), torch.nn.LayerNorm(8), torch.nn.ELU()),
    "AntiSymmetricConv": lambda conv: pyg.AntiSymmetricConv(8, conv(), num_iters=2),
    "GroupAddRev": lambda conv: pyg.GroupAddRev(conv(4), num_groups=2, disable=True),
    "Sequential": lambda conv: pyg.Sequential(
        "x, edge_index", [(conv(), "x, edge_index -> x"), torch.nn.ReLU(inplace=True)]
    ),
}
NORM_WRAPPERS = {
    "DeepGCNLayer": lambda norm: pyg.DeepGCNLayer(pyg.GCNConv(8, 8), norm),
    "GPSConv": lambda norm: pyg.GPSConv(8, None, norm=norm),
    "GraphSAGE": lambda norm: pyg.GraphSAGE(8, 8, 2, norm=norm),
}


def assert_alike(build, call=lambda model, x: model(x, EDGES)):
    """`build` takes a namespace of layers."""
    torch.manual_seed(0)
    theirs, ours, x = build(pyg).double(), build(nn).double(), leaf(12, 8)
    ours.load_state_dict(theirs.state_dict())
    results = []
    for model in (ours, theirs):
        parameters = [parameter for _, parameter in sorted(model.named_parameters())]
        results.append(with_gradients(call(model, x), [x, *parameters]))
    assert_all_close(*results, tolerance=1e-7)


@pytest.mark.parametrize("wrapper", CONV_WRAPPERS)
@pytest.mark.parametrize("conv", CONVS)
def test_a_wrapped_convolution(wrapper, conv):
    assert_alike(lambda layers: CONV_WRAPPERS[wrapper](lambda *w: CONVS[conv](layers, *w)))


@pytest.mark.parametrize("wrapper", NORM_WRAPPERS)
@pytest.mark.parametrize("norm", NORMS)
def test_a_wrapped_norm(wrapper, norm):
    batch = {} if wrapper == "DeepGCNLayer" else {"batch": BATCH}
    assert_alike(
        lambda layers: NORM_WRAPPERS[wrapper](NORMS[norm](layers)),
        lambda model, x: model(x, EDGES, **batch),
    )


def test_layers_without_weights_lose_their_self_loops_in_dirgnn():
    x = leaf(12, 8)
    peers = [
        (nn.Propagate(), pyg.LGConv()),
        (nn.CosineAttention(), pyg.AGNNConv(requires_grad=False)),
    ]
    for pair in peers:
        assert_all_close(*([pyg.DirGNNConv(one, root_weight=False)(x, EDGES)] for one in pair))


@pytest.mark.parametrize("conv", CONVS)
def test_hetero_conv_within_one_node_type(conv):
    edges = dict(zip(TYPES, (EDGES, OTHER_EDGES), strict=True))
    assert_alike(
        lambda layers: pyg.HeteroConv({kind: CONVS[conv](layers) for kind in TYPES}),
        lambda model, x: model({"user": x}, edges)["user"],
    )


@pytest.mark.filterwarnings("ignore:There exist node types")
@pytest.mark.parametrize("conv", CONVS)
def test_hetero_conv_between_node_types_is_refused(conv):
    kind, x = ("user", "buys", "item"), torch.randn(12, 8)
    with pytest.raises(ValueError, match=r"add_self_loops|one \[nodes, channels\] tensor"):
        pyg.HeteroConv({kind: CONVS[conv](nn)})({"user": x, "item": x}, {kind: EDGES})


class OneLayer(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, edge_index):
        return self.layer(x, edge_index)


@pytest.mark.parametrize("layer", [nn.SAGEConv(8, 8), nn.GCNConv(8, 8), nn.NeighborhoodNorm(8)])
def test_to_hetero_is_refused(layer):
    with pytest.raises(InputError, match="use HeteroConv"):
        pyg.to_hetero(OneLayer(layer), (["user"], TYPES))


@pytest.mark.parametrize(
    ("conv", "attribute", "value"),
    [
        ("gcn", "normalize", False),
        ("gcn", "add_self_loops", False),
        ("gcn, summing", "normalize", True),
        ("sage", "root_weight", False),
        ("sage", "normalize", True),
        ("sage, projecting", "project", False),
        ("gat", "negative_slope", 0.7),
        ("gatv2", "add_self_loops", False),
    ],
)
def test_an_attribute_that_is_set_later_acts(conv, attribute, value):
    def build(layers):
        layer = CONVS[conv](layers)
        setattr(layer, attribute, value)
        return layer

    assert_alike(build)


def test_attributes_that_cannot_act_are_refused():
    layer = nn.SAGEConv(8, 8, root_weight=False)
    with pytest.raises(InputError, match="flip"):
        layer.flow = "target_to_source"
    layer.root_weight = True
    with pytest.raises(InputError, match="root_weight=False"):
        layer(torch.randn(12, 8), EDGES)
