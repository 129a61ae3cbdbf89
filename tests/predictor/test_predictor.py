import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLES, TINY, quick_study, user_tables
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.special import softmax
from sklearn.metrics import r2_score

import gcnlab
from gcnlab import InputError
from gcnlab.data.tables.sources import read_table
from gcnlab.spec.components import COMPONENTS, STATEFUL_NORMS
from gcnlab.training.calibration import fit_temperature

NODES, EDGES = user_tables()
FEATURES = ["age", "city", "spend"]
BY_AGE = {"age": "keep"}  # the income and the tags follow from it


def study_of(label="plan", base=None, variants=(), nodes=NODES, **options):
    tables = {"nodes": nodes, "edges": EDGES, "label": label, "features": FEATURES}
    return quick_study(variants, None, {"epochs": 40} | (base or {}), **tables | options)


def probabilities(frame):
    return frame.set_index("user").filter(like="probability_")


@pytest.fixture(scope="module")
def predictor():
    return study_of().best()


@pytest.mark.parametrize("norm", [n for n in COMPONENTS["norm"] if n not in STATEFUL_NORMS])
def test_order_new_nodes_and_only_change_no_prediction(tmp_path, norm):
    study = study_of(base={"norm": norm}, runs=1, weight="calls")
    study.best().save(tmp_path / "model.gcnlab")
    model = gcnlab.load_model(tmp_path / "model.gcnlab")
    whole = model.predict(nodes=NODES, edges=EDGES)

    stored = read_table(study.path / "runs" / study["baseline"].runs[0] / "test.csv", what="test")
    assert (
        whole.set_index("user")["prediction"][stored["id"]].tolist()
        == stored["prediction"].tolist()
    )

    def shuffled(frame):
        return frame.sample(frac=1, random_state=1, ignore_index=True).iloc[:, ::-1]

    unlabelled = NODES[["user", *FEATURES]]
    pd.testing.assert_frame_equal(
        model.predict(nodes=shuffled(unlabelled), edges=shuffled(EDGES)), whole, check_exact=True
    )

    stranger = pd.DataFrame([["u0000", 500, "Atlantis", 1e4]], columns=unlabelled.columns)
    grown = model.predict(nodes=pd.concat([unlabelled, stranger]), edges=EDGES)
    np.testing.assert_allclose(probabilities(grown).drop("u0000"), probabilities(whole), atol=1e-5)
    assert all(word in " ".join(grown.attrs["notes"]) for word in ("Atlantis", "without edges"))

    few = model.predict(nodes=NODES, edges=EDGES, only=["u77", "u3"], embeddings=True)
    embedded = model.predict(nodes=NODES, edges=EDGES, embeddings=True).set_index("user")
    pd.testing.assert_frame_equal(few.set_index("user"), embedded.loc[["u77", "u3"]], atol=1e-5)
    assert few.filter(like="embedding_").shape == (2, 8)


def test_a_new_process_gives_the_saved_scores(tmp_path):
    predictor = quick_study(base={"norm": "graph", "aggregate": "cosine"}).best()
    predictor.save(tmp_path / "m.gcnlab")
    code = "import gcnlab, sys; _, m, d, o = sys.argv; gcnlab.load_model(m).predict(d).to_pickle(o)"
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "m.gcnlab", TINY, tmp_path / "out"], check=True
    )
    pd.testing.assert_frame_equal(
        pd.read_pickle(tmp_path / "out"), predictor.predict(TINY), check_exact=True
    )


def test_the_best_is_chosen_on_validation():
    study = study_of(variants=["lr=1e-5", "aggregate=sage"], runs=3)
    log = pd.read_csv(study.path / "runs.csv")
    variant = log.groupby("variant")["valid_score"].mean().idxmax()
    own = log[log["variant"] == variant].set_index("run")
    origin = study.best().origin
    assert (origin["variant"], origin["run"]) == (variant, own["valid_score"].idxmax())
    assert study.best("lr=1e-5").spec.lr == 1e-5


def test_the_output_has_the_users_names(predictor):
    frame = predictor.predict(nodes=NODES, edges=EDGES)
    classes = ["=pro", "NA", "basic"]
    assert sorted(frame.columns) == sorted(
        ["user", "prediction", *(f"probability_{c}" for c in classes)]
    )
    assert ("probability_" + frame["prediction"]).tolist() == probabilities(frame).idxmax(
        axis=1
    ).tolist()
    np.testing.assert_allclose(probabilities(frame).sum(axis=1), 1, atol=1e-6)


def test_a_numeric_label_is_predicted_in_its_own_units():
    study = study_of("income", {"aggregate": "sage", "epochs": 150, "dropout": 0}, roles=BY_AGE)
    frame = study.best().predict(nodes=NODES, edges=EDGES).merge(NODES, on="user")
    assert study.results.metric == "r2"
    assert r2_score(frame["income"], frame["prediction"]) > 0.9


def test_several_labels():
    study = study_of(
        "tags", {"aggregate": "sage", "epochs": 150, "dropout": 0}, controls=True, roles=BY_AGE
    )
    frame = study.best().predict(nodes=NODES, edges=EDGES).merge(NODES, on="user")
    assert study["baseline"].mean > study["majority"].mean
    same = [
        {*a.split(";")} == {*b.split(";")}
        for a, b in zip(frame["prediction"], frame["tags"], strict=True)
    ]
    assert np.mean(same) > 0.8


def test_calibration_finds_the_true_temperature():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(20_000, 4))
    labels = (softmax(logits, 1).cumsum(1) < random.random((20_000, 1))).sum(1)
    assert fit_temperature("multiclass", 3 * logits, labels) == pytest.approx(3, rel=0.03)
    truth = random.random(logits.shape) < 1 / (1 + np.exp(-logits))
    assert fit_temperature("multilabel", logits / 2, truth) == pytest.approx(0.5, rel=0.03)
    certain = fit_temperature("binary", np.array([[0, 1.0]] * 8), np.ones(8, int))
    assert softmax(np.array([0, 1]) / certain)[1] == pytest.approx(0.95, abs=0.01)


def test_bad_input_is_named(predictor):
    with pytest.raises(InputError, match="city"):
        predictor.predict(nodes=NODES.drop(columns="city"), edges=EDGES)
    with pytest.raises(InputError, match="'nobody' is not in this graph"):
        predictor.predict(nodes=NODES, edges=EDGES, only=["u1", "nobody"])


def test_a_truncated_damaged_or_newer_file_is_refused(tmp_path, predictor):
    path = tmp_path / "m.gcnlab"
    predictor.save(path)
    whole, weights = path.read_bytes(), load_file(path)
    with safe_open(path, "numpy") as file:
        header = file.metadata()
    assert json.loads(header["model"])["spec"]["hidden"] == 8
    for content, message in [
        (whole[:-9], "truncated"),
        (whole[:50], "truncated"),
        (b"", "truncated"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            gcnlab.load_model(path)
    save_file(weights, path, header | {"gcnlab_format": "3"})
    with pytest.raises(InputError, match="newer gcnlab"):
        gcnlab.load_model(path)


def test_saving_never_overwrites_another_kind_of_file(tmp_path, predictor):
    (tmp_path / "users.csv").write_text("precious")
    with pytest.raises(InputError, match="will not be overwritten"):
        predictor.save(tmp_path / "users.csv")
    assert (tmp_path / "users.csv").read_text() == "precious"


def test_a_model_with_a_plugin_asks_for_it(tmp_path):
    plugins = [EXAMPLES / "my_layer.py"]
    predictor = quick_study(base={"aggregate": "dot"}, plugins=plugins).best()
    predictor.save(tmp_path / "m.gcnlab")
    del COMPONENTS["aggregate"]["dot"]
    with pytest.raises(InputError, match=r"uses aggregate=dot.*--plugin"):
        gcnlab.load_model(tmp_path / "m.gcnlab")
    assert (
        gcnlab.load_model(tmp_path / "m.gcnlab", plugins)
        .predict(TINY)
        .equals(predictor.predict(TINY))
    )

    edited = tmp_path / "edited.py"
    edited.write_text(plugins[0].read_text().replace("self_loops=1", "self_loops=0"))
    with pytest.raises(InputError, match="no longer computes"):
        gcnlab.load_model(tmp_path / "m.gcnlab", [edited])
