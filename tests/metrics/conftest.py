import pytest

from gcnlab.metrics.registry import USER_FUNCTIONS


@pytest.fixture(autouse=True)
def private_functions():
    """What a test registers is gone for the next."""
    yield
    USER_FUNCTIONS.clear()
