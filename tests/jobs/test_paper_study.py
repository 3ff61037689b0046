"""examples/zanisi2021.yaml, from miniature archives of the real ones' layouts, on loopback, to the report."""

import gzip
import json
import os
import re

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

from archive_fields import disc_image, discs, write_das
from archive_images import write_broadband
from archive_tables import write_groupcat, write_meert, write_morphs
from support import REPOSITORY, llr
from web_archive import KEY, serving, tar_bytes

SIMULATIONS = {
    "TNG50": ("TNG50-1", 95, 0.6774),
    "TNG100": ("TNG100-1", 95, 0.6774),
    "Illustris": ("Illustris-1", 131, 0.704),
}


def physical(galaxies, rng):
    count = len(galaxies)
    return galaxies.assign(
        log_mstar_msun=rng.uniform(9.6, 11, count),
        sfr_msun_yr=rng.choice([0.001, 2.0], count),
        is_central=rng.integers(2, size=count),
    )


def write_simulation(folder, snapshot, hubble, rng):
    """Eight subhalos with images, of which the first is below the mass cut."""
    galaxies = physical(discs(np.zeros(8), np.zeros(8), rng), rng).assign(id=np.arange(8) * 3)
    galaxies.loc[0, "log_mstar_msun"] = 9.4
    write_groupcat(folder, galaxies, snapshot=snapshot, hubble=hubble)
    write_morphs(folder / f"sdss/snapnum_{snapshot:03d}/morphs_i.hdf5", galaxies)
    for disc in galaxies.itertuples():
        write_broadband(
            folder / f"sdss/snapnum_{snapshot:03d}/data/broadband_{disc.id}.fits", disc_image(disc)
        )
    return galaxies[1:].astype({"id": "str"})


def moved(file):
    content = file.read_bytes()
    file.unlink()
    return content


def publish(folder, server):
    """Move to the server all that has an address, and return the study with that server's addresses."""
    for file in list(folder.glob("sdss/*/*/*/*/*")):
        server.files[f"imaging/{file.relative_to(folder / 'sdss')}"] = moved(file)
    tables = {
        f"meert_et_al_data_tables_v2/{file.name}": moved(file) for file in folder.glob("catalogs/U*.fits")
    }
    server.files["fit_catalog/download/meert_et_al_data_tables_v2.tgz"] = tar_bytes(tables)
    for file in folder.glob("catalogs/gal_*"):
        server.files[f"SDSS/DR7/Data/{file.name}.gz"] = gzip.compress(moved(file))
    for name, snapshot, _ in SIMULATIONS.values():
        chunks = {}
        for file in list(folder.glob(f"{name}/groups_*/*")):
            if name == "Illustris-1":
                with h5py.File(file, "a") as chunk:
                    del chunk["Header"].attrs["HubbleParam"], chunk["Header"].attrs["Redshift"]
            chunks[f"api/{name}/files/groupcat-{snapshot}{file.suffixes[0]}.hdf5"] = moved(file)
        server.files |= chunks
        server.files[f"api/{name}/files/groupcat-{snapshot}/"] = json.dumps({"files": [*chunks]}).encode()
        for file in list(folder.glob(f"{name}/sdss/*/data/*")):
            subhalo = f"api/{name}/snapshots/{snapshot}/subhalos/{file.stem.removeprefix('broadband_')}"
            server.files[f"{subhalo}/skirt/broadband_sdss.fits"] = moved(file)

    text = (REPOSITORY / "examples/zanisi2021.yaml").read_text()
    study = yaml.safe_load(re.sub(r"https?://[^/]+", server.url, text))
    study["fetch"]["sdss"]["url"] = f"{server.url}/imaging"
    for source in study["fetch"]["simulations"].values():
        source["url"] = f"{server.url}/api"
    return study


def test_the_papers_study_runs_on_a_miniature_archive(tmp_path):
    rng = np.random.default_rng(0)
    observed = physical(write_das(tmp_path / "sdss", [(756, 3, 301), (1350, 5, 22)], 30, rng), rng)
    observed = observed.assign(redshift=0.045, finalflag=1)
    observed.loc[0, "redshift"], observed.loc[1, "log_mstar_msun"] = 0.06, 9.4
    observed.loc[2, "finalflag"], observed.loc[3, "field"] = 2**20, 302
    write_meert(tmp_path / "catalogs", observed)
    truth = {"observed": observed[4:]}
    for name, (folder, snapshot, hubble) in SIMULATIONS.items():
        truth[name] = write_simulation(tmp_path / folder, snapshot, hubble, rng)

    with serving() as server:
        study = publish(tmp_path, server) | {"size": "small", "training": {"steps": 4, "batch_size": 4}}
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        llr("fetch", tmp_path / "study.yaml", env=os.environ | {"TNG_API_KEY": KEY})
    log = llr("run", tmp_path / "study.yaml", "--out", tmp_path / "out", "--workers", 1).stderr

    assert "1 of 57 rows" in " ".join(log.split())
    assert pd.read_parquet(tmp_path / "out/tables/rejects.parquet").empty
    counts = json.loads((tmp_path / "out/reference/provenance.json").read_text())["counts"]
    assert counts["train"] + counts["validation"] + counts["test"] == counts["twins_in_own_field"] == 56
    scores = pd.read_parquet(tmp_path / "out/tables/scores.parquet")
    for name, galaxies in (truth | {"twins": truth["observed"]}).items():
        rows = scores[scores["dataset"] == name].merge(galaxies, on="id", suffixes=("", "_true"))
        assert len(rows) == (7 if name in SIMULATIONS else counts["test"])
        assert np.isfinite(rows["llr"]).all()
        assert (rows["mag"] - rows["mag_true"]).abs().median() < 0.03
        for column in ("log_mstar_msun", "sfr_msun_yr", "is_central"):
            assert rows[column].tolist() == pytest.approx(rows[f"{column}_true"].tolist(), rel=1e-4)
    assert set(pd.read_parquet(tmp_path / "out/tables/ranking.parquet")["dataset"]) == set(SIMULATIONS)
    assert (tmp_path / "out/report.html").stat().st_size > 0
