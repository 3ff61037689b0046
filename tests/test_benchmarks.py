"""The benchmarks' own logic. Nothing here is timed."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from benchmarks import galsim_steps, s3_requests, scale
from benchmarks.best_settings import Trial, fastest_within
from benchmarks.counted_bucket import Request
from benchmarks.result import Result
from benchmarks.timing import Usage
from llrcore.observe.conditions import Conditions
from llrcore.simulations.noise_free import Mock
from llrjobs.pipeline.graph import SELECT, STEPS


@pytest.mark.parametrize(
    ("values", "met"),
    [
        ({"ours": 1, "baseline": 20, "min_ratio": 20}, True),
        ({"ours": 1, "baseline": 19, "min_ratio": 20}, False),
        ({"ours": 31, "baseline": 900, "min_ratio": 20, "limit": 30}, False),
        ({"ours": 150, "baseline": 50, "min_ratio": 3, "higher_is_better": True}, True),
        ({"ours": 0.6, "limit": 0.7, "higher_is_better": True}, False),
        ({"ours": math.nan, "limit": 1}, False),
        ({"ours": 1, "min_ratio": 1}, False),
        ({"ours": 1, "baseline": 2}, None),
    ],
)
def test_a_result_meets_its_target_only_when_every_part_holds(values, met):
    assert Result(work="work", unit="s", **values).met is met


def test_a_baseline_gets_its_fastest_settings_that_are_accurate():
    trials = [
        Trial("careful", 9, [0.1, 0.1]),
        Trial("enough", 5, [1, 2]),
        Trial("hasty", 2, [0.5, 3]),
        Trial("broken", 1, [math.nan, 0]),
    ]
    assert fastest_within(trials, [1, 2]).settings == "enough"
    with pytest.raises(ValueError, match="no settings"):
        fastest_within(trials, [0.05, 2])


def gaussian(size, variance, x=0.0, y=0.0):
    offsets = np.arange(size) - size // 2
    return np.exp(-np.add.outer((offsets - y) ** 2, (offsets - x) ** 2) / (2 * variance)) / (
        2 * np.pi * variance
    )


CONDITIONS = Conditions(
    psf=gaussian(25, 2), sky_rms_nmgy=0.03, electrons_per_nmgy=900, offset_px=(0.4, -0.3), shape=(64, 64)
)


@pytest.mark.parametrize("binning", [1, 2, 4])
def test_the_galsim_baseline_adds_the_variances_of_a_gaussian_galaxy_and_psf(binning):
    # In the mock's pixels, a quarter as wide: its own pixels add 1/12, and its centre is between four.
    mock = Mock(image=gaussian(256, 3 * 16 + 1 / 12, 7.5, -0.5), pixel_scale_arcsec=0.1)
    light = galsim_steps.Telescope(binning, 2, "quintic").light(mock, CONDITIONS, 0.4)
    expected = gaussian(64, 3 + 2, 2.4, -0.3)
    assert light == pytest.approx(expected, abs=1e-3 * expected.max())


def test_the_galsim_baseline_has_the_noise_asked_for_and_avoids_sources():
    rng = np.random.default_rng(0)
    sky = rng.normal(5, 0.05, (400, 400))
    field = galsim_steps.Field(sky)
    for level in (0, 2):
        seen = galsim_steps.in_sky(np.full((64, 64), level), field, CONDITIONS, rng)
        assert seen.mean() == pytest.approx(level, abs=0.005)
        assert seen.std() == pytest.approx(math.sqrt(0.03**2 + level / 900), rel=0.05)

    field = galsim_steps.Field(sky + np.tile(100 * gaussian(40, 4), (10, 10)))
    # Sources are brighter than this over 4% of the field.
    assert max(field.patch((2, 2), 0.05, rng)[1, 1] for _ in range(300)) < 0.3


def test_steps_that_list_or_download_too_much_are_named():
    def get(key, size=10):
        return Request("GET", key, 0, size, 0)

    patches, members = "run/work/sky/a/test.npy", "run/work/calibrate/a/members.parquet"
    traffic = {step: [[get("run/work/select/a/plan.json"), get(f"{k}")] for k in (0, 1)] for step in STEPS}
    traffic["sky"][0].append(Request("PUT", patches, 100, 0, 0))
    traffic["prepare-observed"][0].append(get(patches))
    assert all(result.met for result in s3_requests.judge(traffic, 10)[1:])

    traffic["score"] = [[get(members)], [get(members), Request("LIST", "run/", 0, 10, 7)]]
    traffic["prepare-simulations"][0].append(get(patches, 100))
    _, listed, unneeded, whole = s3_requests.judge(traffic, 10)
    assert (listed.ours, unneeded.ours, whole.ours) == (7, 1, 1)
    assert members in unneeded.note


def test_scale_resumes_when_interrupted_and_starts_again_when_finished(tmp_path, monkeypatch):
    ran, failing = [], ["score"]

    def run_llr(_, step, *arguments):
        large = "440-270" in " ".join(map(str, arguments))
        if large and step in failing:
            raise InterruptedError
        ran.append(step)
        plan = {"plan": str(arguments[-1]), "tasks": dict.fromkeys(STEPS, 1)}
        return Usage(1, 11 if large and step == "train" else 1, 0.5, json.dumps(plan))

    monkeypatch.setattr(scale, "run_llr", run_llr)
    monkeypatch.setattr(scale, "toy_study", lambda data, **sizes: Path(data).mkdir(0o755, True, True) or {})
    with pytest.raises(InterruptedError):
        scale.run(0.01, str(tmp_path))
    ran.clear()
    failing.clear()
    _, growth, memory = scale.run(0.01, str(tmp_path))
    assert ran == ["score", "reference", "compare", "report"]
    assert (growth.met, memory.met) == (False, True)
    assert "train" in growth.work

    ran.clear()
    scale.run(0.01, str(tmp_path))
    assert ran == [SELECT, *STEPS] * 2
