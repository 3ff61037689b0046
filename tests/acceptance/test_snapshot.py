"""The toy universe as a snapshot, at three resolutions. Its files take 8 GB, and are removed afterwards."""

import shutil

import pandas as pd
import pytest
import yaml

from llrcore.toy.snapshot import KEYS, snapshot_files
from support import llr

STARS = {"high": 300_000, "medium": 30_000, "low": 3_000}


@pytest.fixture(scope="module")
def ranking(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    for name, stars in STARS.items():
        for path, data in snapshot_files(0, f"boxes/{name}", galaxies=300, stars=stars):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    simulations = {
        name: {"snapshot": f"boxes/{name}/snapdir_099/*.hdf5", "catalog": f"boxes/{name}/groups_099/*.hdf5"}
        for name in STARS
    }
    cuts = {"cuts": {"log_mstar_msun": [8, None]}}
    (folder / "study.yaml").write_text(yaml.safe_dump({"defaults": KEYS | cuts, "simulations": simulations}))
    llr("evaluate", folder / "study.yaml", "--reference", demo / "reference", "--out", folder / "out")
    shutil.rmtree(folder / "boxes")
    return pd.read_parquet(folder / "out/tables/ranking.parquet").set_index("dataset")


def test_it_is_consistent_at_high_resolution_and_ranks_by_resolution(ranking):
    assert ranking.index.tolist() == list(STARS)
    assert (ranking["verdict"] == "consistent").tolist() == [True, False, False]


@pytest.mark.parametrize("name", ["medium", "low"])
def test_at_lower_resolution_its_diagnosis_is_particle_noise(ranking, name):
    assert "particle noise" in ranking["diagnosis"][name].lower()
