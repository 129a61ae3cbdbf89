import numpy as np
import pandas as pd
import pytest

import gcnlab
from gcnlab.problems.loading import load_with


@pytest.mark.parametrize("in_folder", [False, True])
def test_facts_without_a_header_are_read_as_they_were_in_training(tmp_path, in_folder):
    ends = np.random.default_rng(0).integers(30, size=(2, 200)).astype(str)
    facts = pd.DataFrame({"tail": ends[0], "relation": ["a", "b"] * 100, "head": ends[1]})
    file, other = tmp_path / "train.csv", tmp_path / "other.csv"
    facts.to_csv(file, header=False, index=False)
    given = {"data": tmp_path} if in_folder else {"edges": file}
    data = gcnlab.load(**given, source=3, relation=2, target=1)
    assert np.array_equal(load_with(data.recipe, **given).typed.index, data.typed.index)
    for columns, header in [("head relation tail", True), ("head tail relation", False)]:
        facts[columns.split()].to_csv(other, header=header, index=False)
        assert np.array_equal(load_with(data.recipe, edges=other).typed.index, data.typed.index)
