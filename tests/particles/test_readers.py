"""One galaxy a file: each code's names and units, tables, and the refusals."""

import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import particle_files as made
from llrcore.checks.describe import describe
from llrcore.errors import InputError, TemporaryError, UnusableImageError
from llrcore.io import urls
from llrcore.simulations.particles import assembly, hdf5
from llrcore.surveys.settings import DeclaredMock
from llrjobs.particles import from_file
from particle_files import BOX_KPC, CODES, HUBBLE, OMEGA, REDSHIFT, A, galaxy, write_particles

TRUTH = galaxy()
GAS = galaxy(1, 60)


def assert_is(found, truth=TRUTH, rtol=1e-6):
    stars, centre = found.stars, np.array(found.centre_mpc) * 1000 * A
    np.testing.assert_allclose((stars.position_kpc + centre) % BOX_KPC, truth.position, atol=1e-6)
    np.testing.assert_allclose(stars.mass_msun, truth.mass, rtol=rtol)
    np.testing.assert_allclose(stars.age_gyr, truth.age, rtol=1e-4)
    np.testing.assert_allclose(stars.metallicity, truth.metallicity)
    assert np.abs(np.median(stars.position_kpc, axis=0)).max() < 0.6


@pytest.mark.parametrize("code", CODES)
def test_each_code_gives_the_same_galaxy_in_physical_units(tmp_path, code, monkeypatch):
    monkeypatch.setattr(hdf5, "BLOCK_ROWS", 150)
    far = made.joined([GAS, GAS.moved(500)])
    found = from_file(path := write_particles(tmp_path / "g.hdf5", TRUTH, far, code=code), gas=True)
    assert_is(found)
    assert found.redshift == pytest.approx(REDSHIFT)
    if code != "gizmo":
        np.testing.assert_allclose(found.stars.initial_mass_msun, 1.6 * TRUTH.mass)
    np.testing.assert_allclose(
        found.gas.position_kpc - found.stars.position_kpc[0], GAS.position - TRUTH.position[0], atol=1e-6
    )
    np.testing.assert_allclose(found.gas.density_msun_kpc3, GAS.density)
    np.testing.assert_allclose(found.gas.neutral_hydrogen_fraction, 0.5 * 0.76)
    facts = describe(path, DeclaredMock())
    assert (facts["code"], facts["stars"]) == (code.replace("eagle", "gadget"), len(TRUTH))
    assert facts["stellar_mass_msun"] == pytest.approx(TRUTH.mass.sum())


@pytest.mark.parametrize("code", CODES)
def test_a_galaxy_across_the_corner_of_the_box_equals_the_same_one_in_its_middle(tmp_path, code):
    middle, corner = (
        from_file(write_particles(tmp_path / "g.hdf5", TRUTH.moved(shift), code=code))
        for shift in (0, (-5000.3, -6000, -6999.9))
    )
    np.testing.assert_allclose(corner.stars.position_kpc, middle.stars.position_kpc, atol=1e-8)


def test_wind_is_dropped_and_own_magnitudes_keep_their_rows(tmp_path):
    wind = replace(galaxy(2, 2), born=np.array([0, -0.3]))
    path = write_particles(tmp_path / "g.hdf5", made.joined([wind, TRUTH]))
    with h5py.File(path, "a") as file:
        file["PartType4/GFM_StellarPhotometrics"] = magnitudes = -np.arange(8.0 * 402).reshape(-1, 8) / 200
    assert_is(found := from_file(path))
    assert {band: values[0] for band, values in found.stars.magnitudes.items()} == dict(
        zip("griz", magnitudes[2, 4:], strict=True)
    )


def test_the_luminosities_of_swift_are_found_by_name(tmp_path):
    path = write_particles(tmp_path / "g.hdf5", TRUTH, code="swift")
    with h5py.File(path, "a") as file:
        file["PartType4/Luminosities"] = np.tile([1.0, 100, 1e4], (len(TRUTH), 1))
        file["SubgridScheme/NamedColumns/Luminosities"] = np.array([b"GAMA_K", b"GAMA_r", b"GAMA_g"])
    assert {band: values[0] for band, values in from_file(path).stars.magnitudes.items()} == {
        "r": -5,
        "g": -10,
    }


def test_an_isolated_run_has_times_and_not_scale_factors(tmp_path):
    isolated = {"code": "gizmo", "ComovingIntegrationOn": 0, "Redshift": 0, "Time": 0.9}
    found = from_file(path := write_particles(tmp_path / "g.hdf5", TRUTH, **isolated))
    np.testing.assert_allclose(found.stars.age_gyr, (0.9 - TRUTH.born) * 0.9778 / HUBBLE, rtol=1e-4)
    assert np.ptp(found.stars.position_kpc) == pytest.approx(
        np.ptp(TRUTH.position - (5000, 6000, 7000)) / A, rel=0.1
    )
    with h5py.File(path, "a") as file:
        file["PartType2/Coordinates"] = np.zeros((5, 3))
    with pytest.raises(InputError, match="disc or bulge particles"):
        from_file(path)


def test_gadget4_may_keep_h_out_of_its_units(tmp_path):
    without_h = {"HubbleParam": 1, "Hubble": HUBBLE / 10, "UnitVelocity_in_cm_per_s": 1e5}
    found = from_file(write_particles(tmp_path / "g.hdf5", TRUTH, code="gizmo", **without_h))
    np.testing.assert_allclose(found.stars.age_gyr, TRUTH.age, rtol=1e-4)


def test_units_are_never_guessed_and_never_overruled(tmp_path):
    path = write_particles(tmp_path / "g.hdf5", TRUTH, code="gizmo", UnitLength_In_CGS=None)
    with pytest.raises(InputError, match=r"does not state its unit of length\. Set `length_unit`") as caught:
        from_file(path)
    assert not isinstance(caught.value, UnusableImageError)
    assert_is(from_file(path, length_unit="ckpc/h", mass_unit="1e10 Msun/h"))
    with pytest.raises(UnusableImageError, match="no galaxy's size"):
        from_file(path, length_unit="cMpc/h", mass_unit="1e10 Msun/h")

    path = write_particles(tmp_path / "g.hdf5", TRUTH)
    for wrong in (
        {"length_unit": "kpc/h"},
        {"mass_unit": "1e10 Msun"},
        {"hubble": 0.68},
        {"omega_matter": 0.2},
    ):
        with pytest.raises(InputError, match=f"Remove `{next(iter(wrong))}`"):
            from_file(path, **wrong)
    with pytest.raises(InputError, match="'Msun' is not a unit of length"):
        from_file(path, length_unit="Msun")


def test_an_illustris_cutout_is_recognised_without_unit_attributes(tmp_path):
    bare = {"code": "gizmo", "UnitLength_In_CGS": None}
    assert_is(from_file(write_particles(tmp_path / "g.hdf5", TRUTH, CutoutID=17, **bare)))


def test_a_galaxy_split_by_an_unknown_box_is_refused(tmp_path):
    path = write_particles(tmp_path / "g.hdf5", TRUTH.moved(-5000), BoxSize=None)
    with pytest.raises(InputError, match="set `box_size`"):
        from_file(path)
    assert_is(from_file(path, box_size=BOX_KPC / made.length_kpc("arepo")), TRUTH.moved(-5000))


def test_bad_files_are_unusable_and_say_why(tmp_path, monkeypatch):
    def reason(stars, **header):
        with pytest.raises(UnusableImageError) as caught:
            from_file(write_particles(tmp_path / "g.hdf5", stars, GAS, **header))
        return str(caught.value)

    assert "no stars" in reason(None)
    assert "no stars" in reason(replace(TRUTH, born=-TRUTH.born))
    assert "snapshot's is only 0.8" in reason(replace(TRUTH, born=TRUTH.born * 10))
    assert "mass fractions" in reason(replace(TRUTH, metallicity=TRUTH.metallicity / 0.0127))
    assert "missing or impossible" in reason(replace(TRUTH, position=TRUTH.position * np.nan))
    assert "for a whole box, use `snapshot`" in reason(made.joined([TRUTH.moved(k * 3000) for k in range(5)]))
    (path := tmp_path / "g.hdf5").write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UnusableImageError, match="it is cut short"):
        from_file(path)
    monkeypatch.setattr(assembly, "MOST_PARTICLES", 399)
    assert "over 399 stars" in reason(TRUTH)


def test_a_file_with_changed_bytes_is_read_or_refused(tmp_path):
    path, rng, refused = Path(write_particles(tmp_path / "g.hdf5", TRUTH[:40])), np.random.default_rng(0), 0
    whole = np.frombuffer(path.read_bytes(), "uint8")
    for _ in range(60):
        changed = whole.copy()
        changed[rng.integers(len(whole), size=4)] ^= 0x55
        path.write_bytes(changed.tobytes())
        try:
            from_file(path)
        except InputError:
            refused += 1
    assert 0 < refused < 60


def test_a_file_cannot_lead_to_another(tmp_path):
    other, path = (write_particles(tmp_path / name, TRUTH) for name in ("other.hdf5", "g.hdf5"))
    with h5py.File(path, "a") as file:
        del file["PartType4/Masses"]
        file["PartType4/Masses"] = h5py.ExternalLink(other, "PartType4/Masses")
    with pytest.raises(InputError, match="refers to another file"):
        from_file(path)


def test_a_failure_of_storage_at_any_read_is_never_the_fault_of_the_file(tmp_path, monkeypatch):
    path, read, left = write_particles(tmp_path / "g.hdf5", galaxy(count=3000)), urls.read, [0]

    def failing(url, **part):
        left[0] -= 1
        if left[0] == -1:
            raise TemporaryError("Storage failed")
        return read(url, **part)

    monkeypatch.setattr(urls, "read", failing)
    left[0] = -1
    from_file(path)
    requests = -1 - left[0]
    assert requests > 5
    for left[0] in range(requests):
        with pytest.raises(TemporaryError):
            from_file(path)


def star_table():
    kpc = made.length_kpc("arepo")
    columns = dict(zip("xyz", TRUTH.position.T / kpc, strict=True))
    return pd.DataFrame(
        columns | {"M": TRUTH.mass * HUBBLE / 1e10, "a": TRUTH.born, "metallicity": TRUTH.metallicity}
    )


LAYOUT = {
    "columns": {"mass": "M", "formation_scale_factor": "a"},
    "length_unit": "ckpc/h",
    "mass_unit": "1e10 Msun/h",
    "hubble": HUBBLE,
    "omega_matter": OMEGA,
    "snapshot_redshift": REDSHIFT,
    "box_size": BOX_KPC / made.length_kpc("arepo"),
}


@pytest.mark.parametrize("ending", ["csv", "parquet", "fits", "hdf5", "npy", "txt"])
def test_a_table_is_read_through_its_mapping(tmp_path, ending):
    table, path, names = star_table(), tmp_path / f"g.{ending}", {}
    if ending in ("npy", "txt"):
        (np.save if ending == "npy" else np.savetxt)(path, table.to_numpy())
        names = {"names": list(table)}
    elif ending in ("csv", "parquet"):
        getattr(table, f"to_{ending}")(path, index=False)
    else:
        Table.from_pandas(table).write(path, **({"path": "stars"} if ending == "hdf5" else {}))
    assert_is(from_file(path, **LAYOUT, **names))


@pytest.mark.parametrize("key", sorted(set(LAYOUT) - {"box_size"}))
def test_a_table_names_each_key_that_it_lacks(tmp_path, key):
    star_table().to_csv(tmp_path / "g.csv", index=False)
    with pytest.raises(InputError, match=re.escape(f"`{key}`")):
        from_file(tmp_path / "g.csv", **{name: value for name, value in LAYOUT.items() if name != key})


def test_a_table_without_rows_is_a_galaxy_without_stars(tmp_path):
    for text in ("", star_table()[:0].to_csv(index=False)):
        (tmp_path / "g.csv").write_text(text)
        with pytest.raises(UnusableImageError, match="no stars"):
            from_file(tmp_path / "g.csv", **LAYOUT)


def test_a_table_may_state_its_own_units(tmp_path):
    columns = [*TRUTH.position.T * 1000, TRUTH.mass, TRUTH.age * 1000]
    names, units = ["x", "y", "z", "mass", "age_gyr"], ["pc", "pc", "pc", "solMass", "Myr"]
    Table(columns, names=names, units=units).write(tmp_path / "g.ecsv")
    stars = from_file(tmp_path / "g.ecsv").stars
    np.testing.assert_allclose(np.ptp(stars.position_kpc, axis=0), np.ptp(TRUTH.position, axis=0))
    np.testing.assert_allclose(stars.age_gyr, TRUTH.age)
    with pytest.raises(InputError, match="Remove `length_unit`"):
        from_file(tmp_path / "g.ecsv", length_unit="kpc")
