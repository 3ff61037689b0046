import glob

import numpy as np
import pandas as pd
import pytest

from llrcore.checks.listing import selective_rejects, views_in_table
from llrcore.rejects import Rejects
from llrcore.surveys.records import list_images

RNG = np.random.default_rng(0)
CATALOG = pd.DataFrame(
    {
        "id": np.arange(500).astype(str),
        "log_mstar_msun": RNG.uniform(9.5, 11, 500),
        "sfr_msun_yr": RNG.choice([0, 10], 500, p=[0.3, 0.7]),
    }
)


@pytest.mark.parametrize(
    ("kind", "chosen"), [("quiescent", "sfr_msun_yr == 0"), ("most massive", "log_mstar_msun > 10.7")]
)
def test_rejects_that_fall_on_one_kind_deny_the_verdict(kind, chosen):
    used = CATALOG["id"].drop(CATALOG.query(chosen).index[::2])
    (finding,) = selective_rejects("mine", CATALOG, used, 0.2)
    assert len(used) > 0.8 * len(CATALOG)
    assert (finding.severity, kind in finding.message) == ("blocking", True)


def test_as_many_rejects_at_random_do_not():
    for seed in range(30):
        assert not list(selective_rejects("mine", CATALOG, CATALOG["id"].sample(410, random_state=seed), 0.2))


def test_a_table_whose_ids_look_like_views_needs_its_galaxy_ids():
    names = [f"halo_{galaxy}_v{view}" for galaxy in range(30) for view in range(3)]
    table = pd.DataFrame({"dataset": "mine", "id": names})
    assert [one.severity for one in views_in_table(table)] == ["blocking"]
    assert not list(views_in_table(table.assign(galaxy_id=table["id"].str[:-3])))


def test_an_id_pattern_sees_the_same_path_below_a_folder_whose_name_has_a_wildcard(tmp_path):
    (folder := tmp_path / "what?/runs").mkdir(parents=True)
    (folder / "halo7.fits").touch()
    found = list_images(f"{glob.escape(str(folder))}/*.fits", r"^halo(\d+)", Rejects("mine"))
    assert [one.id for one in found] == ["7"]
