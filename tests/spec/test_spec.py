import pickle
import subprocess
import sys

import pytest
from pydantic import ValidationError

from gcnlab import InputError, Spec, preset
from gcnlab.problems.registry import PROBLEMS
from gcnlab.spec import PRESETS
from gcnlab.spec.plan import Plan, read_plan
from gcnlab.spec.text import parse_changes, parse_sweep
from gcnlab.study.planning.variants import standard_variants


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"residul": "add"}, "unknown key 'residul'; did you mean 'residual'?"),
        ({"residual": "ad"}, "did you mean 'add'?"),
        ({"norm": "neighbourhood"}, "did you mean 'neighborhood'?"),
        ({"propagation": "symetric"}, "did you mean 'symmetric'?"),
        ({"propagation": "1.5"}, "propagation=1.5: it should be less than or equal to 1"),
        ({"layers": "two"}, "layers=two: it should be a valid integer"),
        ({"lr": "nan"}, "finite"),
        ({"heads": 4}, "heads=4 would change nothing: it needs aggregate=gat or aggregate=gatv2"),
        ({"aggregate": "gat", "heads": 5}, "must divide hidden=64"),
        ({"aggregate": "cosine", "temperature": 0}, "greater than 0"),
        ({"layers": 1, "norm": "batch"}, "needs a graph layer before the output layer"),
        ({"alpha": 0.2}, "needs residual=initial"),
        ({"negatives": 8}, "needs decoder=distmult or decoder=complex"),
        ({"heuristics": False}, "needs decoder=pair, as in link prediction"),
    ],
)
def test_a_mistake_gets_one_line(settings, message):
    for make in (Spec, Spec().but):
        with pytest.raises(InputError) as caught:
            make(**settings)
        assert message in str(caught.value)
        assert "\n" not in str(caught.value)


def test_a_spec_is_a_frozen_value():
    spec = Spec(layers="3", bias="false", residual="initial", **{"lambda": "0.5"})
    same = Spec().but(layers=3, bias=False, residual="initial", lambda_=0.5)
    assert spec == same == pickle.loads(pickle.dumps(spec)) == Spec(**spec.model_dump())
    assert spec == eval(repr(spec))
    assert len({spec, same, Spec()}) == 2
    with pytest.raises(ValidationError):
        spec.layers = 4


def test_replacing_a_component_drops_its_options():
    gat = Spec(aggregate="gat", heads=8, attention_dropout=0.5)
    assert gat.but(aggregate="gcn") == Spec()
    assert gat.but(aggregate="gcn").but(aggregate="gat").heads == 1
    assert gat.but(aggregate="gatv2").heads == 8
    assert Spec(residual="initial", alpha=0.3).but(residual="add") == Spec(residual="add")
    assert Spec(decoder="complex", negatives=8).but(decoder="pair") == Spec(decoder="pair")
    assert gat.but(layers=0, decoder="distmult") == Spec(layers=0, decoder="distmult")
    assert Spec(norm="neighborhood", hops=2, norm_position="after_activation").but(
        layers=1
    ) == Spec(layers=1)


@pytest.mark.parametrize("name", PRESETS)
def test_any_preset_can_be_reached_from_any_other(name):
    for data in PRESETS[name].get("data", [None]):
        spec = preset(name, data)
        for other in map(preset, PRESETS):
            assert other.but(**spec.changes_from(other)) == spec


def test_a_preset_follows_the_data_set():
    assert preset("chen2020", "pubmed") == preset("chen2020/pubmed", "cora")
    assert [preset("chen2020", data).layers for data in ("pubmed", "mine.npz")] == [16, 64]
    with pytest.raises(InputError, match="did you mean 'kipf2017'"):
        preset("kipf")


def test_typed_changes():
    assert parse_changes("a=1, b = x") == {"a": "1", "b": "x"}
    assert parse_sweep("layers=2, 4") == ("layers", ["2", "4"])
    for text, message in [("a", "KEY=VALUE"), ("a=1,2", "--sweep"), ("a=1,a=2", "twice")]:
        with pytest.raises(InputError, match=message):
            parse_changes(text)


def test_a_plan_survives_toml(tmp_path):
    variants = {'a "b"': {"layers": 3}, "c": {"dense_weight_decay": "none"}}
    plan = Plan(runs=3, data={"data": "cora"}, variants=variants, sweep={"lr": [0.1, 0.01]})
    (tmp_path / "study.toml").write_text(plan.to_toml())
    assert read_plan(tmp_path / "study.toml") == plan


def test_paths_in_a_plan_start_from_its_folder(tmp_path):
    (tmp_path / "edges.csv").touch()
    (tmp_path / "mine.toml").write_text('[data]\nedges = "edges.csv"\nlabel = "y"')
    assert read_plan(tmp_path / "mine.toml").data == {
        "edges": str(tmp_path / "edges.csv"),
        "label": "y",
    }


def test_planning_and_reading_a_study_need_no_torch():
    code = "import gcnlab.api.comparing, gcnlab.cli, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_standard_variant_that_would_be_refused_is_left_out():
    tried = standard_variants(PROBLEMS["growing-nodes"], Spec(batch_size=64), {})
    assert list(tried) == ["residual=add", "norm=batch", "norm=neighborhood", "layers=4"]


def test_a_key_acts_once_the_idle_key_that_blocked_it_is_dropped():
    assert Spec(jump="concat").but(layers=1, output_linear=True).output_linear
