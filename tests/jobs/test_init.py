"""`llr init simulation`: a study that gives the known answer, or names each fact that it still needs."""

import re
import shlex
import shutil

import fsspec
import numpy as np
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table
from typer.testing import CliRunner

import archive_images as archives
from builders import blob, noisy, write_fits
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.reference import SavedReference
from llrcore.rejects import Rejects
from llrcore.toy import snapshot, universe
from llrjobs.cli import app
from llrjobs.pipeline.check.examination import _require_agreement
from llrjobs.pipeline.inputs.selection import select_galaxies
from llrjobs.pipeline.inputs.snapshots import in_snapshot
from llrjobs.study.blanks import FILL_IN, blanks_in
from llrjobs.study.drafting.patterns import pattern_for
from llrjobs.study.settings import load_study
from particle_files import galaxy, joined, write_box, write_chunks, write_particles
from support import REPOSITORY, llr

MAG = 17.5
IMAGE = 10 ** (0.4 * (22.5 - MAG)) * blob()
STATED = {"BUNIT": "nanomaggy", "PIXSCALE": 0.2}
FIXTURE = REPOSITORY / "tests/fixtures/version-1"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


class Written:
    """The study that the command writes, and what it prints."""

    def __init__(self, *arguments, out="study.yaml"):
        words = ["init", "simulation", "--out", out, *map(str, arguments)]
        self.printed = CliRunner().invoke(app, words, catch_exceptions=False).output
        self.url = urls.resolve(out)
        self.text = urls.read(self.url).decode()
        self.values = yaml.safe_load(self.text)
        self.blanks = {place[-1] for place in blanks_in(self.values)}

    def filled(self, **answers):
        """Return the study once exactly these keys are answered. Until then it must be refused."""
        assert self.blanks == set(answers)
        text = self.text
        for key, answer in answers.items():
            with pytest.raises(InputError, match=rf"\.{key}: \w.{{30}}"):
                load_study(self.url)
            text = text.replace(f" {key}: {FILL_IN}", f" {key}: {answer}")
        urls.write(self.url, text.encode())
        return load_study(self.url)


def only(study):
    """Return the source of a study's one simulation, and its galaxies."""
    (entry,) = study.simulations.values()
    source = in_snapshot(entry, study)[0] if entry.snapshot else entry.source(study.survey, study.seed)
    return source, source.galaxies(Rejects("mine"))


def magnitudes(study):
    source, galaxies = only(study)
    return [source.load(one).total_mag for one in galaxies]


def images(folder, *names, cards=STATED):
    for name in names:
        write_fits(folder / name, IMAGE, **cards)


def ids(study, name="mine"):
    files = select_galaxies(study, name).files
    return dict(zip(files["id"], files["galaxy_id"], strict=True))


def plain(image=IMAGE, **cards):
    return lambda path, _: write_fits(path, image, **cards)


def two_images(path, image):
    path.parent.mkdir(exist_ok=True)
    hdus = [fits.ImageHDU(factor * image, name=name) for factor, name in ((2, "BARE"), (1, "DUSTY"))]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)


UNDIMMED = IMAGE / 0.2**2 * 1.05**3
PER_ANGSTROM = IMAGE * archives.JY_PER_NMGY * 1e-23 * 2.99792458e18 / 6180**2
FORMATS = {
    "skirt-broadband": (archives.write_broadband, {}),
    "skirt9": (archives.write_skirt9, {}),
    "skirt9 undimmed": (lambda *given: archives.write_skirt9(*given, rest_frame=True), {"redshift": 0.05}),
    "sunrise": (archives.write_sunrise, {"redshift": 0.05, "rest_frame": True}),
    "hsc-idealised": (archives.write_hsc_idealised, {}),
    "realsim": (archives.write_realsim_input, {}),
    "plain-fits": (plain(**STATED), {}),
    "plain-fits bare": (plain(), {"unit": "nanomaggy", "pixel_scale_arcsec": 0.2}),
    "plain-fits physical": (
        plain(UNDIMMED, BUNIT="nanomaggy/arcsec2", CDELT1=0.2 * archives.KPC_PER_ARCSEC, CUNIT1="kpc"),
        {"redshift": 0.05, "rest_frame": True},
    ),
    "plain-fits per wavelength": (
        plain(PER_ANGSTROM, BUNIT="erg/s/cm2/Angstrom", PIXSCALE=0.2),
        {"wavelength_um": 0.618},
    ),
    "plain-fits blurred": (plain(**STATED, PSF_FWHM=0.5), {"psf_fwhm_arcsec": 0.5}),
    "plain-fits cube": (plain(np.stack([2 * IMAGE, IMAGE]), PIXSCALE=0.2), {"plane": 1, "unit": "nMgy"}),
    "plain-fits extensions": (two_images, {"hdu": "DUSTY", "unit": "nMgy", "pixel_scale_arcsec": 0.2}),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_asks_for_just_what_it_lacks_and_then_has_its_magnitude(kind, here):
    write, answers = FORMATS[kind]
    for number in (1, 2):
        write(here / f"mine/{number}.fits", IMAGE)
    written = Written("mine")
    assert written.printed.startswith(f"mine: 2 images ({kind.split()[0]})")
    assert magnitudes(written.filled(**answers)) == pytest.approx([MAG] * 2, abs=0.01)


def test_images_with_sky_are_already_observed_and_need_their_psf(here):
    observed = noisy(IMAGE, np.random.default_rng(0))
    archives.write_hsc_realistic(here / "hsc/shalo_091-1_v0_HSC_GRIZY.fits", observed, blob(25, 2))
    archives.write_realsim_output(here / "realsim/1.fits", observed)
    write_fits(here / "plain/1.fits", observed)
    needs = {"hsc": set(), "realsim": {"psf_fwhm_arcsec"}}
    for name, blanks in (needs | {"plain": {"psf_fwhm_arcsec", "unit", "pixel_scale_arcsec"}}).items():
        written = Written(name, out=f"{name}.yaml")
        assert (written.values["simulations"][name]["already_observed"], written.blanks) == (True, blanks)
    with pytest.raises(InputError, match="--redshift means nothing for these files"):
        Written("hsc", "--redshift", 0.05)
    with pytest.raises(InputError, match=r"0\.168″, not the survey's 0\.396″"):
        Written("hsc", "--reference", FIXTURE / "reference")


def test_options_give_facts_and_are_refused_where_the_files_contradict_them(here):
    write_fits(here / "mine/1.fits", UNDIMMED)
    facts = ("--unit", "nMgy/arcsec2", "--pixel-scale-kpc", 0.2 * archives.KPC_PER_ARCSEC, "--redshift", 0.05)
    assert Written("mine", *facts, out="a.yaml").blanks == {"rest_frame"}
    assert magnitudes(Written("mine", *facts, "--rest-frame").filled()) == pytest.approx([MAG], abs=0.01)
    images(here / "stated", "1.fits")
    for options, problem in (
        (("--zero-point-mag", 25), "contradicts"),
        (("--pixel-scale-arcsec", 0.1), "gives 0.2"),
        (("--redshift", 0.05, "--rest-frame"), "needs a surface brightness"),
        (("--redshift", -1), "greater than 0"),
        (("--name", "observed"), "may not be named"),
    ):
        with pytest.raises(InputError, match=problem):
            Written("stated", *options, out="b.yaml")
    assert not (here / "b.yaml").exists()


@pytest.mark.parametrize(
    ("files", "answers", "expected"),
    [
        ("tng100", {}, [13.832]),
        ("skirt9/z05*", {"id_pattern": ""}, [16.012] * 2),  # they are one galaxy
        ("skirt9/d100*", {"redshift": 0.05}, [15.916]),
        ("skirt9/pre2024d100*", {"distance_mpc": 100, "rest_frame": True, "redshift": 0.05}, [15.916]),
        ("skirt9/pre2024z05*", {"distance_mpc": "", "rest_frame": False, "redshift": 0.05}, [16.012]),
        ("realsim", {}, [15.111, 15.113, 14.652]),
    ],
)
def test_real_mocks_have_their_published_magnitudes(data, files, answers, expected):
    study = Written(data / "mocks" / files).filled(**answers)
    assert magnitudes(study) == pytest.approx(expected, abs=0.02)


ILLUSTRIS_NAMES = "[x, y, z, vx, vy, vz, mass, formation_scale_factor, metallicity]"
ILLUSTRIS_RUN = "".join(
    f"\n      {line}" for line in ("hubble: 0.704", "omega_matter: 0.2726", "snapshot_redshift: 0")
)
UNITS = {"length_unit": "ckpc/h", "mass_unit": "1e10 Msun/h"}


@pytest.mark.parametrize(
    ("files", "answers", "stars"),
    [
        ("eagle", {"redshift": 0.05}, [2000, 7524]),
        ("simspin/colibre.hdf5", {"redshift": 0.05, "omega_matter": 0.306}, [935]),
        ("simspin/horizon_agn.hdf5", {}, [2000]),
        ("simspin/tng100*", {"redshift": 0.05}, [1996]),
        ("illustris1", {"redshift": 0.05, "names": ILLUSTRIS_NAMES + ILLUSTRIS_RUN} | UNITS, [13143, 15386]),
        ("camels", {"box_size": 25000, "cuts": "{star_particles: [500, null]}"} | UNITS, [656, 726, 569]),
    ],
)
def test_real_particles_have_their_stars(data, files, answers, stars):
    source, galaxies = only(Written(data / "particles" / files).filled(**answers))
    assert [len(source.particles(one).stars.mass_msun) for one in galaxies] == stars


@pytest.mark.parametrize(
    ("files", "problem"),
    [("api-cutouts", "holds no stars"), ("bc03", "no FITS images"), ("subfind", "no simulation")],
)
def test_real_files_that_are_no_simulation_are_refused(data, files, problem):
    with pytest.raises(InputError, match=problem):
        Written(data / "particles" / files)


def test_tables_of_stars_ask_for_their_units_and_any_unknown_columns(here):
    stars = galaxy()
    rows = Table([*stars.position.T, stars.mass, 0 * stars.mass + 5, stars.metallicity])
    for folder, age in (("ours", "age_gyr"), ("theirs", "age")):
        (here / folder).mkdir()
        rows.rename_columns(rows.colnames, ["x", "y", "z", "mass", age, "metallicity"])
        for name in ("alpha", "beta"):
            rows.write(here / folder / f"{name}.csv")
        (here / folder / "catalog.csv").write_text("id,log_mstar_msun\nalpha,10\nbeta,11\n")
        answers = {"columns": "{age_gyr: age}"} if age == "age" else {}
        written = Written(folder, "--redshift", 0.05, out=f"{folder}.yaml")
        study = written.filled(length_unit="kpc", mass_unit="Msun", **answers)
        source, galaxies = only(study)
        assert [source.particles(one).stars.age_gyr.mean() for one in galaxies] == [5, 5]
        assert list(select_galaxies(study, folder).catalog["log_mstar_msun"]) == [10, 11]


def stored(folder, files):
    for name, content in files:
        urls.write(f"{folder}/{name}", content)


@pytest.mark.parametrize(
    "given", ["box", "box/snapdir_099", "box/snapdir_099/snap_099.1.hdf5", "box/snapdir_099 box/groups_099"]
)
def test_the_toy_snapshot_finds_its_chunks_and_catalogue_and_runs_as_it_stands(here, given):
    stored(here, snapshot.snapshot_files(0, "box", galaxies=4, stars=50))
    written = Written(*given.split())
    assert written.values["simulations"] == {
        "box": {
            "snapshot": "box/snapdir_099/snap_099.*.hdf5",
            "catalog": {"format": "groupcat", "files": "box/groups_099/fof_subhalo_tab_099.*.hdf5"},
            "cuts": {"log_mstar_msun": [9.5, None]},
        }
    }
    source, galaxies = only(written.filled())
    assert [len(source.particles(one).stars.mass_msun) for one in galaxies] == [50] * 4


def test_snapshots_get_their_own_catalogues_and_a_missing_chunk_is_refused(here):
    for count, name in enumerate(("low", "high"), 1):
        centres = [(5000 * number, 6000, 7000) for number in range(1, count + 1)]
        write_box(here / name / "output", [[(centre, galaxy(centre=centre))] for centre in centres])
    study = Written("low", "high", "--redshift", 0.05).filled()
    assert [(name, len(ids(study, name))) for name in study.simulations] == [("low", 1), ("high", 2)]
    assert not any(entry.suite for entry in study.simulations.values())
    (here / "low/output/snap_099.3.hdf5").unlink()
    with pytest.raises(InputError, match="3 of its 4 chunks"):
        Written("low", out="other.yaml")


def test_snapshots_of_one_file_each_take_the_catalogue_of_their_number(here):
    for count, number in enumerate(("032", "033"), 1):
        centres = [(5000 + 20 * place, 6000, 7000) for place in range(count)]
        write_box(here / "made", [[(centre, galaxy(centre=centre)) for centre in centres]], chunks=2)
        stars = joined([*(galaxy(centre=centre) for centre in centres), galaxy(count=3)])
        write_particles(here / f"run/snap_{number}.hdf5", stars)
        for chunk in (0, 1):
            (here / f"made/fof_subhalo_tab_099.{chunk}.hdf5").rename(
                here / f"run/groups_{number}.{chunk}.hdf5"
            )
    study = Written("run", "--redshift", 0.05).filled()
    assert {name: len(ids(study, name)) for name in study.simulations} == {
        "run-snap_032": 1,
        "run-snap_033": 2,
    }


def test_cutouts_are_known_by_their_numbers(here):
    for number in (3, 17):
        write_particles(here / f"mine/cutout_{number}.hdf5", galaxy(number))
    (here / "mine.csv").write_text("SubfindID,sfr_msun_yr\n17,1\n3,2\n")
    catalog = select_galaxies(Written("mine", "--redshift", 0.05).filled(), "mine").catalog
    assert dict(zip(catalog["id"], catalog["sfr_msun_yr"], strict=True)) == {"17": 1, "3": 2}
    assert Written("mine", "--redshift", 0.05, "--band", "u", out="u.yaml").blanks == {"populations"}


def test_folders_of_one_name_all_stay_simulations(here):
    folders = ["x/p/a", "y/p/a", "a-1", "z/a"]
    for folder in folders:
        images(here / folder, "1.fits")
    entries = Written(*folders).values["simulations"]
    assert {name: entry["images"] for name, entry in entries.items()} == {
        name: f"{folder}/1.fits" for name, folder in zip(["a-2", "a-3", "a-1", "z-a"], folders, strict=True)
    }


def test_a_box_without_subfind_asks_for_a_catalogue_or_takes_a_table_of_centres(here):
    write_chunks(here / "chunks", galaxy())
    assert Written("chunks", "--redshift", 0.05, out="a.yaml").blanks == {"catalog"}
    stars = galaxy()
    stars.position[:] = np.random.default_rng(0).uniform(0, 9000, stars.position.shape)
    write_particles(here / "whole/box.hdf5", stars)
    (here / "ours.csv").write_text("id,x_mpc,y_mpc,z_mpc\n1,5,6,7\n")
    (here / "theirs.csv").write_text("halo,x,y,z\n1,5,6,7\n")
    for table, blanks in (("ours", set()), ("theirs", {"columns"})):
        written = Written("whole", f"{table}.csv", "--redshift", 0.05, out=f"{table}.yaml")
        assert (written.values["simulations"]["whole"]["snapshot"], written.blanks) == (
            "whole/box.hdf5",
            blanks,
        )


def test_folders_that_share_galaxies_are_a_suite_with_the_toy_universes_own_images(here):
    for name in universe.SUITE[:2]:
        stored(here / "toy", universe.simulation_files(0, name, 3))
    images(here / "toy/other", "a.fits", "b.fits")
    study = Written("toy/*").filled(unit="nanomaggy", pixel_scale_arcsec=0.198)
    suites = {name: entry.suite for name, entry in study.simulations.items()}
    assert suites == {"other": None, "structure-100": "structure", "structure-60": "structure"}
    entry = study.simulations["structure-60"]
    source, catalog = entry.source(study.survey, 0), select_galaxies(study, "structure-60").catalog
    found = [source.load(one).total_mag for one in source.galaxies(Rejects(""))]
    assert found == pytest.approx(list(catalog["true_mag"]), abs=0.1)  # the frame cuts off the outskirts
    shared = Written("toy/structure-100", "toy/structure-60", out="suite.yaml").values["defaults"]
    assert shared == {"unit": FILL_IN, "pixel_scale_arcsec": FILL_IN, "suite": "structure"}


@pytest.mark.parametrize(
    ("names", "galaxies"),
    [
        (["halo_{n}_v0.fits", "halo_{n}_v1.fits"], 3),
        (["halo{n}_faceon_total.fits", "halo{n}_i30_total.fits"], 3),
        (["halo_{n}/faceon.fits", "halo_{n}/edgeon.fits"], 3),
        (["halo_{n}/images/r.fits"], 3),
        (["halo_{n}/broadband_{n}.fits"], 3),
        (["snap99_sub{n}_inc30_az0_r.fits", "snap99_sub{n}_inc60_az90_r.fits"], 3),
    ],
)
def test_views_of_one_galaxy_count_once(here, names, galaxies):
    images(here / "mine", *(name.format(n=number) for name in names for number in (7, 8, 10)))
    found = ids(Written("mine").filled())
    assert (len(found), len(set(found.values()))) == (3 * len(names), galaxies)


@pytest.mark.parametrize(("choice", "galaxies"), [("views", 3), ("other galaxies", 6)])
def test_names_that_may_be_views_are_left_to_the_user_with_both_patterns(here, choice, galaxies):
    images(here / "mine", *(f"halo{number}_{word}.fits" for word in "ab" for number in range(3)))
    written = Written("mine")
    found = ids(written.filled(id_pattern=re.search(rf"For {choice}: +('.*')", written.text)[1]))
    assert (len(found), len(set(found.values()))) == (6, galaxies)


@pytest.mark.parametrize(
    ("names", "galaxies"),
    [
        ("halo{n}.fits halo{n}_dust.fits", 6),
        ("tng_{n}.fits eagle_{n}.fits", 6),
        ("img_{n}_0_sdss.fits img_{n}_1_sdss.fits", 6),
        ("snap98_sub{n}.fits snap99_sub{n}.fits", 6),
        ("snap98_sub{n}_v0.fits snap98_sub{n}_v1.fits snap99_sub{n}_v0.fits", 6),
        ("disc_snapshot_{n}.fits", 3),
        ("halo{n}_v0_dust.fits halo{n}_v1_dust.fits halo{n}_v0_bare.fits", 3),
        ("wind{n}/halo5.fits", 3),
        ("mesh{n}/halo5.fits", 3),
        ("halo{n}.fits halo{n}_dust.fits big_1{n}_{n}.fits", 9),
        ("view{n}/image.fits", 3),
        ("snap_{n}/faceon.fits snap_{n}/edgeon.fits", 3),
    ],
)
def test_files_that_may_repeat_a_galaxy_are_not_counted_until_the_user_says(here, names, galaxies):
    images(here / "mine", *(name.format(n=number) for name in names.split() for number in (7, 8, 10)))
    written = Written("mine")
    offered = re.search(r"For (?:other galaxies|all as they are): +('.*')", written.text)
    found = ids(written.filled(id_pattern=offered[1] if offered else ""))
    assert (len(found), len(set(found.values()))) == (3 * len(names.split()), galaxies)


def test_one_galaxys_particles_at_several_times_are_not_taken_for_several_galaxies(here):
    for number in (1, 2):
        write_particles(here / f"mine/snapshot_{number}.hdf5", galaxy())
    assert Written("mine", "--redshift", 0.05).blanks == {"id_pattern"}


def test_pooled_folders_may_be_views_and_are_offered_no_pattern_that_splits_views(here):
    for folder in ("faceon", "edgeon"):
        images(here / folder, "halo1.fits", "halo2.fits")
        images(here / f"{folder}2", "halo1_v0.fits", "halo1_v1.fits", "halo2_v0.fits")
    written = Written("faceon", "edgeon", "--name", "mine")
    found = ids(written.filled(id_pattern=re.search(r"For views: +('.*')", written.text)[1]))
    assert sorted(found.values()) == ["halo1", "halo1", "halo2", "halo2"]
    written = Written("faceon2", "edgeon2", "--name", "mine", out="other.yaml")
    assert written.blanks == {"id_pattern"}
    assert "For other galaxies" not in written.text


@pytest.mark.parametrize(
    "name", ["halo{n}_g.fits", "{n}_I.fits", "{n}-iband.fits", "{n}_F150W.fits", "g/{n}.fits"]
)
def test_files_named_after_another_band_are_not_read_as_r_unless_they_or_the_user_say_so(here, name):
    images(here / "mine", name.format(n=1), name.format(n=2))
    with pytest.raises(InputError, match="band by its name, not r"):
        Written("mine")
    assert Written("mine", "--band", "r").blanks == set()
    images(here / "stated", name.format(n=1), cards=STATED | {"FILTER": "r"})
    assert Written("stated", out="other.yaml").blanks == set()


@pytest.mark.parametrize("name", ["halo{n}_{band}.fits", "{band}/halo{n}.fits"])
def test_a_study_of_files_chosen_by_their_band_is_refused_for_another_band(here, name):
    images(
        here / "mine", *(name.format(n=number, band=band) for band in ("g", "r", "psf") for number in (1, 2))
    )
    written = Written("mine", "--band", "g")
    _, galaxies = only(written.filled())
    assert [one.source for one in galaxies] == [f"{here}/mine/{name.format(n=n, band='g')}" for n in (1, 2)]
    with pytest.raises(InputError, match="band is g, but the reference's is r"):
        require_agreement("study.yaml")
    assert Written("mine", "--reference", FIXTURE / "reference", out="r.yaml").filled().survey.band == "r"
    require_agreement("r.yaml")


def require_agreement(study):
    _require_agreement(load_study(study), SavedReference.at(str(FIXTURE / "reference")).method)


def test_an_unknown_band_and_folders_that_were_not_searched_are_noted(here):
    images(here / "mine", "1.fits", "more/2.fits")
    printed = Written("mine").printed
    assert "do not state their band" in printed
    assert "not searched, such as more" in printed


@pytest.mark.parametrize(
    ("given", "first", "suite", "out"),
    [
        ("weak fiducial strong", "weak", "variants", "variants"),
        ("strong slow/*.fits", "strong", "variants", "variants"),
        ("suite2 suite1", "suite2", "variants", "variants"),
        ("wind_strong wind_slow", "wind_strong", "wind", "wind"),
        ("weak other", "weak", None, "weak-other"),
    ],
)
def test_simulations_keep_their_order_and_name_their_suite_and_results(here, given, first, suite, out):
    for folder in (word.partition("/")[0] for word in given.split()):
        images(here / folder, *(["8.fits"] if folder == "other" else ["1.fits", "2.fits"]))
    written = Written(*given.split())
    entries = written.filled().simulations
    assert list(entries) == [word.partition("/")[0] for word in given.split()]
    assert entries[first].suite == suite
    assert f"--out out/{out}\n" in written.printed


def test_each_run_is_asked_for_its_own_layout(here):
    for folder in ("tng", "eagle"):
        (here / folder).mkdir()
        np.save(here / folder / "1.npy", np.ones((100, 6)))
    values = Written("tng", "eagle", "--redshift", 0.05).values
    assert values["defaults"] == {"redshift": 0.05}
    assert all("length_unit" in entry["layout"] for entry in values["simulations"].values())


@pytest.mark.parametrize(
    ("files", "given", "table"),
    [
        ("mine/tng_{n}.fits", "mine", "mine/eagle.csv"),
        ("mine/snap99_sub{n}.fits", "mine", "mine/catalog_snap50.csv"),
        ("mine/tng_{n}.fits mine/eagle_{n}.fits", "mine/tng*", "mine/catalog.csv"),
        ("mine/images/{n}.fits mine/sdss/{n}.fits", "mine/images", "mine/catalog.csv"),
    ],
)
def test_equal_ids_alone_do_not_make_a_table_the_catalogue(here, files, given, table):
    images(here, *(name.format(n=number) for name in files.split() for number in (0, 1)))
    (here / table).write_text("subhalo,log_mstar_msun\n1,11\n0,10\n")
    study = Written(given).filled(catalog=table)
    assert list(select_galaxies(study, "mine").catalog["log_mstar_msun"]) == [10, 11]


@pytest.mark.parametrize("columns", ["id,subhalo_id\n0,2\n1,0\n2,1\n", "id,sh\n0,0\n1,2\n3,1\n"])
def test_a_column_of_row_numbers_called_id_is_not_trusted(here, columns):
    images(here / "mine", "0.fits", "1.fits", "2.fits")
    (here / "mine/catalog.csv").write_text(columns)
    assert Written("mine").blanks == {"id"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("catalog.parquet", "no table", "catalog.parquet.*Parquet"),
        ("catalog.csv", "id,a\n1.23E+17,1\n1.24E+17,2\n", "lost digits"),
        ("catalog.csv", "id,a\n1,1\n1,2\n2,2\n", "different rows"),
    ],
)
def test_a_broken_catalogue_is_reported_with_its_cause(here, name, content, cause):
    images(here / "mine", "1.fits", "2.fits")
    (here / "mine" / name).write_text(content)
    written = Written("mine")
    assert re.search(cause, written.printed)
    assert written.filled().simulations["mine"].catalog is None
    with pytest.raises(InputError, match=cause):
        Written("mine", f"mine/{name}", out="other.yaml")


def test_a_snapshot_does_not_take_the_catalogue_of_another_run_in_its_folder(here):
    write_box(here / "runs", [[((5000, 6000, 7000), galaxy(centre=(5000, 6000, 7000)))]])
    for chunk in (here / "runs").glob("snap_099.*"):
        shutil.copy(chunk, chunk.with_name(f"warm_{chunk.name}"))
    assert "catalog" in Written("runs/warm*", "--redshift", 0.05).blanks


def test_a_name_pools_folders_and_asks_about_ids_that_repeat(here):
    for folder in ("part1", "part2", "part3"):
        images(here / folder, "1.fits", "2.fits")
    written = Written("part1", "part3", "--name", "mine")
    study = written.filled(id_pattern=re.search(r"other galaxies: ('.*')", written.text)[1])
    assert list(ids(study)) == ["part1-1.fits", "part1-2.fits", "part3-1.fits", "part3-2.fits"]


@pytest.mark.parametrize(
    ("own", "others"),
    [
        ("halo{n}_i30_total.fits", "halo{n}_i30_transparent.fits"),
        ("halo{n}.fits", "halo{n}_psf.fits"),
        ("halo{n}.fits", "psf.fits"),
        ("r_{n}.fits", "g_{n}.fits"),
    ],
)
def test_what_lies_beside_the_images_is_no_galaxy(here, own, others):
    images(here / "mine", *(name.format(n=number) for name in (own, others) for number in range(12)))
    written = Written("mine")
    assert len(ids(written.filled())) == 12
    assert "Left out" in written.printed
    with pytest.raises(InputError, match="looks like a PSF"):
        Written("mine/*.fits", out="other.yaml")


@pytest.mark.parametrize(
    ("names", "table", "key"),
    [
        ("{n}.fits", "mine/catalog.csv", "id"),
        ("{n:05}.fits", "mine.csv", "SubhaloID"),
        ("halo_{n}.fits", "mine/properties.fits", "subhalo"),
        ("halo_{n}_v0.fits halo_{n}_v1.fits", "mine_catalog.parquet", "id"),
        ("halo{n}_xy_total.fits halo{n}_xz_total.fits", "mine/halos.csv", "halo"),
        ("halo{n}_xy_total.fits", "mine/mine_props.csv", "id"),
        ("images/broadband_{n}.fits", "mine/galaxies.ecsv", "subfind_id"),
    ],
)
def test_a_catalogue_beside_the_files_gives_each_its_own_row(here, names, table, key):
    images(here / "mine", *(name.format(n=number) for name in names.split() for number in (0, 1, 2)))
    rows = {"rank": [0, 1, 2], key: [2, 0, 1], "log_mstar_msun": [12.0, 10.0, 11.0], "SFR": [-1.0, 0.0, 1.0]}
    if table.endswith(".parquet"):
        Table(rows).to_pandas().to_parquet(here / table)
    else:
        Table(rows).write(here / table)
    Table(rows | {"log_mstar_msun": [9.0] * 3}).write(here / "mine2.csv")
    catalog = select_galaxies(Written("mine").filled(), "mine").catalog
    assert list(catalog["log_mstar_msun"]) == list(np.repeat([10, 11, 12], len(names.split())))
    assert "sfr_msun_yr" not in catalog  # whether SFR is a logarithm is the user's to say


def test_a_catalogue_or_column_that_is_in_doubt_is_not_chosen(here):
    images(here / "mine", "0.fits", "1.fits")
    (here / "mine/a.csv").write_text("halo_id,subhalo_id,log_mstar_msun\n0,1,10\n1,0,11\n")
    assert Written("mine", "mine/a.csv", out="a.yaml").blanks == {"id"}
    (here / "mine/b.csv").write_text("id,log_mstar_msun\n0,10\n1,11\n")
    assert Written("mine", out="b.yaml").blanks == {"catalog"}
    assert Written("mine", "mine/b.csv", out="c.yaml").blanks == set()
    (here / "far.csv").write_text("id,log_mstar_msun\n5,10\n6,11\n")
    assert Written("mine", "far.csv", out="d.yaml").blanks == {"id"}
    images(here / "other", "0.fits", "1.fits")
    with pytest.raises(InputError, match=r"not clear which simulation \S+far\.csv"):
        Written("mine", "other", "far.csv")


def test_another_simulations_catalogue_is_not_taken(here):
    for folder in ("images", "other"):
        images(here / folder, "0.fits", "1.fits")
    (here / "other.csv").write_text("id,log_mstar_msun\n0,10\n1,11\n")
    entries = Written("images", "other").values["simulations"].values()
    assert [entry.get("catalog") for entry in entries] == [None, "other.csv"]


def test_a_pattern_selects_exactly_the_files_given_or_is_refused(here):
    rng, exact = np.random.default_rng(0), 0
    for trial in range(300):
        (folder := here / f"[{trial}]*").mkdir()
        pieces = ["a", "b", "1", "2", "10", "_", "[", "]", "*", "?", "!", "-", "^", "é"]
        paths = {folder / ("".join(rng.choice(pieces, rng.integers(1, 4))) + ".fits") for _ in range(5)}
        for path in paths:
            path.touch()
        near = sorted(map(str, paths))
        chosen = sorted(rng.choice(near, rng.integers(1, len(near) + 1), replace=False).tolist())
        try:
            pattern = pattern_for(chosen, lambda _, near=near: near)
        except InputError:
            assert 1 < len(chosen) < len(near)
        else:
            exact += 1
            assert [file.url for file in urls.find(pattern)] == chosen
    assert exact > 150


@pytest.mark.parametrize("chosen", ["gal*_r_*", "gal1?_*", "gal[25]_r_*", "*_g_9.fits"])
def test_what_a_shell_expands_is_found_again(here, chosen):
    names = [f"gal{number}_{band}_{number % 2 + 8}.fits" for number in range(25) for band in "gr"]
    for name in names:
        (here / name).touch()
    wanted = sorted(map(str, here.glob(chosen)))
    pattern = pattern_for(wanted, lambda _: [str(here / name) for name in names])
    assert [file.url for file in urls.find(pattern)] == wanted


@pytest.mark.parametrize(
    "name",
    ["a: b #c", "[1]*?", "~", "072", "null", 'it\'s "$(x)"', "two\nlines: 1", "é\u2028", "twins", "{id}"],
)
def test_odd_names_stay_text(here, name):
    images(here / name, f"{name}1.fits", f"{name}2.fits")
    (here / name / "catalog.csv").write_text('id,"odd\n: #"\n1,1\n2,2\n')
    written = Written(f"./{name}", out=(out := f"./{name}.yaml"))
    study = written.filled()
    (called,) = study.simulations
    assert called == name or not name.isprintable() or name == "twins"
    assert list(select_galaxies(study, called).files["source"]) == sorted(
        map(str, (here / name).glob("*.fits"))
    )
    command = written.printed[written.printed.index("llr check") : written.printed.index("  llr evaluate")]
    assert shlex.split(command)[:3] == ["llr", "check", out]


def test_nothing_is_overwritten(here):
    images(here / "mine", "1.fits")
    (here / "study.schema.json").write_text("mine")
    before = Written("mine").text
    (here / "link.yaml").symlink_to("nowhere.yaml")
    for out in ("study.yaml", "link.yaml"):
        with pytest.raises(InputError, match="exists already"):
            Written("mine", "--redshift", 0.1, out=out)
    assert ((here / "study.yaml").read_text(), (here / "study.schema.json").read_text()) == (before, "mine")
    (link := here / "mine/study.schema.json").symlink_to("nowhere.json")
    Written("mine", out="mine/study.yaml")
    assert link.is_symlink()


def test_only_a_few_of_many_files_are_read(here, monkeypatch):
    images(here, "one.fits")
    (here / "mine").mkdir()
    for number in range(2000):
        (here / f"mine/{number * 7919:x}.fits").hardlink_to(here / "one.fits")
    opened, original = [], fits.open
    monkeypatch.setattr(fits, "open", lambda *given, **keys: opened.append(1) or original(*given, **keys))
    assert Written("mine").printed.startswith("mine: 2,000 images")
    assert 0 < len(opened) <= 30


def test_files_and_the_study_may_be_in_a_bucket(here, bucket):
    images(here / "mine", "1.fits", "2.fits")
    (here / "mine/catalog.csv").write_text("id,log_mstar_msun\n1,10\n2,11\n")
    fsspec.filesystem("s3").put(str(here / "mine"), f"{bucket}/mine", recursive=True)
    stored(bucket, snapshot.snapshot_files(0, "box", galaxies=2, stars=50))
    for number, given in enumerate(("", "/*.fits")):
        study = Written(f"{bucket}/mine{given}", out=f"{number}.yaml").filled()
        assert list(select_galaxies(study, "mine").catalog["log_mstar_msun"]) == [10, 11]
    study = Written(bucket, out=f"{bucket}/study.yaml").filled()
    assert {name: len(ids(study, name)) for name in study.simulations} == {"mine": 2, "box": 2}


def test_the_printed_commands_are_refused_until_the_study_is_finished(here):
    (here / "mine").mkdir()
    for path in sorted((FIXTURE / "true").iterdir())[:3]:
        shutil.copy(path, here / "mine")
    written = Written("mine", "--reference", FIXTURE / "reference")
    check, evaluate = (shlex.split(line)[1:] for line in written.printed.splitlines()[-2:])
    for command in (check, evaluate):
        assert "simulations.mine.pixel_scale_arcsec: The width of a pixel" in llr(*command, code=2).stderr
    written.filled(unit="nanomaggy", pixel_scale_arcsec=0.198)
    assert "No errors found" in llr(*check).stdout
