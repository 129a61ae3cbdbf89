import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from gcnlab.data.columns.encoders import Encoders, fit_encoders
from gcnlab.data.tables.sources import read_table
from gcnlab.data.tables.write import write_table
from gcnlab.errors import InputError

N = 200


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    words = [f"word{n}" for n in range(80)]
    columns = {
        "age": rng.normal(40, 9, N).round(2),
        "views": rng.lognormal(3, 2.5, N).round(),
        "paid": rng.random(N) < 0.3,
        "city": rng.choice(["Köln", "NA", "New York"], N),
        "shop_id": rng.integers(0, 4, N),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, N), "D"),
        "bio": [" ".join(rng.choice(words, 6)) for _ in range(N)],
        "email": [f"p{n}@example.org" for n in range(N)],
        "accountId": rng.choice(10**9, N, replace=False),
        "Unnamed: 0": np.arange(N),
        "planet": "Earth",
        "blank": np.nan,
    }
    return pd.DataFrame(columns, index=range(2, N + 2))


def fit(frame, **options):
    return fit_encoders(frame, origin="n.csv", **{"rows": None, "roles": None} | options)


def features(frame, encoders=None):
    matrix, _ = (encoders or fit(frame)).transform(frame, origin="n.csv")
    assert matrix.dtype == np.float32
    return matrix.toarray() if issparse(matrix) else matrix


def test_roles(people):
    encoders = fit(people)
    assert encoders.roles == (
        dict.fromkeys(["age", "views", "paid"], "number")
        | dict.fromkeys(["city", "shop_id"], "category")
        | dict.fromkeys(["email", "accountId", "Unnamed: 0"], "identifier")
        | dict.fromkeys(["planet", "blank"], "constant")
        | {"joined": "date", "bio": "text"}
    )
    assert encoders.width == 3 + 3 + 4 + 1 + 80 == features(people).shape[1]
    assert encoders.describe().keys() == encoders.roles.keys()
    assert fit(people, roles=encoders.roles) == encoders


def test_each_kind_matches_scikit_learn(people):
    days = (people[["joined"]] - pd.Timestamp("2020-01-01")) / pd.Timedelta(days=1)
    expected = {
        "age": StandardScaler().fit_transform(people[["age"]]),
        "joined": StandardScaler().fit_transform(days),
        "city": OneHotEncoder().fit_transform(people[["city"]]).toarray(),
        "bio": TfidfVectorizer(min_df=2).fit_transform(people["bio"]).toarray(),
        "paid": people[["paid"]].to_numpy(float),
    }
    for name, matrix in expected.items():
        np.testing.assert_allclose(features(people[[name]]), matrix, atol=1e-6, err_msg=name)


def test_a_heavy_tail_keeps_its_order_and_does_not_flatten_the_rest(people):
    scaled = features(people[["views"]])[:, 0]
    assert (np.diff(scaled[np.argsort(people["views"].to_numpy())]) >= 0).all()
    assert np.subtract(*np.quantile(scaled, [0.75, 0.25])) > 0.7
    assert np.abs(scaled).max() < 5


def test_bags_of_words_stay_sparse():
    bag = np.random.default_rng(0).poisson(0.05, (N, 60))
    bag[:, 7] = 0
    names = [f"w{n:02}" for n in range(60)]
    for counts in (bag, np.minimum(bag, 1)):
        frame = pd.DataFrame(counts.astype(str), columns=names)
        matrix, notes = fit(frame).transform(frame, origin="n")
        assert (type(matrix), notes) == (csr_array, [])
        np.testing.assert_array_equal(matrix.toarray() != 0, bag != 0)
    np.testing.assert_array_equal(matrix.toarray(), counts)


def test_order_of_rows_and_columns_changes_no_bit(people):
    shuffled = people.sample(frac=1, random_state=1).iloc[:, ::-1]
    assert fit(shuffled) == fit(people)
    np.testing.assert_array_equal(features(shuffled)[np.argsort(shuffled.index)], features(people))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_a_saved_table_gives_the_frames_features(people, tmp_path, suffix):
    write_table(people, tmp_path / f"n{suffix}")
    back = read_table(tmp_path / f"n{suffix}", what="nodes")
    np.testing.assert_array_equal(features(back), features(people))


def test_an_added_node_is_featureless_and_changes_nothing(people):
    grown = people.reindex([*people.index, -1])
    assert fit(grown) == fit(people)
    assert not features(grown)[-1].any()
    assert fit(grown).transform(grown, origin="n")[1] == []


def test_reloading_from_json_is_exact(people):
    encoders = fit(people)
    reloaded = Encoders.from_dict(json.loads(json.dumps(encoders.to_dict(), allow_nan=False)))
    assert reloaded == encoders
    np.testing.assert_array_equal(features(people, reloaded), features(people, encoders))
    with pytest.raises(InputError, match="damaged"):
        Encoders.from_dict({"columns": [{"name": "x", "role": "image"}], "sparse": False})


def test_only_the_given_rows_are_learned_from(people):
    changed = people.copy()
    changed.loc[changed.index[100:], ["age", "city", "bio"]] = [999.0, "Oslo", "new words"]
    assert fit(changed, rows=np.arange(100)) == fit(people.iloc[:100])


def test_new_data_reports_what_was_filled_in_or_unseen(people):
    encoders = fit(people[["age", "city", "email"]])
    new = pd.DataFrame({"AGE ": ["n/a", None], "city": ["Oslo", "New\u00a0York"]}, index=[2, 3])
    matrix, notes = encoders.transform(new, origin="new.csv")
    assert matrix.tolist() == [[0, 0, 0, 0], [0, 0, 0, 1]]
    assert [(note.kind, note.count, note.examples) for note in notes] == [
        ("imputed", 2, ("column 'AGE ', row 2",)),
        ("unseen_categories", 1, ("column 'city', row 2 ('Oslo')",)),
    ]
    with pytest.raises(InputError, match=r"new\.csv lacks the column 'city'"):
        encoders.transform(new[["AGE "]], origin="new.csv")


@pytest.mark.parametrize(("name", "word"), [("age", "forty"), ("joined", "soon"), ("age", "inf")])
def test_one_stray_word_does_not_retype_a_column(people, name, word):
    frame = people[[name]].astype(str)
    frame.loc[7, name] = word
    with pytest.raises(InputError, match=f"n.csv, row 7, column '{name}': '{word}'"):
        fit(frame)
    assert fit(frame, roles={name.upper(): "ignore"}).width == 0


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        (["1", "2", "3+"], "category"),
        (["01234", "10115"], "category"),
        (["1.2.10", "1.3.11"], "category"),
        (["07", "12"], "number"),
        (["1,5", "n/a", "2"], "number"),
        (["2024-01", "2024-02"], "date"),
        (["n/a", "5"], "constant"),
    ],
)
def test_roles_of_awkward_columns(cells, role):
    assert fit(pd.DataFrame({"x": cells * 10})).roles == {"x": role}


def test_overrides(people):
    encoders = fit(people, roles={"shop_id": "number", "city": "text"})
    assert (encoders.roles["shop_id"], encoders.roles["city"]) == ("number", "text")
    with pytest.raises(InputError, match="did you mean 'category'"):
        fit(people, roles={"age": "categorical"})
    with pytest.raises(InputError, match="did you mean 'age'"):
        fit(people, roles={"agee": "number"})


@pytest.mark.parametrize("name", ["phone_minutes", "id_checks", "zip_files", "n_ids", "minutes_id"])
def test_a_word_in_its_name_does_not_drop_a_count(name):
    minutes = np.random.default_rng(0).integers(0, 600, N)
    expected = StandardScaler().fit_transform(minutes[:, None])
    np.testing.assert_allclose(features(pd.DataFrame({name: minutes})), expected, atol=1e-6)


def test_a_word_in_its_name_does_not_retype_dates_or_text(people):
    renamed = people[["joined", "bio"]].set_axis(["phone_since", "id_remark"], axis=1)
    assert fit(renamed).roles == {"phone_since": "date", "id_remark": "text"}


def test_a_column_that_has_emptied_since_training_is_reported(people):
    known = people[["age", "city", "bio"]]
    encoders = fit(known)
    new = known.assign(city=None, bio=known["bio"].where(np.arange(N) < 10))
    notes = encoders.transform(new, origin="new.csv")[1]
    assert [note.kind for note in notes] == ["emptied_column"] * 2
    assert "'bio' was filled for 100% of the nodes in training" in notes[0].message
    assert "now filled for 5%" in notes[0].message
    assert "now empty" in notes[1].message
    unrecorded = Encoders.from_dict(encoders.to_dict() | {"filled": {}})
    (note,) = unrecorded.transform(new, origin="new.csv")[1]
    assert "'city' was filled in training and is now empty" in note.message


def test_cora_keeps_its_published_width(real_data):
    words = read_table(real_data("cora_linqs/cora.content"), what="nodes").iloc[:, 1:-1]
    matrix, _ = fit(words).transform(words, origin="cora")
    assert (matrix.shape, matrix.nnz, set(matrix.data)) == ((2708, 1433), 49216, {1})


def test_numbers_declared_categorical_are_a_category():
    assert fit(pd.DataFrame({"x": pd.Categorical([1, 5, 1])})).roles == {"x": "category"}


def test_an_empty_text_is_an_empty_cell():
    cells = {"bonus": ["1.5", ""] * 30, "shop_id": ["10.1", "", "10.2", "11"] * 15}
    frame = pd.DataFrame(cells, dtype=object)
    blank, absent = (fit_encoders(f, origin="nodes") for f in (frame, frame.mask(frame == "")))
    assert blank == absent
    assert blank.roles == {"bonus": "category", "shop_id": "number"}
