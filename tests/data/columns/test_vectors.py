import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler

import gcnlab
from gcnlab.errors import InputError
from gcnlab.problems.loading import load

N = 40
X = np.random.default_rng(0).normal(size=(N, 3)).round(3)
EDGES = pd.DataFrame({"source": np.arange(N), "target": (np.arange(N) + 1) % N})
SPELLINGS = {
    "python": lambda row: str(row.tolist()),
    "numpy": str,
    "repr": repr,
    "scalars": lambda row: str(list(row)),
    "tuple": lambda row: str(tuple(row.tolist())),
    "postgres": lambda row: "{" + ",".join(map(str, row)) + "}",
    "commas": lambda row: ",".join(map(str, row)),
    "semicolons": lambda row: ";".join(map(str, row)),
    "decimal commas": lambda row: ";".join(map(str, row)).replace(".", ","),
    "spaces": lambda row: " ".join(map(str, row)),
}


def table(cells):
    return pd.DataFrame({"id": np.arange(N), "feat": list(cells)})


def assert_reads_x(nodes):
    data = load(nodes=nodes, edges=EDGES)
    assert data.columns[1].role == "vector"
    np.testing.assert_allclose(data.features, StandardScaler().fit_transform(X), atol=1e-6)


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_vector_in_a_text_cell(tmp_path, spell):
    table(map(spell, X)).to_csv(tmp_path / "n.csv", index=False)
    assert_reads_x(tmp_path / "n.csv")


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_a_vector_in_a_pandas_cell(kind):
    assert_reads_x(table(map(kind, X)))


@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float32, 3)])
def test_a_list_type_of_polars_or_parquet(tmp_path, dtype):
    nodes = pl.DataFrame({"id": range(N), "feat": pl.Series(X.tolist(), dtype=dtype)})
    nodes.write_parquet(tmp_path / "n.parquet")
    assert_reads_x(nodes)
    assert_reads_x(tmp_path / "n.parquet")


def test_missing_vectors_and_numbers_are_imputed(tmp_path):
    cells, holed = [None, [], [1.0, None, 2.0], *X[3:].tolist()], X.copy()
    holed[:3] = [[np.nan] * 3, [np.nan] * 3, [1, np.nan, 2]]
    pl.DataFrame({"id": range(N), "feat": cells}).write_parquet(tmp_path / "n.parquet")
    table(cells).to_csv(tmp_path / "n.csv", index=False)
    for nodes in (table(cells), tmp_path / "n.parquet", tmp_path / "n.csv"):
        data = load(nodes=nodes, edges=EDGES)
        expected = np.nan_to_num(StandardScaler().fit_transform(holed))
        np.testing.assert_allclose(data.features, expected, atol=1e-6)
        assert [note.count for note in data.notes if note.kind == "imputed"] == [3]


@pytest.mark.parametrize(
    ("cell", "cause"), [("[1.5, 2]", "should have 3 numbers"), ("[1.5 ... 2]", "is not a vector")]
)
def test_a_stray_cell_is_refused_with_its_row(cell, cause):
    nodes = table([*map(str, X[:-1].tolist()), cell])
    with pytest.raises(InputError, match=f"row {N}, column 'feat'.*{cause}"):
        load(nodes=nodes, edges=EDGES)
    for role in ("text", "ignore"):
        load(nodes=nodes, edges=EDGES, roles={"feat": role})


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["1,5", "2,25"], "number"),
        (["1,234,567", "12,000"], "number"),
        (["+44 20 7946 0000", "+1 555 010 0000"], "category"),
        (["3,17,20", "4,9", "1,2,3,4", "8,9,11,12,30"], "category"),
        ([["red", "big"], ["blue"]], "category"),
        (["0,1,0", "1,0,0"], "vector"),
        (["255,128,100", "12,0,255"], "vector"),
    ],
)
def test_what_only_resembles_a_vector_is_none(cells, role):
    assert load(nodes=table(cells * (N // len(cells))), edges=EDGES).columns[1].role == role


def test_an_exported_model_reads_any_spelling(tmp_path):
    nodes = table(X).assign(y=np.arange(N) % 2)
    given = {"nodes": nodes, "edges": EDGES, "label": "y", "progress": False}
    study = gcnlab.compare(None, {"epochs": 3}, [], runs=1, controls=False, jobs=1, **given)
    study.best().save(tmp_path / "m.gcnlab")
    model = gcnlab.load_model(tmp_path / "m.gcnlab")
    spelled = model.predict(nodes=table(map(SPELLINGS["semicolons"], X)), edges=EDGES)
    pd.testing.assert_frame_equal(spelled, study.best().predict(nodes=nodes, edges=EDGES))
    with pytest.raises(InputError, match="should have 3 numbers"):
        model.predict(nodes=table(X[:, :2]), edges=EDGES)
