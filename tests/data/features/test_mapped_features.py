import mmap

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, quick_study, scores

import gcnlab
from gcnlab.data import limits, matrices


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


@pytest.fixture
def options(tmp_path):
    """Features with gaps, a large column, and rows in another order than the nodes'."""
    data = gcnlab.load(TINY)
    order = np.random.default_rng(0).permutation(300)
    features = data.features[order].astype(np.float64)
    features[:, 2] *= 1000
    features[::17, 1:3] = np.nan
    np.save(tmp_path / "x.npy", features)
    names = np.array([f"n{number}" for number in range(300)])
    nodes = pd.DataFrame({"id": names[order], "y": data.target.values[order]})
    edges = pd.DataFrame(names[data.edge_index.T], columns=["from", "to"])
    features = [tmp_path / "x.npy", "structural"]
    return {"nodes": nodes, "edges": edges, "label": "y", "features": features}


def test_mapped_features_give_the_same_data_and_scores(options, monkeypatch):
    base = {"batch_size": 64, "row_normalize": True, "epochs": 3}
    held = gcnlab.load(**options)
    monkeypatch.setattr(matrices, "MAPPED_ABOVE", 0)
    monkeypatch.setattr(matrices, "_CELLS_PER_BLOCK", 100)
    mapped, stored = gcnlab.load(**options), options["features"][0].read_bytes()
    assert is_mapped(mapped.features) and not is_mapped(held.features)
    assert np.isnan(np.load(options["features"][0])).any() and mapped.notes == held.notes
    options["features"][0].write_bytes(bytes(len(stored)))
    np.testing.assert_allclose(mapped.features, held.features, rtol=1e-6, atol=1e-7)
    assert scores(quick_study([], mapped, base)) == scores(quick_study([], held, base))


def test_a_feature_file_past_the_limit_is_refused(options, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARRAY_BYTES", 1000)
    with pytest.raises(gcnlab.InputError, match=r"x\.npy: .* above the limit"):
        gcnlab.load(**options)


def test_no_room_for_mapped_features_is_one_error(options, monkeypatch, tmp_path):
    monkeypatch.setattr(matrices, "MAPPED_ABOVE", 0)
    monkeypatch.setenv("GCNLAB_CACHE", str(tmp_path / "x.npy" / "cache"))
    with pytest.raises(gcnlab.InputError, match=r"cannot keep .* of features"):
        gcnlab.load(**options)
