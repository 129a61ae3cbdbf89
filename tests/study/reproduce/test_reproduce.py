import numpy as np
import pytest
from helpers import TINY
from scipy import stats

import gcnlab
from gcnlab import InputError
from gcnlab.data.sources import named
from gcnlab.data.splits.published import draw_split
from gcnlab.spec.claims import Claim, paper
from gcnlab.spec.plan import Plan
from gcnlab.spec.presets import PAPERS, PRESETS
from gcnlab.spec.text import parse_changes
from gcnlab.study.planning.rows import plan_rows
from gcnlab.study.reproduce.claims import Figure, relative_change, spread_change, verdict

DEAD = {"row": "lr=1e-9", "against": ["baseline"]}
CLAIMS = {
    "level": {"reported": 90, "tolerance": 20},
    "wrong level": {"reported": 10},
    "loss": DEAD | {"test": "fall", "reported": -5},
    "gain": DEAD | {"test": "rise", "reported": 5},
    "best": {"against": ["lr=1e-9", "lr=0.011"], "test": "rise"},
    "f1": {"measure": "macro_f1", "reported": 90, "tolerance": 20},
    "cosine": {"measure": "cosine/1", "test": "above", "reported": 1},
    "latency": DEAD | {"measure": "latency", "relative": True, "reported": 1e6},
    "diverges": {"row": "lr=1e30", "reported": 50},
    "absent": {"study": "large", "reported": 70},
}


@pytest.fixture
def made_up(monkeypatch):
    variants = ["lr=1e-9", "lr=0.011", "lr=1e30"]
    source = {
        "about": "Made up",
        "spec": {"hidden": 8, "epochs": 40},
        "studies": {
            "small": {
                "data": TINY,
                "runs": 5,
                "minutes": 1,
                "variants": variants,
                "profiled": True,
            },
            "large": {"data": "ogbn-arxiv", "runs": 1, "minutes": 1, "downloaded": False},
        },
        "claims": [{"what": what, "study": "small"} | rest for what, rest in CLAIMS.items()],
    }
    for table in (PAPERS, PRESETS):
        monkeypatch.setitem(table, "made-up", source)
    monkeypatch.delenv("GCNLAB_DATA", raising=False)


def test_each_claim_is_held_to_its_study(made_up, tmp_path):
    found = gcnlab.reproduce("Made-Up", out=tmp_path / "out", jobs=1, progress=False)
    claims, study = {one.claim: one for one in found.claims}, found.studies["small"]
    by_status = {
        status: [what for what, one in claims.items() if one.status == status]
        for status in ("reproduced", "not run")
    }
    assert by_status == {"reproduced": ["level", "loss", "f1"], "not run": ["diverges", "absent"]}
    assert claims["level"].measured == pytest.approx(100 * study["baseline"].mean)
    assert claims["loss"].measured == pytest.approx(100 * study["lr=1e-9"].difference)
    assert claims["gain"].reason == "it goes the other way"
    assert claims["best"].reason.startswith("against lr=0.011")
    assert "diverged" in claims["diverges"].reason
    assert "not on this machine" in claims["absent"].reason
    assert all(what in str(found) for what in [*CLAIMS, "loss jitter"])
    assert gcnlab.open_study(tmp_path / "out" / "small").to_dict() == study.to_dict()


def test_a_reading_that_failed_is_not_run(made_up, monkeypatch):
    monkeypatch.setattr("gcnlab.study.diagnosis.stored_runs.measure_node_model", None)
    claims = gcnlab.reproduce("made-up", "small", runs=1, jobs=1, progress=False).claims
    for one in claims[6:8]:
        assert (one.status, "could not be examined" in one.reason) == ("not run", True)


def test_one_run_cannot_show_a_gain(made_up):
    claims = gcnlab.reproduce("made-up", "small", runs=1, jobs=1, progress=False).claims
    assert (claims[2].status, claims[2].reason) == ("not run", "too few runs for an interval")


def test_data_that_cannot_be_had_is_not_run(monkeypatch):
    def offline(name, *folders):
        raise InputError(f"{name} could not be downloaded")

    monkeypatch.delenv("GCNLAB_DATA", raising=False)
    monkeypatch.setattr(named, "_download", offline)
    claims = gcnlab.reproduce("kipf2017", "Cora").claims
    assert [one.reason for one in claims[:2]] == ["cora could not be downloaded", "not asked for"]
    assert {one.status for one in claims} == {"not run"}


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["kipf"], {}, "did you mean 'kipf2017'"),
        (["kipf2017", "coraa"], {}, "did you mean 'cora'"),
        (["kipf2017"], {"runs": 0}, "runs=0"),
        (["kipf2017"], {"out": __file__}, "is a file"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(InputError, match=message):
        gcnlab.reproduce(*arguments, **options)


@pytest.mark.parametrize("name", PAPERS)
def test_every_claim_names_rows_that_its_study_has(name):
    source = paper(name)
    for claim in source.claims:
        setup = source.studies[claim.study]
        chosen = name if setup.preset is None else setup.preset
        base = gcnlab.preset(chosen, setup.data) if chosen else gcnlab.Spec()
        plan = Plan(
            baseline=base.but(**setup.base).settings(),
            variants={text: dict(parse_changes(text)) for text in setup.variants},
            sweep=setup.sweep,
            controls=(),
        )
        assert {claim.row, *claim.against} <= {entry.name for entry in plan_rows(plan, {}, len)}
        assert named.known_name(setup.data)


@pytest.mark.parametrize(
    ("interval", "holds"),
    [((0.1, 1.3), True), ((2, 3), True), ((-0.1, 3), False), ((0.1, 1.2), False)],
)
def test_a_gain_must_exclude_zero_and_reach_the_claim(interval, holds):
    rise = Claim(what="", study="", test="rise", reported=1.3)
    fall = Claim(what="", study="", test="fall", reported=-1.3)
    mirrored = -interval[1], -interval[0]
    assert verdict(rise, Figure(1, interval=interval))[0] is holds
    assert verdict(fall, Figure(-1, interval=mirrored))[0] is holds


def test_a_level_may_match_the_paper_or_its_rerun():
    claim = Claim(what="", study="", reported=72.5, rerun=71.0)
    held = [verdict(claim, Figure(value))[0] for value in (69.9, 70.1, 73.4, 73.6)]
    assert held == [False, True, True, False]


def test_relative_intervals_against_scipy():
    own, other = np.random.default_rng(0).normal(10, 1, (2, 8))
    paired = stats.ttest_rel(own, other).confidence_interval()
    assert relative_change(own, other).interval == pytest.approx(
        100 * np.array(paired) / other.mean()
    )
    ratios = own.var() / other.var() / stats.f(7, 7).ppf([0.975, 0.025])
    assert spread_change(own, other).interval == pytest.approx(100 * (np.sqrt(ratios) - 1))


@pytest.mark.parametrize("name", ["Cora", "CiteSeer", "PubMed"])
def test_the_recipe_draws_the_published_split(name, real_data):
    published = np.load(real_data(f"planetoid/{name}/split_luo2024.npz"))
    drawn = draw_split(gcnlab.load(name).target, paper("luo2024").studies[name.lower()].split)
    assert all(set(part) == set(published[key]) for key, part in vars(drawn).items())


def test_kipf2017_on_cora(real_data):
    real_data("planetoid/Cora")
    first = gcnlab.reproduce("kipf2017", "cora", runs=10, jobs=1, progress=False).claims[0]
    assert first.status == "reproduced"
    assert first.measured == pytest.approx(81.5, abs=1)
