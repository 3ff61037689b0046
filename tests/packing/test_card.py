"""A reference's card, and whether the defect that it names is the one that verdicts find."""

import json

import numpy as np
import pandas as pd
import pytest

from llrcore.checks.card import card_of
from llrcore.io.manifest import Folder
from llrcore.observe.prepare import _FADED_SHARE
from llrcore.reference import SavedReference
from llrcore.stats.baseline import Baselines
from llrcore.stats.comparison import compare
from llrcore.stats.controls import control_samples
from llrcore.stats.datasets import Datasets
from llrcore.stats.detectable import FADED_LOSS, Forecast
from llrcore.stats.evidence import gather_evidence
from llrcore.stats.matching import match_samples
from llrcore.stats.registry import judged_columns
from llrjobs.api import Reference
from packing.references import FOLDERS, changed
from stats.populations import population
from support import llr

STORED = Folder(str(FOLDERS[2]))
COLUMNS = judged_columns()[1:]


def galaxies(rng, dataset, n):
    """Draw galaxies in which each statistic but the LLR has a scatter of one."""
    return population(rng, dataset, n).join(pd.DataFrame(rng.normal(size=(n, len(COLUMNS))), columns=COLUMNS))


def faded(table, loss):
    """A quarter of the structure moves four statistics by 0.5 each, and so all together by 1."""
    return table.assign(**{name: table[name] - 0.5 * loss / FADED_LOSS for name in COLUMNS[-4:]})


def forecast_for(observed):
    controls = pd.concat(
        [faded(observed, FADED_LOSS).assign(dataset="faded"), observed.assign(dataset="centring")]
    )
    sample, baselines = Datasets(observed).observed, Baselines(control_samples(controls))
    return Forecast.of(sample, baselines), sample, baselines


def test_the_forecast_knows_how_much_the_control_fades():
    assert FADED_LOSS == 1 - _FADED_SHARE


def test_the_smallest_defect_is_what_the_verdicts_equation_gives():
    forecast, *_ = forecast_for(galaxies(np.random.default_rng(0), "observed", 4000))
    for count in (100, 500, 5000):
        # The least tolerance, 2.39 errors for a two-sided test at a third of 5%, and 0.84 more for 80% power.
        expected = FADED_LOSS * (0.1 + (2.39 + 0.84) * np.sqrt(1 / count + 1 / 4000))
        assert forecast.structure_loss(count) == pytest.approx(expected, rel=0.06)


def test_verdicts_find_the_smallest_defect_in_four_of_five_draws_and_seldom_half_of_it():
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        forecast, observed, baselines = forecast_for(table := galaxies(rng, "observed", 500))
        simulated, loss = galaxies(rng, "sim", 200), forecast.structure_loss(200)
        for share in (1, 0.5):
            sample = Datasets(pd.concat([table, faded(simulated, share * loss)])).samples["sim"]
            found.append(gather_evidence({"all": match_samples(observed, sample)}, baselines, seed=0).differs)
    whole, half = np.reshape(found, (-1, 2)).mean(axis=0)
    assert whole == pytest.approx(0.8, abs=0.16)  # 2.5 times the binomial error
    assert half < 0.3


@pytest.mark.parametrize("version", FOLDERS)
def test_a_card_agrees_with_the_tables_of_a_run(version, packed):
    card, reference = card_of(SavedReference.at(str(packed[version]))), Reference(FOLDERS[version])
    scores = reference.scores
    observed = scores.query("dataset == 'observed'")
    controls = SavedReference.at(str(FOLDERS[version])).held_out().control_scores()
    result = compare(pd.concat([scores, observed.assign(dataset="same")]), control_scores=controls)

    assert (card.held_out, card.counts["train"], card.survey, card.band) == (123, 445, "toy universe", "r")
    assert card.reference_id == scores["reference_id"][0]
    assert card.selection.ranges["mag"].median == observed["mag"].median()
    assert {one.control: one.value for one in card.controls} == dict(
        result.controls[["control", "value"]].values
    )
    llr_row = result.evidence.query("statistic == 'llr' and subset == 'all'").iloc[0]
    assert card.tolerances.llr_nats == pytest.approx(llr_row["tolerance"])
    assert card.tolerances.margin_nats == result.ranking["margin"].item()
    assert f"below {card.tolerances.margin_nats + llr_row['tolerance']:.1f} nats" in str(card)
    assert "41.13 ± 16.15 nats, passed (limit 48.4" in str(card)  # 3σ, which is more than the margin
    few, *_, many = (one.delta_llr_nats for one in card.smallest_defect)
    assert many < llr_row["limit"] + 0.84 * llr_row["error"] < few  # that is of 123 galaxies
    assert card.fewest_for_consistent == 85
    assert 1 / (1 / 84 + 1 / 123) < 50 < 1 / (1 / 85 + 1 / 123)
    assert {one.structure_loss for one in card.smallest_defect} == {None}
    assert "lacks the control `faded`" in str(card)


def test_a_card_promises_nothing_where_no_verdict_can_be_given(tmp_path):
    names = [f"scores/{part}/scores" for part in "01"]
    flat = {f"{name}.parquet": STORED.read_table(name).eval("llr = logp_observed * 0 + 1") for name in names}
    card = card_of(SavedReference.at(changed(tmp_path / "failed", flat)))
    assert (card.smallest_defect, card.findings[0].finding) == ([], "control_failed")
    assert card.fewest_for_consistent is None
    assert "FAILED" in str(card)

    kept = STORED.read_table(names[0])["id"].unique()[:12]
    few = {
        f"{name}.parquet": STORED.read_table(name).pipe(lambda rows: rows[rows["id"].isin(kept)])
        for name in names
    }
    card = card_of(SavedReference.at(changed(tmp_path / "few", few)))
    assert (card.held_out, card.smallest_defect, card.tolerances) == (12, [], None)
    assert "No simulation can get a verdict" in str(card)


def test_inspect_prints_the_card_of_a_folder_or_a_file(packed, tmp_path):
    provenance = STORED.read_json("provenance") | {"name": "toy\x1b[2J"}
    for entry in provenance["study"]["observed"]:
        entry["cuts"] = {"log_mstar_msun": [9.5, None], "redshift": [0.02, 0.055]}
    text = llr("inspect", changed(tmp_path / "folder", {"provenance.json": provenance})).stdout
    assert text.count("9.5 ≤ log_mstar_msun, 0.02 ≤ redshift ≤ 0.055") == 1
    assert "\x1b" not in text

    facts = json.loads(llr("inspect", packed[2], "--json").stdout, parse_constant=pytest.fail)
    assert (facts["format"], facts["held_out"]) == ("reference", 123)
