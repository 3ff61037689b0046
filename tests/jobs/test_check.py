"""``llr check``, on small studies of known content."""

import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits

import archive_images as archive
from builders import blob, write_fits
from llrcore.errors import InputError
from llrcore.findings import blocking
from llrcore.imaging.convolution import moffat_psf
from llrjobs.cli.check import lines
from llrjobs.pipeline.check.costs import COSTS, estimate
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.inputs.selection import select_galaxies
from llrjobs.study.settings import load_study
from particle_files import galaxy as stars
from particle_files import write_particles
from support import REPOSITORY, llr

MAGS = (15, 16, 17)
RADIUS_PX = 5
NOISE_NMGY = 0.03


def write_study(folder, *, scale_arcsec=0.396, fainter_mag=0.0, **changes):
    """Three galaxies in nMgy, observed and simulated, and a field. The noise fades as they do."""
    rng, factor = np.random.default_rng(0), 10 ** (-0.4 * fainter_mag)
    disc = np.exp(-1.678 * np.hypot(*np.mgrid[-32:33, -32:33]) / RADIUS_PX)
    for number, mag in enumerate(MAGS):
        galaxy = disc / disc.sum() * 10 ** (0.4 * (22.5 - mag)) * factor
        write_fits(folder / f"mine/{number}.fits", galaxy)
        write_fits(folder / f"cutouts/{number}.fits", galaxy + rng.normal(0, NOISE_NMGY * factor, (65, 65)))
    write_fits(folder / "field.fits", rng.normal(0, NOISE_NMGY * factor, (256, 256)))
    write_fits(folder / "psf.fits", moffat_psf(3))
    calibrated = {"zero_point_mag": 22.5, "pixel_scale_arcsec": scale_arcsec}
    return {
        "observed": {"images": "cutouts/*.fits", "psf": "psf.fits", **calibrated},
        "sky": {"fields": "field.fits", **calibrated},
        "simulations": {"mine": {"images": "mine/*.fits", **calibrated}},
    } | changes


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    return folder, write_study(folder)


def load(folder, content, **entries):
    """Load a study after changing some keys of `observed`, `sky` or the simulation `mine`."""
    changed = {name: content[name] | entries.get(name, {}) for name in ("observed", "sky") if name in content}
    changed["simulations"] = {"mine": content["simulations"]["mine"] | entries.get("mine", {})}
    (folder / "study.yaml").write_text(yaml.safe_dump(content | changed))
    return load_study(str(folder / "study.yaml"))


def check(study):
    examination = Examination(study)
    return examination, *examination.look()


def judged(files, **entries):
    """The messages that block, and those that warn by their code."""
    findings = check(load(*files, **entries))[2]
    return SimpleNamespace(
        errors=[one.message for one in findings if one.severity == "blocking"],
        warnings={one.finding: one.message for one in findings if one.severity == "warning"},
    )


def test_the_command_prints_what_the_files_hold_and_neither_writes_nor_loads_tensorflow(files):
    folder, content = files
    load(folder, content | {"name": "[bold]x[/bold]"})
    before = sorted(folder.rglob("*"))
    code = "import atexit, sys, llrjobs.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    text = subprocess.check_output([sys.executable, "-c", code, "check", "study.yaml"], cwd=folder, text=True)
    *printed, modules = text.splitlines()
    assert not {"tensorflow", "keras"} & set(modules.split())
    assert sorted(folder.rglob("*")) == before
    observed, sky, mine = "\n".join(printed).split("\n\n")[1:4]
    assert printed[0].startswith("[bold]x[/bold]: SDSS r")
    assert "3 images, 3 read" in observed
    assert "zero point 22.50 mag" in observed
    assert float(sky.split("sky noise")[1].split()[0]) == pytest.approx(NOISE_NMGY, rel=0.02)
    assert "16.0 (15.0 to 17.0)" in mine
    assert "16.0 (15.0 to 17.0)" in observed
    assert float(mine.split("radius")[1].split("″")[0]) == pytest.approx(RADIUS_PX * 0.396, rel=0.03)
    assert printed[-2].startswith("Rough estimate")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"mine": {"zero_point_mag": 28.24}}, "mine: its median magnitude is 21.7, 5.[78] fainter"),
        ({"mine": {"zero_point_mag": 18}}, "4.5 brighter"),
        ({"mine": {"zero_point_mag": None, "unit": "Jy"}}, "check its unit"),
        ({"mine": {"zero_point_mag": None}}, "has no calibration"),
        ({"mine": {"images": "nowhere/*.fits"}}, "mine: no file matches"),
        ({"mine": {"images": "cutouts/*.fits"}}, "set `already_observed"),
        ({"observed": {"zero_point_mag": 25}}, "that of the `sky` fields"),
        ({"observed": {"zero_point_mag": 16.8}, "sky": {"zero_point_mag": 16.8}}, "where SDSS's is"),
        ({"observed": {"zero_point_mag": 28.2}, "sky": {"zero_point_mag": 28.2}}, "where SDSS's is"),
    ],
)
def test_a_wrong_unit_or_an_empty_glob_stops_a_run(files, entries, message):
    with pytest.raises(InputError, match=message):
        Examination(load(*files, **entries)).findings(refuse=True)


def test_a_lifted_error_is_a_warning_unless_nothing_can_be_read(files):
    lifted = Examination(load(*files, mine={"zero_point_mag": 18})).findings(refuse=False)
    assert [(one.dataset, one.finding, one.severity) for one in lifted] == [
        ("mine", "unlike_observed", "warning")
    ]
    with pytest.raises(InputError, match="has no calibration"):
        Examination(load(*files, mine={"zero_point_mag": None})).findings(refuse=False)


def test_all_errors_are_given_at_once_and_absent_files_point_to_fetch(files):
    folder, content = files
    fetch = {"simulations": {"mine": {"into": "tng", "simulation": "TNG100-1", "snapshot": 95}}}
    entries = {"observed": {"zero_point_mag": None}, "mine": {"images": "tng/*.fits"}}
    first, second = judged((folder, content | {"fetch": fetch}), **entries).errors
    assert "has no calibration" in first
    assert "run `llr fetch`" in second


@pytest.mark.parametrize(
    ("change", "entries", "key"),
    [
        ({"sise": "small"}, {}, "size"),
        ({"survey": {"bands": "r"}}, {}, "band"),
        ({"training": {"step": 5}}, {}, "steps"),
        ({}, {"mine": {"zeropoint_mag": 22.5}}, "zero_point_mag"),
        ({}, {"mine": {"catalog": {"file": "a.csv", "tabel": "a"}}}, "table"),
    ],
)
def test_a_misspelt_key_gets_the_right_one(files, change, entries, key):
    with pytest.raises(InputError, match=f"did you mean `{key}`"):
        load(files[0], files[1] | change, **entries)


OBSERVED_MOCKS = {"images": "cutouts/*.fits", "already_observed": True, "psf_fwhm_arcsec": 1.2}


def test_what_may_be_meant_is_only_a_warning(files):
    larger, observed = judged(files, mine={"pixel_scale_arcsec": 0.55}), judged(files, mine=OBSERVED_MOCKS)
    assert larger.errors == observed.errors == []
    assert "outside its range of size" in larger.warnings["poor_overlap"]
    assert "no control covers" in observed.warnings["already_observed"]


@pytest.mark.parametrize(
    ("keys", "message", "stops"),
    [
        ({"zero_point_mag": 25}, "2.5 mag fainter", False),
        (OBSERVED_MOCKS | {"psf_fwhm_arcsec": 1.4}, "its PSF is 1.4″", False),
        (OBSERVED_MOCKS | {"zero_point_mag": 22.2}, "its noise is 0.0", False),
        (OBSERVED_MOCKS | {"zero_point_mag": 24}, "its noise is 0.00", True),
        ({"pixel_scale_arcsec": 1.2}, "cannot hold the structure", True),
        ({"images": "cropped/*.fits"}, "its frame ends", True),
        ({"psf_fwhm_arcsec": 2.5}, "has removed detail", True),
    ],
)
def test_what_would_give_a_wrong_verdict_denies_it_or_stops_the_run(files, keys, message, stops):
    write_fits(files[0] / "cropped/0.fits", blob(31, 10) * 1000)
    assert message in judged(files, mine=keys).errors[0]
    examination = Examination(load(*files, mine=keys))
    if stops:
        with pytest.raises(InputError, match=message):
            examination.findings(refuse=True)
    else:
        assert message in blocking(examination.findings(refuse=True))[0].message


def test_a_psf_that_a_header_shows_must_be_stated(files):
    write_fits(files[0] / "blurred/0.fits", blob() * 300, PSF_FWHM=0.8)
    assert "already holds a PSF (PSF_FWHM" in judged(files, mine={"images": "blurred/*.fits"}).errors[0]
    assert judged(files, mine={"images": "blurred/*.fits", "psf_fwhm_arcsec": 0.8}).errors == []


def test_names_that_look_like_views_need_an_answer(files):
    for galaxy in range(3):
        for view in range(3):
            write_fits(files[0] / f"views/halo_{galaxy}_v{view}.fits", blob() * (300 + galaxy + view / 3))
    keys = {"images": "views/*.fits"}
    (error,) = judged(files, mine=keys).errors
    together, apart = re.search("id_pattern: '(.*?)'", error)[1], re.search("such as `(.*)`", error)[1]
    for pattern, count in ((together, 3), (apart, 9)):
        answered = judged(files, mine=keys | {"id_pattern": pattern})
        assert answered.errors == []
        assert f"it has {count} galaxies" in answered.warnings["too_few_galaxies"]


def test_repeated_ids_that_would_stop_the_run_are_foretold(files):
    (error,) = judged(files, mine={"id_pattern": "fits"}).errors
    assert "2 of its 3 files are rejected unread" in error


def test_a_damaged_reference_is_found_and_ignored_observed_galaxies_are_named(files, tmp_path):
    reference = shutil.copytree(REPOSITORY / "tests/fixtures/version-2/reference", tmp_path / "reference")
    load(*files)
    printed = llr("check", files[0] / "study.yaml", "--reference", reference).stdout
    assert "`observed` galaxies are not used" in printed
    assert "a run will give no verdict for mine" in printed
    assert printed.index("Warning: mine:") < printed.index("About the reference:") < printed.index("not used")
    network = next(reference.rglob("network.npz"))
    network.write_bytes(network.read_bytes()[::-1])
    assert network.name in llr("check", files[0] / "study.yaml", "--reference", reference, code=2).stderr


def with_catalogs(files, **simulated):
    """Give both sets the masses that go with their magnitudes, and the simulation more columns."""
    table = pd.DataFrame({"id": range(3), "log_mstar_msun": [10.9, 10.4, 9.9]})
    table.to_csv(files[0] / "observed.csv", index=False)
    table.assign(**simulated).to_csv(files[0] / "mine.csv", index=False)
    return {"observed": {"catalog": "observed.csv"}, "mine": {"catalog": "mine.csv"}}


def test_masses_tell_a_wrong_unit_from_a_fainter_population(files):
    per_arcsec2 = {"zero_point_mag": None, "unit": "nanomaggy/arcsec2"}  # 2.0 mag on these pixels
    assert "2.0 mag fainter than the observed" in judged(files, mine=per_arcsec2).errors[0]
    entries = with_catalogs(files)
    right = judged(files, **entries)
    assert right.errors == []
    assert right.warnings.keys() <= {"poor_overlap", "too_few_galaxies"}
    entries["mine"] |= per_arcsec2
    assert "at equal stellar mass, it is 2.0 mag fainter" in judged(files, **entries).errors[0]
    with_catalogs(files, log_mstar_msun=[10.0, 9.5, 9.0])
    dwarfs = judged(files, **entries)
    assert dwarfs.errors == []
    assert dwarfs.warnings.keys() <= {"poor_overlap", "too_few_galaxies"}
    giants = with_catalogs(files, log_mstar_msun=[11.9, 11.4, 10.9])  # whose error hides among the observed
    assert "at equal stellar mass, it is 2.1 mag fainter" in judged(files, **giants).errors[0]


def test_particles_get_their_own_advice_with_both_redshifts(files):
    folder, content = files
    write_particles(folder / "stars/1.hdf5", stars())
    (folder / "near.csv").write_text("id,redshift\n0,0.01\n1,0.02\n2,0.04\n")
    simulations = {"mine": {"particles": "stars/*.hdf5", "redshift": 0.19}}
    found = check(load(folder, content | {"simulations": simulations}, observed={"catalog": "near.csv"}))
    (message,) = (one.message for one in found[2] if one.finding in ("unlike_observed", "poor_overlap"))
    assert "`redshift` (it is placed at 0.19; the observed median is 0.02)" in message
    assert "zero_point_mag" not in message
    assert re.findall(r"\n  redshift +(.*)", "\n".join(lines(*found, 1))) == ["0.02 (0.01 to 0.04)", "0.19"]


def test_a_simulation_must_have_its_catalogues_apparent_magnitudes(files):
    assert judged(files, **with_catalogs(files, mag=[-22, -21, -20])).errors == []
    (error,) = judged(files, **with_catalogs(files, mag=np.add(MAGS, 1.2))).errors
    assert "1.2 mag brighter than the catalogue's" in error


@pytest.mark.parametrize("scale", [0.396 / 3600, 396])
def test_a_pixel_size_in_another_unit_is_an_error(files, scale):
    assert "check the unit of its pixel size" in judged(files, mine={"pixel_scale_arcsec": scale}).errors[0]


def test_a_run_mentions_a_catalogue_only_if_it_has_gaps(files):
    for masses, noted in (([10, 10, 10], False), ([10, -99, 10], True)):
        study = load(*files, **with_catalogs(files, log_mstar_msun=masses))
        assert bool(select_galaxies(study, "mine").notes) == noted
        assert "Note: mine: 3 rows kept" in "\n".join(lines(*check(study), 1))


def test_a_few_bad_files_are_counted_and_stop_nothing(tmp_path):
    content = write_study(tmp_path, max_reject_fraction=0.3)
    (tmp_path / "mine/cut.fits").write_bytes((tmp_path / "mine/0.fits").read_bytes()[:9000])
    write_fits(tmp_path / "cutouts/blank.fits", np.full((96, 96), np.nan))
    examination, inputs, findings = check(load(tmp_path, content))
    assert blocking(findings) == []
    assert [len(one.unusable) for one in inputs.readings] == [1, 0, 1]
    assert "cut.fits: the file is cut short" in "\n".join(lines(examination, inputs, findings, 1))
    stricter = blocking(check(load(tmp_path, content | {"max_reject_fraction": 0.2}))[2])
    assert [one.finding for one in stricter] == ["too_many_rejects"] * 2


def test_a_deep_jwst_study_at_high_redshift_passes(tmp_path):
    survey = {"preset": "jwst", "band": "F444W", "pixel_scale_arcsec": 0.03, "electrons_per_nmgy": 1e7}
    content = write_study(tmp_path, scale_arcsec=0.03, fainter_mag=9, survey=survey)
    _, inputs, findings = check(load(tmp_path, content))
    assert {one.finding for one in findings} <= {"poor_overlap", "too_few_galaxies"}
    assert inputs.values("observed", "mag").median() == pytest.approx(25, abs=0.05)


def test_simulations_alone_are_checked_without_a_reference(tmp_path):
    archive.write_sunrise(tmp_path / "broadband_1.fits", blob() * 1000)
    content = {"simulations": {"mine": {"images": "*.fits", "redshift": 0.05, "rest_frame": True}}}
    text = "\n".join(lines(*check(load(tmp_path, content)), 1))
    assert all(words in text for words in ("Pass --reference", "sunrise, r_SDSS.res", " 15.0\n", "No errors"))


def test_the_estimate_grows_with_the_size_of_simulated_images(tmp_path):
    content = write_study(tmp_path)
    small = estimate(*check(load(tmp_path, content))[:2], workers=1).seconds
    for path in (tmp_path / "mine").iterdir():
        fits.writeto(path, np.pad(fits.getdata(path), 500), overwrite=True)
    large = estimate(*check(load(tmp_path, content))[:2], workers=1).seconds
    assert large - small == pytest.approx(len(MAGS) * (1065**2 - 65**2) * COSTS["simulated pixel"].seconds)


def test_the_estimate_grows_with_the_training_budget(files):
    folder, content = files
    inputs = check(load(folder, content))[1]
    seconds = []
    for steps in (1000, 3000):
        study = load(folder, content | {"training": {"steps": steps, "batch_size": 10}})
        seconds.append(estimate(Examination(study), inputs, workers=1).seconds)
    assert seconds[1] - seconds[0] == pytest.approx(2 * 2000 * 10 * COSTS["small training image"].seconds)


def test_the_real_sample_passes_with_a_warning_of_its_faint_simulation(data):
    study = load_study(str(REPOSITORY / "examples/sdss-sample.yaml"), data_root=str(data))
    _, inputs, findings = check(study)
    assert [one.count for one in inputs.readings] == [120, 101, 229, 11, 22]
    assert [one.name for one in inputs.readings[:2]] == ["observed (entry 1)", "observed (entry 2)"]
    assert [(one.dataset, one.finding, one.severity) for one in findings if one.severity != "note"] == [
        *[("observed", "uncertain_psf", "warning")] * 2,
        ("illustris-1", "poor_overlap", "warning"),
    ]
