import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def people():
    """A node frame and an edge frame in which `plan` follows neither `age` nor `city`."""
    rng = np.random.default_rng(0)
    ids = np.array([f"u{number:03}" for number in range(120)])
    nodes = pd.DataFrame(
        {
            "user": ids,
            "age": rng.integers(18, 80, 120),
            "city": rng.choice(["Oslo", "Lima", "Pune"], 120),
            "plan": rng.choice(["free", "pro", "team"], 120),
        }
    )
    edges = pd.DataFrame({"source": rng.choice(ids, 400), "target": rng.choice(ids, 400)})
    return nodes, edges
