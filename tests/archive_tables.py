"""Miniature catalogues in the layouts of the public archives, from a table with our column names.

Each builder returns what a study would put under ``catalog``. A column that the table lacks gets a plain
value, and NaN is written as the archive's own sentinel.
"""

import h5py
import numpy as np
import pandas as pd
from astropy.io import fits
from astropy.table import Table

_MEERT_DEFAULTS = {
    "redshift": 0.045,
    "run": 94,
    "rerun": 40,
    "camcol": 1,
    "field": 12,
    "mag": 16.0,
    "re_arcsec": 3.0,
    "sersic_n": 2.0,
    "axis_ratio": 0.7,
    "angle_deg": 30.0,
    "log_mstar_msun": 10.2,
    "sfr_msun_yr": 1.0,
    "is_central": 1,
    "finalflag": 1,
    "flag_serexp": 0,
}
_GROUPCAT_DEFAULTS = {"log_mstar_msun": 10.2, "sfr_msun_yr": 1.0, "is_central": 1, "subhalo_flag": 1}
_MORPHS_DEFAULTS = {
    "sersic_n": 2.0,
    "re_arcsec": 3.0,
    "axis_ratio": 0.7,
    "angle_deg": 30.0,
    "gini": 0.5,
    "flag": 0,
    "flag_sersic": 0,
    "sn_per_pixel": 8.0,
}


def _filled(galaxies, defaults):
    galaxies = galaxies.reset_index(drop=True)
    return galaxies.assign(**{name: value for name, value in defaults.items() if name not in galaxies})


def _write_fits(path, *tables):
    hdus = [fits.table_to_hdu(Table({name: np.asarray(table[name]) for name in table})) for table in tables]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path, overwrite=True)
    return str(path)


def write_meert(folder, galaxies, *, mpa_release=7):
    """Write the Meert, Mendel, MPA-JHU and Yang files. ``galaxies`` needs a numeric `id` and positions."""
    folder.mkdir(parents=True, exist_ok=True)
    galaxies = _filled(galaxies, _MEERT_DEFAULTS)
    row = galaxies.index.to_numpy("int32")
    spectra = pd.DataFrame({"plate": 266 + row // 640, "mjd": 51602 + row // 640, "fiberid": 1 + row % 640})
    cast = {
        "galcount": row + 1,
        "objid": galaxies["id"].astype("int64"),
        **galaxies[["run", "rerun", "camcol", "field"]].astype("int16").rename(columns={"camcol": "camCol"}),
        **spectra,
        "ra": galaxies["ra_deg"].astype("float32"),
        "dec": galaxies["dec_deg"].astype("float32"),
        "z": galaxies["redshift"].fillna(-999).astype("float32"),
    }
    sersic = pd.DataFrame(
        {
            "m_tot": galaxies["mag"],
            "r_tot": galaxies["re_arcsec"] * np.sqrt(galaxies["axis_ratio"].clip(0)),
            "ba_tot": galaxies["axis_ratio"],
            "m_bulge": galaxies["mag"],
            "r_bulge": galaxies["re_arcsec"],
            "n_bulge": galaxies["sersic_n"],
            "ba_bulge": galaxies["axis_ratio"],
            "pa_bulge": galaxies["angle_deg"] - 90,
            "m_disk": 999.0,
        }
    )
    sersic = sersic.fillna(-999).astype("float32").assign(finalflag=galaxies["finalflag"].astype("int32"))
    other = sersic.assign(m_tot=sersic["m_tot"] + 1, n_bulge=np.float32(4), finalflag=np.int32(1))

    masses = folder / "UPenn_PhotDec_Mstar_mlMendel14.dat"
    mass = galaxies["log_mstar_msun"]
    others = [(mass - 0.01 * k).fillna(-999) for k in range(8)]
    np.savetxt(masses, np.column_stack([row + 1, galaxies["flag_serexp"], *others]), "%7d %2d" + " %9.4f" * 8)
    return {
        "format": "meert",
        "cast": _write_fits(folder / "UPenn_PhotDec_CAST.fits", cast),
        "models": _write_fits(folder / "UPenn_PhotDec_Models_rband.fits", other, other, sersic, other, other),
        "masses": str(masses),
        **_write_mpa(folder, spectra, galaxies["sfr_msun_yr"], mpa_release),
        **_write_yang(folder, galaxies),
    }


def _write_mpa(folder, spectra, sfr_msun_yr, release):
    """The rows are in another order than Meert's. An SFR of zero is written as 1e-5, since these are logs."""
    info = spectra.set_axis(["PLATEID", "MJD", "FIBERID"], axis=1)[::-1]
    log_sfr = np.log10(sfr_msun_yr.clip(1e-5))[::-1].astype("float32")
    if release == 7:
        sfr = {
            "MEDIAN": log_sfr.fillna(-99),
            "AVG": log_sfr.fillna(-99) + 0.1,
            "FLAG": np.zeros(len(info), "i2"),
        }
        names = "gal_info_dr7_v5_2.fit", "gal_totsfr_dr7_v5_2.fits"
    else:
        info, sfr = info.assign(RELIABLE=np.int16(1)), {"SFR_TOT_P50": log_sfr.fillna(-9999)}
        names = "galSpecInfo-dr8.fits", "galSpecExtra-dr8.fits"
    return {"mpa_info": _write_fits(folder / names[0], info), "mpa_sfr": _write_fits(folder / names[1], sfr)}


def _write_yang(folder, galaxies):
    """Positions are 0.3″ from Meert's. A galaxy of unknown environment is in no group."""
    galaxies = galaxies[::-1]
    number, central = np.arange(len(galaxies)) + 1, galaxies["is_central"]
    place = [galaxies["ra_deg"], galaxies["dec_deg"] + 0.3 / 3600, galaxies["redshift"].fillna(0)]
    np.savetxt(folder / "SDSS7", np.column_stack([number, number + 7, *place]), "%7d %8d %12.7f %12.7f %9.6f")
    rank = (2 - central).fillna(1)
    members = [number, number + 7, number * central.notna(), np.ones(len(number)), rank]
    np.savetxt(folder / "imodelC_1", np.column_stack(members), "%8d")
    return {"yang_galaxies": str(folder / "SDSS7"), "yang_members": str(folder / "imodelC_1")}


def subfind_fields(galaxies, hubble=0.6774):
    """The datasets of a whole snapshot. Each `id` is a row, and the rows between them have no stars."""
    galaxies = _filled(galaxies, _GROUPCAT_DEFAULTS)
    ids = galaxies["id"].astype("int64").to_numpy()
    count = ids.max() + 2

    def spread(values, dtype, *shape):
        field = np.zeros((count, *shape), dtype)
        field[ids] = values
        return field

    stars = np.outer((10 ** galaxies["log_mstar_msun"]).fillna(0) * hubble / 1e10, np.arange(6) == 4)
    place = galaxies.reindex(columns=["x_mpc", "y_mpc", "z_mpc"])
    place = place.fillna(
        pd.DataFrame(np.random.default_rng(0).uniform(0, 100, place.shape), columns=place.columns)
    )
    # Each central has a group of its own. All others belong to group 0, whose central is the last row.
    centrals = ids[galaxies["is_central"] == 1]
    group = np.zeros(count, "int32")
    group[centrals] = 1 + np.arange(len(centrals))
    return {
        "Subhalo/SubhaloMassType": spread(stars, "float32", 6) + np.float32(np.arange(6) == 1),
        "Subhalo/SubhaloMassInRadType": spread(stars / 2, "float32", 6),
        "Subhalo/SubhaloHalfmassRadType": spread(4 * (np.arange(6) == 4), "float32", 6),
        "Subhalo/SubhaloSFRinRad": spread(galaxies["sfr_msun_yr"], "float32"),
        "Subhalo/SubhaloPos": spread(place * 1000 * hubble, "float32", 3),
        "Subhalo/SubhaloFlag": spread(galaxies["subhalo_flag"], "bool"),
        "Subhalo/SubhaloGrNr": group,
        "Group/GroupFirstSub": np.array([count - 1, *centrals, -1]).astype("uint32"),
    }


def write_groupcat(folder, galaxies, *, snapshot=95, hubble=0.6774, redshift=0.0485, chunks=12):
    """Write a group catalogue in chunks, of which the second is empty. ``galaxies`` needs a numeric `id`."""
    folder = folder / f"groups_{snapshot:03d}"
    folder.mkdir(parents=True, exist_ok=True)
    fields = subfind_fields(galaxies, hubble)
    parts = {name: np.array_split(field, chunks - 1) for name, field in fields.items()}
    for k in range(chunks):
        own = {name: part[max(k - 1, 0)][: 0 if k == 1 else None] for name, part in parts.items()}
        with h5py.File(folder / f"fof_subhalo_tab_{snapshot:03d}.{k}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(
                HubbleParam=hubble,
                Redshift=redshift,
                NumFiles=chunks,
                Nsubgroups_ThisFile=len(own["Subhalo/SubhaloGrNr"]),
                Nsubgroups_Total=len(fields["Subhalo/SubhaloGrNr"]),
                Ngroups_ThisFile=len(own["Group/GroupFirstSub"]),
                Ngroups_Total=len(fields["Group/GroupFirstSub"]),
            )
            file.create_group("Subhalo"), file.create_group("Group")
            file.update({name: values for name, values in own.items() if len(values)})
    return {"format": "groupcat", "files": str(folder / f"fof_subhalo_tab_{snapshot:03d}.*.hdf5")}


def write_morphs(path, galaxies, *, pixel_scale_arcsec=0.396):
    """Write a ``morphs_*.hdf5`` file and return its path. ``galaxies`` needs a numeric `id`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    galaxies = _filled(galaxies, _MORPHS_DEFAULTS)
    measured = galaxies[["sersic_n", "gini", "sn_per_pixel"]].assign(
        sersic_rhalf=galaxies["re_arcsec"] / pixel_scale_arcsec,
        sersic_ellip=1 - galaxies["axis_ratio"],
        sersic_theta=np.radians(galaxies["angle_deg"]),
    )
    counted = galaxies[["flag", "flag_sersic"]].assign(subfind_id=galaxies["id"])
    with h5py.File(path, "w") as file:
        for name, values in [
            *measured.fillna(-99).astype("float32").items(),
            *counted.astype("int32").items(),
        ]:
            file[name] = values.to_numpy()
    return str(path)
