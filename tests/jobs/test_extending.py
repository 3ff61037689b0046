"""The three additions of docs/development.md, on the reference of the first release."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits

from llrcore.checks.registry import CHECKS
from llrcore.simulations.formats import FORMATS
from llrcore.stats.registry import STATISTICS
from llrjobs.api import Reference
from llrjobs.pipeline.execute import execute
from llrjobs.pipeline.planner import select
from support import REPOSITORY

STORED = REPOSITORY / "tests/fixtures/version-1"
KEYS = {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """An evaluation of 30 smooth galaxies in NumPy's format, with all three listed."""
    folder, added = tmp_path_factory.mktemp("extended"), {}
    for code in re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/development.md").read_text(), re.DOTALL
    ):
        exec(code, added)
    for number in range(30):
        np.save(folder / f"{number}.npy", fits.getdata(STORED / f"smooth/{number}.fits.gz"))
    entry = {"images": "*.npy", "id_pattern": r"\d+", **KEYS}
    (folder / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
    lists = {"CORE": STATISTICS, "npy": FORMATS, "few_galaxies": CHECKS}
    for name, listed in lists.items():
        listed.insert(0, added[name])
    try:
        plan = select(
            str(folder / "study.yaml"), out=str(folder / "out"), reference=str(STORED / "reference")
        )
        for step in ("prepare-simulations", "score", "compare", "report"):
            execute(plan, step, 0, lambda amount: None)
    finally:
        for name, listed in lists.items():
            listed.remove(added[name])
    return folder / "out"


def test_a_new_format_is_scored_as_the_same_pixels_in_fits_were(out):
    ours = pd.read_parquet(out / "tables/scores.parquet").query("dataset == 'mine'").set_index("id")["llr"]
    theirs = (
        pd.read_csv(STORED / "scores.csv", dtype={"id": str}).query("dataset == 'smooth'").set_index("id")
    )
    assert len(ours) == 30
    np.testing.assert_allclose(ours, theirs["llr"][ours.index], atol=0.05)


def test_a_new_statistic_is_measured_on_an_old_reference_too_and_compared(out):
    observed = pd.read_parquet(out / "tables/scores.parquet").query("dataset == 'observed'")
    maps = Reference(STORED / "reference").maps()
    expected = [maps[name].llr[12:20, 12:20].sum() for name in observed["id"]]
    np.testing.assert_allclose(observed["llr_core"], expected, rtol=1e-5)
    row = pd.read_parquet(out / "tables/evidence.parquet").query("statistic == 'llr_core'").iloc[0]
    assert row["value"] < -3 * row["error"] < 0


def test_a_new_checks_finding_reaches_the_table_the_page_and_the_methods(out):
    found = pd.read_parquet(out / "tables/findings.parquet").set_index("finding").loc["few_galaxies"]
    assert found.tolist() == ["mine", "warning", "mine: it has only 30 galaxies."]
    for name in ("report.html", "paper/methods.txt"):
        assert found["message"] in (out / name).read_text()
