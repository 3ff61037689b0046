"""From FITS files to verdicts on a small toy universe: the quick part of `make validate`."""

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.validation import trials
from benchmarks.validation.sets import Draw
from llrcore.errors import InputError
from llrcore.mock import toy_galaxy as toy
from llrjobs.api import Reference
from llrjobs.runners.toy import write_toy_universe
from support import REPOSITORY, llr

VERDICTS = {"structure-100": "consistent", "grainy": "different", "structure-25": "too_smooth"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """About 300 galaxies a side give errors near 7 nats, against a margin near 30."""
    folder = tmp_path_factory.mktemp("verdicts")
    write_toy_universe(str(folder), seed=0, observed=750, simulated=300, workers=2)
    study = yaml.safe_load((folder / "study.yaml").read_text()) | {"test_fraction": 0.4}
    study["simulations"] = {
        name: study["simulations"][name] for name in [*VERDICTS, "smooth-quiescent-cores"]
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    printed = llr("run", folder / "study.yaml", "--out", folder / "out", "--workers", 2).stdout
    return folder / "out", printed


def ranking(run):
    return pd.read_csv(run[0] / "tables/ranking.csv", index_col="dataset")


def test_the_truth_ranks_first_and_each_simulation_gets_its_verdict(run):
    assert ranking(run).index[0] == "structure-100"
    assert ranking(run)["verdict"][list(VERDICTS)].to_dict() == VERDICTS
    lines = {line.split()[0]: line.split()[-1] for line in run[1].splitlines()[1:5]}
    assert lines == ranking(run)["verdict"].to_dict()


def test_every_gate_runs_and_passes_and_nothing_is_left_untested(run):
    gates = pd.read_csv(run[0] / "tables/controls.csv", index_col="control").query("gate")
    assert gates["passed"].all()
    assert {"entries_agree", "seeing_agrees", "closure"} < set(gates.index)
    assert "not_tested" not in set(pd.read_csv(run[0] / "tables/findings.csv")["finding"])


def test_the_diagnoses_name_the_planted_defects(run):
    diagnosis = ranking(run)["diagnosis"]
    assert "particle noise" in diagnosis["grainy"]
    assert diagnosis["smooth-quiescent-cores"].startswith(
        "Quiescent galaxies have less structure in their centres"
    )
    assert "Star-forming" not in diagnosis["smooth-quiescent-cores"]


def test_tuned_impostors_are_caught_and_other_true_populations_are_not(run):
    truths, impostors = ["fainter", "rounder"], ["smooth_giants", "symmetrised"]
    reference = run[0] / "reference"
    draws = [Draw("benchmarks.validation.bulge_disc", reference, name, 0, 300) for name in truths + impostors]
    rows = trials.judged(draws).set_index("kind")
    assert (rows["delta_llr_matched"].abs() <= rows["delta_llr_matched_err"])[impostors].all()
    assert set(rows.index[:2]) == set(truths)
    assert rows["verdict"].isin(["consistent", "inconclusive"]).to_dict() == {
        name: name in truths for name in rows.index
    }


def test_another_reference_refuses_these_scores(run):
    scores, other = (
        pd.read_parquet(run[0] / "tables/scores.parquet"),
        Reference(REPOSITORY / "tests/fixtures/version-1/reference"),
    )
    simulated = scores[scores["dataset"] == "structure-100"]
    with pytest.raises(InputError, match="2 references"):
        other.compare(simulated)
    with pytest.raises(InputError, match="not this reference's"):
        other.compare(scores.drop(columns="reference_id"))
    unsigned = Reference(run[0] / "reference").compare(simulated.drop(columns="reference_id"))
    assert "reference_unknown" in set(unsigned.findings["finding"])


def test_the_api_denies_a_verdict_after_many_rejects_even_in_another_program(run):
    images = [toy.render(toy.random_galaxy(np.random.default_rng(seed))) for seed in range(60)]
    reference, keys = Reference(run[0] / "reference"), {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198}
    with pytest.warns(UserWarning, match="were not scored"):
        scored = reference.score(images + [0 * images[0]] * 30, band="r", **keys)
    for one in (reference, Reference(run[0] / "reference")):
        assert "30 of its 90 images were rejected" in one.compare(scored.table).ranking["reason"].item()
