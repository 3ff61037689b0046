"""References that earlier releases wrote, which every release must open and score the same.

Each holds a toy reference, two simulations, and the scores and verdicts that its release gave. Never
remake one.
"""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.findings import findings_in
from llrcore.io.manifest import FORMAT_VERSION, Folder, FolderWriter
from llrcore.observe.recipes import METHOD_VERSION, RECIPES
from llrjobs.api import Reference
from llrjobs.pipeline.execute import execute
from llrjobs.pipeline.planner import select
from support import REPOSITORY, llr

FIXTURES = [REPOSITORY / f"tests/fixtures/version-{number}" for number in range(1, FORMAT_VERSION + 1)]


def evaluated(fixture, out):
    plan = select(str(fixture / "study.yaml"), out=str(out), reference=str(fixture / "reference"))
    for step in ("prepare-simulations", "score", "compare"):
        for index in range(len(plan.tasks[step])):
            execute(plan, step, index, lambda amount: None)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_a_stored_reference_scores_as_it_did_whatever_the_defaults_have_become(
    fixture, tmp_path, monkeypatch
):
    later = replace(
        RECIPES["default"], rotations=3, conditions="sky", regridding="area", likelihood="gaussian"
    )
    monkeypatch.setitem(RECIPES, "default", later)
    for module in ("llrcore.reference", "llrjobs.pipeline.planner"):
        monkeypatch.setattr(f"{module}.METHOD_VERSION", METHOD_VERSION + 1)
    evaluated(fixture, tmp_path)
    expected = pd.read_csv(fixture / "scores.csv", dtype={"id": str})
    scores = pd.read_parquet(tmp_path / "tables/scores.parquet")[expected.columns]
    # Another processor's rounding moves a score by about 0.001; another sky patch moves it by several nats.
    pd.testing.assert_frame_equal(scores, expected, rtol=0, atol=0.05)

    # Matched values may change with what is matched; raw values and verdicts may not.
    verdicts = pd.read_csv(fixture / "ranking.csv").filter(regex="^(?!distance|delta_llr_matched)")
    ranking = pd.read_parquet(tmp_path / "tables/ranking.parquet")[verdicts.columns]
    pd.testing.assert_frame_equal(ranking, verdicts, rtol=0, atol=0.05)
    assert "too_smooth" in set(ranking["verdict"])

    untested = pd.read_parquet(tmp_path / "tables/findings.parquet").query("finding == 'not_tested'")[
        "message"
    ]
    assert ["closure" in message for message in untested] == [fixture == FIXTURES[0]]
    assert "the residuals of the Sérsic fits" in untested.item()
    assert "detail_fine_centre" in set(pd.read_parquet(tmp_path / "tables/evidence.parquet")["statistic"])

    maps = Reference(fixture / "reference").maps()
    held_out = expected.query("dataset == 'observed'").set_index("id")["llr"].to_dict()
    assert {name: one.llr.sum() for name, one in maps.items()} == pytest.approx(held_out, abs=0.05)


def test_a_reference_of_a_newer_version_is_refused(tmp_path):
    newer = shutil.copytree(FIXTURES[-1] / "reference", tmp_path / "reference") / "manifest.json"
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"format_version": FORMAT_VERSION + 1}))
    arguments = (FIXTURES[-1] / "study.yaml", "--reference", newer.parent, "--out", tmp_path / "out")
    assert "Upgrade galaxy-llr" in llr("evaluate", *arguments, code=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda method: method | {"version": METHOD_VERSION + 1}, "Upgrade galaxy-llr"),
        (lambda method: method | {"recipe": method["recipe"] | {"masks": "fill"}}, "recipe masks"),
    ],
)
def test_a_method_that_this_release_cannot_follow_is_refused(tmp_path, change, message):
    writer = FolderWriter(str(tmp_path), "key")
    writer.write_json("method", change(Folder(str(FIXTURES[-1] / "reference")).read_json("method")))
    writer.finish()
    with pytest.raises(InputError, match=message):
        Reference(tmp_path)


def test_what_a_reference_found_of_its_galaxies_reaches_every_evaluation(tmp_path):
    fixture = FIXTURES[1]
    stored = Reference(fixture / "reference").findings
    plan = select(str(fixture / "study.yaml"), out=str(tmp_path), reference=str(fixture / "reference"))
    assert "unmatched_rows" in set(stored["finding"])
    assert set(findings_in(stored)) <= set(plan.findings)
