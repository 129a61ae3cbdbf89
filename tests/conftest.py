import os
import runpy
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

runpy.run_path(Path(__file__).parents[1] / "benchmarks/pyg_compat.py")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Gives the path of a file or folder under GCNLAB_DATA, or skips the test."""
    root = os.environ.get("GCNLAB_DATA")
    root = root and Path(root).resolve()

    def find(relative):
        if not root or not (root / relative).exists():
            pytest.skip(f"needs {relative} under GCNLAB_DATA")
        return root / relative

    return find


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """Keeps downloads and stored runs out of the user's own cache."""
    monkeypatch.setenv("GCNLAB_CACHE", str(tmp_path / "gcnlab-cache"))


@pytest.fixture(params=["kernels", "reference"])
def backend(request):
    """Runs a test on the kernels, and again on the torch reference."""
    from gcnlab.ops import use_reference

    with use_reference() if request.param == "reference" else nullcontext():
        yield request.param


@pytest.fixture(autouse=True)
def private_components():
    """What a test registers is gone for the next."""
    from gcnlab.spec.components import COMPONENTS

    before = {key: dict(family) for key, family in COMPONENTS.items()}
    yield
    COMPONENTS.update(before)


@pytest.fixture(autouse=True)
def private_methods():
    """The same for methods, once the built-in ones have registered."""
    import gcnlab.problems.registry  # noqa: F401
    from gcnlab.methods.method import METHODS

    before = dict(METHODS)
    yield
    METHODS.clear()
    METHODS.update(before)
