"""The examples in the ops' docstrings run, and print what they show."""

import doctest

import pytest

from gcnlab.ops import attention, products, statistics


@pytest.mark.parametrize("module", [attention, products, statistics])
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module, verbose=False)
    assert attempted and not failed
