"""The public layers, classes and functions have examples, and the examples run."""

import doctest
import inspect
import re

import pytest
import torch

import gcnlab
from gcnlab import nn

NAMES = ["Graph", "Spec", "Model", "Factory", "preset", "register_aggregator", "register_norm"]
LAYERS = {name: getattr(nn, name) for name in nn.__all__}
PUBLIC = LAYERS | {name: getattr(gcnlab, name) for name in NAMES}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    torch.manual_seed(0)
    scope = {"torch": torch, "gcnlab": gcnlab, **LAYERS}
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, scope, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "Spec"])  # see options.md
def test_every_argument_is_described(name):
    """A docstring may leave an argument to another that it names."""
    text = PUBLIC[name].__doc__
    text += "".join(layer.__doc__ for other, layer in PUBLIC.items() if f"`{other}`" in text)
    assert {*inspect.signature(PUBLIC[name]).parameters} <= {*re.findall(r"\w+", text)}
