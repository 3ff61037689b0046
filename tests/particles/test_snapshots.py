"""Whole boxes: which rows are each galaxy's, and that no others are read."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import particle_files as made
from llrcore.errors import InputError, UnusableImageError
from llrcore.io import urls
from llrcore.io.tables.reading import read_table
from llrcore.rejects import Rejects
from llrcore.simulations.particles import snapshot
from llrcore.toy.snapshot import KEYS, snapshot_files, snapshot_galaxy
from llrjobs.pipeline.inputs.snapshots import in_snapshot
from llrjobs.study.settings import SourceEntry, Study
from particle_files import BOX_KPC, CODES, A, galaxy, write_box, write_chunks

CENTRES = [
    (5000, 6000, 7000),
    (5200, 6000, 7000),
    (0.2, BOX_KPC - 0.4, 9000),
    (15000, 100, 100),
    (900, 900, 900),
]
COUNTS = [300, 0, 420, 150, 20]
GALAXIES = [
    galaxy(k, count or 1, centre)[:count]
    for k, (centre, count) in enumerate(zip(CENTRES, COUNTS, strict=True))
]
SUBHALOS = list(zip(CENTRES, GALAXIES, strict=True))
GROUPS = [SUBHALOS[:2], SUBHALOS[2:3], SUBHALOS[3:]]


def listed(**keys):
    source, catalog = in_snapshot(SourceEntry(**keys), Study())
    return source, {one.id: one for one in source.galaxies(Rejects("box"))}, catalog.rows


def assert_holds(particles, number):
    offsets = (GALAXIES[number].position - CENTRES[number] + BOX_KPC / 2) % BOX_KPC - BOX_KPC / 2
    for kind in (particles.stars, particles.gas):
        np.testing.assert_allclose(kind.position_kpc, offsets, atol=1e-6)
        np.testing.assert_allclose(kind.mass_msun, GALAXIES[number].mass)
    np.testing.assert_allclose(particles.centre_mpc, np.divide(CENTRES[number], 1000 * A), atol=1e-9)


def centres_table(folder, centres=CENTRES):
    table = pd.DataFrame(np.divide(centres, 1000 * A), columns=["x_mpc", "y_mpc", "z_mpc"])
    table.to_csv(folder / "centres.csv", index_label="id")
    return str(folder / "centres.csv")


@pytest.fixture
def bytes_read(monkeypatch):
    sizes, read = [], urls.read
    monkeypatch.setattr(
        urls, "read", lambda url, **part: sizes.append(len(data := read(url, **part))) or data
    )
    return sizes


@pytest.mark.parametrize(("gadget4", "code"), [(False, "arepo"), (True, "eagle")])
def test_a_subhalo_gets_its_own_rows_across_chunks_and_the_edge(tmp_path, gadget4, code):
    keys = write_box(tmp_path, GROUPS, gadget4=gadget4, code=code)
    source, found, rows = listed(**keys, render={"dust": "resolved"})
    assert list(found) == ["0", "2", "3", "4"]
    for name, one in found.items():
        assert_holds(source.particles(one), int(name))
    np.testing.assert_allclose(rows["x_mpc"], [CENTRES[int(name)][0] / 1000 / A for name in found])
    assert rows["is_central"].tolist() == [1, 1, 1, 0]
    assert list(listed(**keys, cuts={"star_particles": [200, None]})[1]) == ["0", "2"]


def test_six_byte_integers_of_gadget4_are_read_as_a_table(tmp_path):
    write_box(tmp_path, GROUPS, gadget4=True)
    table = read_table(str(tmp_path / "fof_subhalo_tab_099.0.hdf5"), table="Subhalo")
    assert table["subhaloidmostbound"].tolist() == [2**40, 2**40 + 1, 2**40 + 2]


@pytest.mark.parametrize("code", CODES)
def test_a_table_of_centres_takes_all_within_the_radius(tmp_path, code, monkeypatch):
    monkeypatch.setattr(snapshot, "_RUN_ROWS", 64)
    rows = made.joined(GALAXIES)
    keys = {"snapshot": write_chunks(tmp_path, rows, rows, code=code), "catalog": centres_table(tmp_path)}
    source, found, _ = listed(**keys, render={"dust": "resolved"})
    for name in "0234":
        assert_holds(source.particles(found[name]), int(name))
    with pytest.raises(UnusableImageError, match="no stars"):
        source.particles(found["1"])
    source, found, _ = listed(**keys, radius_kpc=3)
    radii = np.linalg.norm(GALAXIES[0].position - CENTRES[0], axis=1)
    assert len(source.particles(found["0"]).stars.mass_msun) == (radii <= 3).sum() < COUNTS[0]


def test_spheres_are_right_however_the_rows_are_ordered(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_RUN_ROWS", 4)
    rows = made.joined(GALAXIES)[np.random.default_rng(0).permutation(sum(COUNTS))]
    source, found, _ = listed(snapshot=write_chunks(tmp_path, rows), catalog=centres_table(tmp_path))
    for name in "0234":
        masses = source.particles(found[name]).stars.mass_msun
        np.testing.assert_allclose(np.sort(masses), np.sort(GALAXIES[int(name)].mass))


@pytest.fixture(scope="module")
def crowd():
    centres = [(300 * k + 100, 5000, 5000) for k in range(60)]
    return [(centre, galaxy(k, 5000, centre)) for k, centre in enumerate(centres)]


@pytest.mark.parametrize("catalog", ["subfind", "centres"])
def test_one_galaxy_costs_a_small_part_of_the_box(tmp_path, crowd, catalog, bytes_read):
    keys = write_box(tmp_path, [[one] for one in crowd])
    if catalog == "centres":
        keys["catalog"] = centres_table(tmp_path, [centre for centre, _ in crowd])
    stored = sum(path.stat().st_size for path in tmp_path.glob("snap_*"))
    source, found, _ = listed(**keys)
    assert catalog == "centres" or sum(bytes_read) < stored / 10
    bytes_read.clear()
    assert len(source.particles(found["31"]).stars.mass_msun) >= 5000
    assert sum(bytes_read) < stored / 25


def test_the_cells_of_swift_save_the_pass_over_the_box(tmp_path, crowd, bytes_read):
    path = made.write_particles(
        tmp_path / "snap_z0.25.hdf5", made.joined([stars for _, stars in crowd]), code="swift"
    )
    corners = np.array([(one.position.min(0), one.position.max(0)) for _, one in crowd]) / made.length_kpc(
        "swift"
    )
    cells = {"Counts": [5000] * 60, "OffsetsInFile": 5000 * np.arange(60), "Files": [0] * 60}
    with h5py.File(path, "a") as file:
        for name, values in (cells | {"MinPositions": corners[:, 0], "MaxPositions": corners[:, 1]}).items():
            file[f"Cells/{name}/PartType4"] = np.asarray(values)[::-1]
    source, found, _ = listed(snapshot=path, catalog=centres_table(tmp_path, [centre for centre, _ in crowd]))
    np.testing.assert_allclose(source.particles(found["31"]).stars.mass_msun, crowd[31][1].mass)
    assert sum(bytes_read) < Path(path).stat().st_size / 10


def test_a_snapshot_in_a_bucket(tmp_path, bucket):
    keys = {key: path.replace(str(tmp_path), bucket) for key, path in write_box(tmp_path, GROUPS).items()}
    for path in tmp_path.iterdir():
        urls.write(f"{bucket}/{path.name}", path.read_bytes())
    source, found, _ = listed(**keys, render={"dust": "resolved"})
    assert_holds(source.particles(found["2"]), 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("snap_099.1", "no chunk 1"),
        ("snap_099.3", "3 of its 4 chunks"),
        ("fof_subhalo_tab_099.1", "3 of the 5 rows"),
    ],
)
def test_a_missing_chunk_stops_the_run(tmp_path, name, message):
    keys = write_box(tmp_path, GROUPS)
    (tmp_path / f"{name}.hdf5").unlink()
    with pytest.raises(InputError, match=f"{message}.*a file is missing"):
        listed(**keys)


def test_a_chunk_that_is_damaged_later_is_no_reject(tmp_path):
    source, found, _ = listed(**write_box(tmp_path, GROUPS))
    (tmp_path / "snap_099.0.hdf5").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"snap_099\.0\.hdf5 is cut short") as caught:
        source.particles(found["0"])
    assert not isinstance(caught.value, UnusableImageError)


def test_a_catalogue_that_is_not_the_snapshots_own_is_found_out(tmp_path):
    keys, rows = write_box(tmp_path, GROUPS), made.joined(GALAXIES)
    with pytest.raises(InputError, match=r"is of redshift 0\.2500, but"):
        listed(
            **keys
            | {"snapshot": write_chunks(tmp_path / "later", made.joined([rows, rows]), Redshift=0, Time=1)}
        )
    with pytest.raises(InputError, match="but the snapshot has 100"):
        listed(**keys | {"snapshot": write_chunks(tmp_path / "less", rows[:100])})
    source, found, _ = listed(
        **keys | {"snapshot": write_chunks(tmp_path / "other", made.joined([rows, rows]).moved(700))}
    )
    with pytest.raises(UnusableImageError, match="check that the catalogue is of this snapshot"):
        source.particles(found["0"])
    with pytest.raises(InputError, match="Give their `unit`"):
        listed(**keys | {"catalog": centres_table(tmp_path, np.multiply(CENTRES, 1000))})
    with (
        h5py.File(tmp_path / "fof_subhalo_tab_099.0.hdf5", "a") as first,
        h5py.File(tmp_path / "fof_subhalo_tab_099.1.hdf5", "a") as second,
    ):
        del first["Group/GroupLenType"], second["Group/GroupLenType"]
    with pytest.raises(InputError, match="needed to skip unbound particles"):
        listed(**keys)


def test_the_toy_snapshot_gives_its_galaxies(tmp_path):
    for name, content in snapshot_files(0, "toy", galaxies=6, stars=200):
        urls.write(f"{tmp_path}/{name}", content)
    keys = {"snapshot": f"{tmp_path}/toy/snapdir_099/*.hdf5", "catalog": f"{tmp_path}/toy/groups_099/*.hdf5"}
    source, found, _ = listed(**keys, **KEYS)
    for number, one in zip(range(6), found.values(), strict=True):
        truth, measured = snapshot_galaxy(0, number), source.measured(one)
        assert (measured["star_particles"], measured["log_mstar_msun"]) == pytest.approx(
            (200, truth.log_mstar_msun), abs=0.02
        )
        assert source.load(one).total_mag == pytest.approx(truth.mag, abs=0.05)
