"""The benchmarks' own logic. Nothing here is timed."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from benchmarks import realsim_steps, s3_requests, scale
from benchmarks.counted_bucket import Request
from benchmarks.result import Result
from benchmarks.timing import Usage
from builders import PSF, blob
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


def test_the_realsim_baseline_keeps_a_galaxys_flux_and_centre():
    rng = np.random.default_rng(0)
    field = rng.normal(0, 1e-3, (500, 500))
    seen = realsim_steps.observe(1000 * blob(150, 8), field, PSF, ratio=3.6, electrons_per_nmgy=1e6, rng=rng)
    assert seen.shape == (41, 41)
    assert seen.sum() == pytest.approx(1000, rel=2e-3)
    assert seen.argmax() == seen.size // 2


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
