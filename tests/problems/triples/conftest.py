import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def facts():
    """Forty people in eight teams: who is in which, who are colleagues, and who leads whom."""
    rows = [(f"p{n}", "member of", f"team {n % 8}") for n in range(40)]
    rows += [
        (f"p{a}", "works with", f"p{b}") for a in range(40) for b in range(a % 8, 40, 8) if a != b
    ]
    rows += [(f"p{n % 8}", "leads", f"p{n}") for n in range(8, 40)]
    frame = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    return frame.iloc[np.random.default_rng(0).permutation(len(frame))].reset_index(drop=True)
