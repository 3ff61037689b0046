"""Galaxies cut from whole fields: which field, which pixels, which sky, and what bad files do."""

import resource
import shutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table

from archive_fields import SDSS_SHAPE, discs, field_nmgy, on_sky, wcs_cards, write_das, write_das_field
from builders import PSF, write_fits
from llrcore.errors import InputError
from llrcore.imaging.background import subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.fit import fit_sersic
from llrcore.io import urls
from llrcore.io.manifest import FolderWriter
from llrcore.observe.field_sky import read_sky
from llrcore.shards import read_records
from llrcore.surveys.units import magnitude
from llrjobs.pipeline.inputs.records import records_of
from llrjobs.pipeline.inputs.selection import select_galaxies, select_sky
from llrjobs.pipeline.planner import select
from llrjobs.study.settings import load_study

FIELDS = [(756, 3, 301), (756, 3, 302), (1350, 5, 22)]
APERTURE_ARCSEC = 4.63
"""The radius of the sixth of photoObj's apertures."""
PLAIN = {"zero_point_mag": 22.5, "psf_fwhm_arcsec": 1.4}


@pytest.fixture(scope="module")
def das(tmp_path_factory):
    """A DAS tree of three fields, and its galaxies. Tests must not change them."""
    root = tmp_path_factory.mktemp("das")
    return root, write_das(root, FIELDS, 10, np.random.default_rng(0))


def study_of(folder, fields, galaxies, *, entry=(), **settings):
    galaxies.to_csv(folder / "galaxies.csv", index=False)
    observed = {"fields": str(fields), "catalog": "galaxies.csv", **dict(entry)}
    (folder / "study.yaml").write_text(
        yaml.safe_dump({"observed": observed, "sky_patches": 40, "test_fraction": 0.3, **settings})
    )
    return str(folder / "study.yaml")


def small_sky(folder):
    write_fits(folder / "sky.fits", field_nmgy((512, 640), pd.DataFrame(), np.random.default_rng(0)))
    return {"fields": "sky.fits", **PLAIN}


def prepared(study, out, planned=lambda: None):
    """Run the steps that come before training, and return their plan."""
    plan = select(study, out=str(out), check=False)
    planned()
    for step in ("sky", "prepare-observed", "calibrate"):
        for task in plan.tasks[step]:
            writer = FolderWriter(task.folder, task.key)
            import_module(f"llrjobs.pipeline.steps.{step.replace('-', '_')}").run(
                plan, task, writer, lambda _: None
            )
            writer.finish()
    return plan


def cut_out(study, galaxy):
    reader = study.reader()
    return reader.cut(reader.open(galaxy), galaxy)


def listed(study):
    return records_of("observed", select_galaxies(study, "observed").files, study)


def fitted(cutout):
    observation = cutout.observation
    stamp = subtract_sky(observation.image)
    return fit_sersic(stamp, cutout.psf, electrons_per_nmgy=observation.electrons_per_nmgy).profile


def apart_deg(a, b):
    return np.abs((np.asarray(a) - b + 90) % 180 - 90)


def test_galaxies_cut_from_a_real_frame_have_sdss_own_positions_magnitudes_and_angles(data, tmp_path):
    objects = Table(fits.getdata(data / "fields/complete/photoObj-000094-1-0012.fits"))
    r = {
        name: np.array(objects[name][:, 2], float)
        for name in objects.colnames
        if objects[name].shape[1:] == (5,)
    }
    model = {
        name: np.where(r["FRACDEV"] > 0.5, r[name % "DEV"], r[name % "EXP"])
        for name in ("AB_%s", "PHI_%s_DEG", "THETA_%s")
    }
    galaxies = pd.DataFrame(
        {
            "id": np.array(objects["OBJID"], str),
            "ra_deg": np.array(objects["RA"], float),
            "dec_deg": np.array(objects["DEC"], float),
            "mag": r["CMODELMAG"],
            "re_arcsec": model["THETA_%s"],
            "sersic_n": 1 + 3 * r["FRACDEV"],
            "axis_ratio": model["AB_%s"],
            "position_angle_deg": model["PHI_%s_DEG"],
            "column": r["COLC"],
            "row": r["ROWC"],
            "blended": np.array(objects["PARENT"]) >= 0,
            "aperture_nmgy": np.array(objects["APERFLUX"][:, 2, 5], float),
        }
    )[(objects["OBJC_TYPE"] == 3) & (objects["NCHILD"] == 0) & (r["CMODELMAG"] < 20)]
    galaxies = galaxies.query("32 < row < 1457 and 32 < column < 2016")
    study = load_study(
        study_of(tmp_path, data / "fields/complete/*-000094-*", galaxies, entry={"twins": "catalog"})
    )
    files, truth = listed(study), galaxies.set_index("id")
    image, mags, offsets_px, turns_deg = (
        study.reader().open(files[0]),
        [],
        [],
        [],
    )
    aperture = (APERTURE_ARCSEC / 0.396 + 0.5 - np.hypot(*(np.indices((128, 128)) - 64))).clip(0, 1)
    for row in files:
        cutout, known = study.reader().cut(image, row), truth.loc[row.id]
        local = image.psfield.at(row=known["row"], column=known["column"])
        assert np.abs(cutout.psf - local).max() < 1e-3 * local.max()
        # Light in an aperture depends on no model, but SDSS takes the neighbours of a blend out of it first.
        if not known["blended"]:
            light_nmgy = (subtract_sky(cutout.observation.image).image * aperture).sum()
            mags.append(magnitude(light_nmgy) - magnitude(known["aperture_nmgy"]))
        if known["mag"] < 19:
            profile = fitted(cutout)
            # SDSS puts the first pixel's centre at 0.5.
            x, y = (known[name] % 1 - 0.5 for name in ("column", "row"))
            offsets_px.append(np.hypot(profile.x_px - x, profile.y_px - y))
            if known["axis_ratio"] < 0.7:
                turns_deg.append(apart_deg(np.degrees(profile.angle_rad), cutout.profile["angle_deg"]))
    assert len(files) == len(galaxies)
    assert min(len(mags), len(offsets_px), len(turns_deg)) >= 10
    # The two sky levels differ by about 0.001 nMgy a pixel, which is 0.03 mag in this aperture at r = 19.5.
    assert np.median(np.abs(mags)) < 0.03
    assert np.median(offsets_px) < 0.15
    assert np.median(turns_deg) < 5


@pytest.mark.parametrize("known", [["run", "camcol", "field"], ["id"], []], ids=["columns", "objid", "wcs"])
def test_galaxies_come_out_of_a_das_tree_as_they_went_in(das, tmp_path, known):
    root, truth = das
    truth = truth if "id" in known else truth.assign(id="g" + truth["id"])
    columns = {"id", "ra_deg", "dec_deg", "mag", "re_arcsec", "sersic_n", "axis_ratio", "position_angle_deg"}
    galaxies = truth[list(columns | set(known))]
    study = load_study(study_of(tmp_path, root / "**/fpC-*", galaxies, entry={"twins": "catalog"}))
    files = listed(study)
    assert len(files) == len(truth)
    for row in {one.file: one for one in files[::-1]}.values():
        cutout, true = cut_out(study, row), truth.set_index("id").loc[row.id]
        profile = fitted(cutout)
        assert magnitude(profile.flux_nmgy) == pytest.approx(true["mag"], abs=0.03)
        assert (profile.x_px, profile.y_px) == pytest.approx(
            (true["x_px"] - round(true["x_px"]), true["y_px"] - round(true["y_px"])), abs=0.06
        )
        # North turns by up to 0.1° across a field at 40°, which the builder leaves out.
        assert apart_deg(cutout.profile["angle_deg"], true["angle_deg"]) < 0.2
        np.testing.assert_allclose(cutout.psf, PSF, atol=1e-7)


def test_a_psfield_is_found_in_the_sas_tree_and_other_bands_are_left(data, tmp_path):
    for name, folder in {
        "complete/frame-r-000094-1-0012.fits.bz2": "photoObj/frames/301/94/1",
        "unusable/frame-g-000094-1-0012.fits.bz2": "photoObj/frames/301/94/1",
        "complete/psField-000094-1-0012.fit": "photo/redux/301/94/objcs/1",
    }.items():
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / urls.name(name)).symlink_to(data / "fields" / name)
    galaxies = pd.DataFrame(
        {"id": ["a"], "ra_deg": 336.66, "dec_deg": -0.93, "run": 94, "camcol": 1, "field": 12}
    )
    study = load_study(study_of(tmp_path, "photoObj/frames/**/frame-*", galaxies))
    (row,) = listed(study)
    assert "frame-r-" in row.file
    assert row.psfield == f"{tmp_path}/photo/redux/301/94/objcs/1/psField-000094-1-0012.fit"
    (tmp_path / row.psfield).unlink()
    (bare,) = listed(study)
    cutout = cut_out(study, bare)
    assert cutout.psf_origin.source == "field_stars"
    assert effective_fwhm_px(cutout.psf) * 0.396 == pytest.approx(1.6, rel=0.03)


def test_of_overlapping_fields_the_one_with_most_room_is_used_and_the_rest_are_counted(tmp_path):
    shape, rng = (300, 300), np.random.default_rng(0)
    left = wcs_cards(10, -30, shape)
    right = left | {"CRPIX1": left["CRPIX1"] - 200}
    for name, cards in (("left", left), ("right", right), ("no-wcs", {})):
        write_fits(tmp_path / f"fields/{name}.fits.bz2", rng.normal(size=shape).astype("float32"), **cards)
    x, y = np.array([240, 260, 32, 31, 900, np.nan]), np.full(6, 150)
    galaxies = pd.DataFrame({"id": list("abcdef"), **on_sky(left, x, y, np.zeros(6))})
    study = load_study(study_of(tmp_path, "fields/*", galaxies, entry=PLAIN))
    selection = select_galaxies(study, "observed")
    assert dict(zip(selection.files["id"], selection.files["shard"], strict=True)) == {
        "a": "left",
        "b": "right",
        "c": "left",
    }
    notes = " ".join(one.message for one in selection.notes)
    assert all(part in notes for part in ("has no WCS", "1 rows of", "2 of 6 rows", "within 32 pixels"))
    at_edge = cut_out(study, listed(study)[2]).observation.image
    assert np.isnan(at_edge[:, :32]).all()
    np.testing.assert_allclose(at_edge[:, 32:], fits.getdata(tmp_path / "fields/left.fits.bz2")[86:214, :96])


def test_a_mosaic_gives_the_library_its_middle_rows_and_its_galaxies_keep_their_places(tmp_path, monkeypatch):
    image, cards = np.random.default_rng(0).normal(size=(1000, 600)), wcs_cards(10, 0, (1000, 600))
    write_fits(tmp_path / "mosaic.fits", image, **cards)
    monkeypatch.setattr("llrcore.observe.field_sky._MOST_SKY_PX", 600 * 600)
    galaxies = pd.DataFrame([{"id": "a", **on_sky(cards, 300, 400)}])
    study = load_study(study_of(tmp_path, "mosaic.fits", galaxies, entry=PLAIN))
    (row,) = records_of("sky", select_sky(study, select_galaxies(study, "observed")), study)
    field, layout = read_sky(row, study.reader(sky=True))
    np.testing.assert_array_equal(field.image, image[200:800])
    assert [sum(layout.is_taken(300, y, split) for split in ("train", "test")) for y in (200, 400)] == [1, 0]


def test_a_bucket_of_named_fields_is_planned_without_reading_or_walking_it(bucket, tmp_path, monkeypatch):
    import s3fs

    galaxies = pd.DataFrame({"run": 100 + np.arange(30), "camcol": 1 + np.arange(30) % 6, "field": 11})
    galaxies = galaxies.assign(id=galaxies["run"], ra_deg=galaxies["run"], dec_deg=0)
    for run, camcol in zip(galaxies["run"], galaxies["camcol"], strict=True):
        urls.write(f"{bucket}/{run}/40/corr/{camcol}/fpC-{run:06d}-r{camcol}-0011.fit.gz", b"")
        urls.write(f"{bucket}/{run}/40/objcs/{camcol}/psField-{run:06d}-{camcol}-0011.fit", b"")
    study = load_study(study_of(tmp_path, f"{bucket}/*/*/corr/*/fpC-*", galaxies, sky_fields=7))
    requests, call = [], s3fs.S3FileSystem._iterdir
    monkeypatch.setattr(s3fs.S3FileSystem, "_iterdir", lambda *a, **k: requests.append(a) or call(*a, **k))
    selection = select_galaxies(study, "observed")
    assert selection.files["psfield"].str.contains("/objcs/").sum() == 30
    assert len(select_sky(study, selection)) == 7
    assert 0 < len(requests) <= 2


def test_each_field_is_read_once_and_shards_change_no_pixel(das, tmp_path, monkeypatch):
    root, galaxies = das[0], das[1].query("run == 756")
    reads, read = [], urls.read
    monkeypatch.setattr(urls, "read", lambda url, **part: reads.append(url) or read(url, **part))
    pixels = []
    for shard_size in (400, 1):
        study = study_of(tmp_path, root / "**/fpC-*", galaxies, shard_size=shard_size, sky_fields=1)
        plan = prepared(study, tmp_path / str(shard_size), planned=reads.clear)
        # One more reading makes the sky library.
        assert sum("fpC" in url for url in reads) == 2 + 1
        assert len(plan.tasks["prepare-observed"]) > 1 or shard_size == 400
        assert plan.reference.members()["own_sky"].all()
        pixels.append(
            {
                (name, key): arrays["pixels"].tobytes()
                for task in plan.tasks["prepare-observed"]
                for name in ("train-observed", "train-sersic", "scored")
                for key, arrays in read_records(task.results(), name).items()
            }
        )
    assert len(pixels[0]) > 2 * len(galaxies)
    assert pixels[0] == pixels[1]


def test_bad_fields_and_bad_rows_are_rejects(das, tmp_path):
    root, galaxies = tmp_path / "das", das[1].copy()
    shutil.copytree(das[0], root)
    cards = wcs_cards(50, 0, SDSS_SHAPE)
    paths = {
        field: write_das_field(root, np.zeros(SDSS_SHAPE), cards, run=9, camcol=1, field=field)
        for field in range(4)
    }
    paths[0].write_bytes(paths[0].read_bytes()[:100_000])
    write_fits(paths[1], np.full(SDSS_SHAPE, np.nan, "float32"), RUN=9, CAMCOL=1, FILTER="r", **cards)
    (root / "9/40/objcs/1/psField-000009-1-0002.fit").unlink()
    (root / "9/40/calibChunks/1/tsField-000009-1-40-0003.fit").unlink()
    names = ["cut", "blank", "no-psf", "no-calibration"]
    lost = galaxies[:4].assign(
        id=names, run=9, camcol=1, field=range(4), ra_deg=50 + np.arange(4) / 100, dec_deg=0
    )
    galaxies.loc[:3, "id"] = ["zero", "sentinel", "edge", "outside"]
    galaxies.loc[:1, "re_arcsec"] = [0, -999]
    own = fits.getheader(root / "756/40/corr/3/fpC-000756-r3-0301.fit.gz")
    places = on_sky(own, np.array([20, -500]), np.array([700, 700]), np.zeros(2))
    galaxies.loc[2:3, list(places)] = np.column_stack(list(places.values()))
    settings = {"entry": {"twins": "catalog"}, "max_reject_fraction": 0.5, "sky": small_sky(tmp_path)}
    plan = prepared(study_of(tmp_path, "das/**/fpC-*", pd.concat([galaxies, lost]), **settings), tmp_path)

    rejects = plan.reference.rejects().query("dataset == 'observed'")
    reasons = dict(zip(rejects["source"].str.partition("#")[2], rejects["reason"], strict=True))
    expected = {
        "cut": "cut short",
        "blank": "pixels are missing",
        "no-psf": "no psField",
        "no-calibration": "no tsField",
        "zero": "re_arcsec is",
        "sentinel": "re_arcsec is nan",
        "edge": "20 pixels from its field's edge",
        "outside": "outside its field",
    }
    assert reasons.keys() == expected.keys()
    assert not {name: reasons[name] for name, part in expected.items() if part not in reasons[name]}


@pytest.mark.parametrize(
    ("column", "error", "message"), [("angle_deg", 90, "major axes"), ("mag", 1, "magnitudes")]
)
def test_a_catalogue_of_another_convention_stops_the_run(das, tmp_path, column, error, message):
    galaxies = das[1].query("run == 756").drop(columns="position_angle_deg")
    galaxies = galaxies.assign(**{column: galaxies[column] + error})
    settings = {"entry": {"twins": "catalog"}, "sky": small_sky(tmp_path)}
    with pytest.raises(InputError, match=message):
        prepared(study_of(tmp_path, das[0] / "**/fpC-*", galaxies, **settings), tmp_path)


def test_a_deep_survey_with_large_stamps_is_prepared_at_the_noise_of_sdss(tmp_path):
    rng, shape, rms_nmgy = np.random.default_rng(0), (800, 2000), 0.0008
    cards = wcs_cards(150, 2, shape, scale_arcsec=0.168)
    galaxies = discs(*(100 + 200 * index.ravel() for index in np.indices((6, 4))), rng, 0.168)
    galaxies["mag"] += 4
    galaxies = galaxies.assign(
        id=galaxies.index, **on_sky(cards, *galaxies[["x_px", "y_px", "angle_deg"]].T.to_numpy())
    )
    image = field_nmgy(shape, galaxies, rng, scale_arcsec=0.168, sky_rms_nmgy=rms_nmgy)
    write_fits(tmp_path / "coadd.fits", image * 10 ** (0.4 * 4.5), FILTER="HSC-I2", **cards)
    write_fits(tmp_path / "psfs/coadd.fits", PSF)
    survey = {"preset": "hsc", "stamp_px": 96, "electrons_per_nmgy": 942}
    study = study_of(tmp_path, "coadd.fits", galaxies, entry={"psf": "psfs/{field}.fits"}, survey=survey)
    plan = prepared(study, tmp_path)

    assert plan.method.softening_nmgy == pytest.approx(200 * rms_nmgy, rel=0.06)
    shard = plan.tasks["prepare-observed"][0].results()
    for name in ("train-observed", "train-sersic"):
        pixels = np.array([arrays["pixels"][0] for arrays in read_records(shard, name).values()])
        assert pixels.shape[1:] == (32, 32)
        assert np.median(pixels[:, :3].std(axis=(1, 2))) == pytest.approx(1 / 200 / 3, rel=0.12)
    scored = shard.read_table("scored").query("role == ''").merge(galaxies.astype({"id": "str"}), on="id")
    assert (scored["mag_x"] - scored["mag_y"]).abs().median() < 0.1
    assert (scored["re_arcsec_x"] / scored["re_arcsec_y"]).median() == pytest.approx(1, abs=0.1)


def test_two_thousand_files_need_few_descriptors(tmp_path):
    rng = np.random.default_rng(0)
    write_fits(tmp_path / "blank.fits", np.full((64, 64), np.nan, "float32"))
    (tmp_path / "cutouts").mkdir()
    for number in range(2000):
        if number < 40:
            cutout = field_nmgy((64, 64), discs(np.full(1, 32), np.full(1, 32), rng), rng)
            write_fits(tmp_path / f"cutouts/{number}.fits", cutout)
        else:
            (tmp_path / f"cutouts/{number}.fits").hardlink_to(tmp_path / "blank.fits")
    study = {"observed": {"images": "cutouts/*", **PLAIN}, "sky": small_sky(tmp_path)}
    (tmp_path / "study.yaml").write_text(
        yaml.safe_dump(study | {"max_reject_fraction": 0.99, "shard_size": 2000})
    )
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        reference = prepared(str(tmp_path / "study.yaml"), tmp_path / "out").reference
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(reference.members()) == 40
    assert reference.rejects()["reason"].str.contains("pixels are missing").sum() == 1960
