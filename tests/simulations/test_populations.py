"""Stars' light from ages and metallicities, against the table that IllustrisTNG ran with."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM

from benchmarks.population_fit import fit
from llrcore.errors import InputError
from llrcore.simulations.particles.galaxy import Particles, Stars
from llrcore.simulations.rendering import bc03
from llrcore.simulations.rendering.light import light_source, luminosities
from llrcore.simulations.rendering.populations import built_in, read_populations
from llrcore.simulations.rendering.quantities import initial_mass_msun
from llrcore.simulations.rendering.renderer import Renderer
from llrcore.simulations.rendering.settings import Rendering

ROWS = pd.DataFrame(
    {"age_gyr": [10, 0.1, 0.1, 10], "metallicity": [0.001, 0.1, 0.001, 0.1], "mag_VIS": [6, 3, 2, 7.0]}
)


@pytest.fixture
def table(data):
    return str(data / "particles/bc03/stellar_photometrics.hdf5")


def ages_gyr(scale, hubble, omega_matter):
    grid = np.linspace(0.01, 1, 200)
    times = FlatLambdaCDM(100 * hubble, omega_matter).age(1 / grid - 1).value
    return times[-1] - np.interp(scale, grid, times)


def real_stars(data, name):
    if name == "eagle":
        with h5py.File(data / "particles/eagle/eagle_z0_whole_galaxy.hdf5") as file:
            rows = {key: values[()] for key, values in file["PartType4"].items() if hasattr(values, "shape")}
        return Stars(
            position_kpc=(rows["Coordinates"] - np.median(rows["Coordinates"], axis=0)) * 1e3 / 0.6777,
            mass_msun=rows["Mass"] * 1e10 / 0.6777,
            initial_mass_msun=rows["InitialMass"] * 1e10 / 0.6777,
            age_gyr=ages_gyr(rows["StellarFormationTime"], 0.6777, 0.307),
            metallicity=rows["Metallicity"],
        )
    rows = np.loadtxt(data / f"particles/illustris1/{name}_stars.txt")
    rows = rows[rows[:, 7] > 0]
    return Stars(
        position_kpc=(rows[:, :3] - np.median(rows[:, :3], axis=0)) / 0.704,
        mass_msun=rows[:, 6] * 1e10 / 0.704,
        age_gyr=ages_gyr(rows[:, 7], 0.704, 0.2726),
        metallicity=rows[:, 8],
    )


def total_mag(magnitudes):
    return -2.5 * np.log10((10 ** (-0.4 * magnitudes)).sum())


@pytest.mark.parametrize("band", "gri")
def test_the_built_in_fit_is_what_its_script_makes(table, band):
    np.testing.assert_allclose(fit(table, band), bc03.COEFFICIENTS[band], atol=6e-4)


@pytest.mark.parametrize("band", "gri")
def test_the_fit_gives_any_galaxys_total_within_005_mag(table, band):
    rng, worst = np.random.default_rng(0), 0
    for youngest, oldest in [(0, 0.1), (0, 1), (0, 13), (0.5, 2), (2, 5), (5, 13), (11, 13)]:
        for metallicity in (0.0003, 0.001, 0.004, 0.01, 0.02, 0.04):
            stars = rng.uniform(youngest, oldest, 3000), metallicity * 10 ** rng.normal(0, 0.2, 3000)
            ours, theirs = (one.magnitudes(*stars) for one in (built_in(band), read_populations(table, band)))
            worst = max(worst, abs(total_mag(ours) - total_mag(theirs)))
    assert worst < 0.05


@pytest.mark.parametrize("name", ["426280", "420815", "eagle"])
def test_real_galaxies_have_the_tables_light_and_keep_it_in_an_image(data, table, name):
    stars = real_stars(data, name)
    for band in "gri":
        ours, theirs = (luminosities(stars, Rendering(populations=url), band).sum() for url in (None, table))
        assert abs(2.5 * np.log10(ours / theirs)) < 0.015
    keys = {"band": "r", "pixel_kpc": 1.0, "galaxy_id": name, "seed": 0}
    whole = Renderer(Particles(stars=stars), Rendering(field_kpc=1000, dust="none"), **keys).view().pixels
    flux_nmgy = whole.sum(dtype="float64") * (100 * 206264.806) ** 2
    assert flux_nmgy == pytest.approx(luminosities(stars, Rendering(), "r").sum(), rel=1e-6)


def test_estimated_initial_masses_are_eagles_own(data):
    stars = real_stars(data, "eagle")
    estimated = initial_mass_msun(replace(stars, initial_mass_msun=None))
    assert estimated.sum() == pytest.approx(stars.initial_mass_msun.sum(), rel=0.04)


def test_tngs_table_is_read_by_age_and_metallicity_and_only_in_ab(table):
    with h5py.File(table) as file:
        age, metallicity = 10 ** file["LogAgeInGyr_bins"][150], 10 ** file["LogMetallicity_bins"][4]
        expected = file["Magnitude_z"][4, 150]
    found = read_populations(table, "z").magnitudes(np.array([age]), np.array([metallicity]))
    assert found == pytest.approx([expected], abs=1e-4)
    with pytest.raises(InputError, match="no AB magnitudes in the band V"):
        read_populations(table, "V")


def test_a_users_table_is_interpolated_in_logarithms_and_clamped(tmp_path):
    ROWS.to_csv(path := tmp_path / "mine.csv", index=False)
    ages, metallicities = np.array([1, 0, -1e-9, 14]), np.array([0.01, -1e-16, 0.01, 0.2])
    assert read_populations(str(path), "VIS").magnitudes(ages, metallicities) == pytest.approx(
        [4.5, 2, 2.5, 7]
    )


def test_light_is_the_stars_own_and_else_the_tables_and_else_the_fits(tmp_path):
    ROWS.rename(columns={"mag_VIS": "mag_r"}).to_csv(path := tmp_path / "mine.csv", index=False)
    one = np.ones(1)
    stars = Stars(
        position_kpc=np.zeros((1, 3)),
        mass_msun=55 * one,
        initial_mass_msun=100 * one,
        age_gyr=10 * one,
        metallicity=0.02 * one,
        magnitudes={"r": -3 * one},
    )
    for settings, source, expected in [
        ({"populations": str(path)}, "own magnitudes", -3),
        ({"populations": str(path), "own_magnitudes": False}, "table of populations", 6.65 - 5),
        ({"own_magnitudes": False}, "built-in populations", 6.52 - 5),
    ]:
        assert light_source(stars, Rendering(**settings), "r") == source
        [flux] = luminosities(stars, Rendering(**settings), "r")
        assert 22.5 - 2.5 * np.log10(flux) == pytest.approx(expected, abs=0.05)
    with pytest.raises(InputError, match=r"bands g, r, i, not z.*populations"):
        luminosities(stars, Rendering(), "z")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:3], "every pair"),
        (ROWS.assign(mag_VIS=[6, 3, np.nan, 7]), "a finite number"),
        (pd.concat([ROWS, ROWS]), "more than one row"),
        (ROWS.drop(columns="mag_VIS"), "no column mag_vis"),
        (ROWS.assign(age_gyr=ROWS["age_gyr"] * 1e9), "in Gyr"),
        (ROWS.assign(age_gyr=[10, 8, 8, 10]), "in Gyr"),
        (ROWS.assign(metallicity=np.log10(ROWS["metallicity"])), "not their logarithms"),
        (ROWS.assign(metallicity=ROWS["metallicity"] / 0.014), "mass fractions"),
        (ROWS.assign(mag_VIS=ROWS["mag_VIS"] - 15), "one solar mass formed"),
    ],
)
def test_a_table_in_other_units_or_with_gaps_is_refused(tmp_path, rows, message):
    rows.to_csv(path := tmp_path / "mine.csv", index=False)
    with pytest.raises(InputError, match=message):
        read_populations(str(path), "VIS")
