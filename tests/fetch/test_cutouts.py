"""`keep: cutouts`, on the real frame 94-1-12."""

import bz2
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits
from astropy.wcs import WCS
from rich.console import Console

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.records import Cutout, FieldGalaxy
from llrcore.surveys.settings import DeclaredObservation, Survey
from llrjobs.cli.fetch import fetch_study
from llrjobs.fetch import run as running
from llrjobs.fetch import sdss
from llrjobs.pipeline.inputs.selection import select_galaxies
from llrjobs.study.settings import load_study
from sdss_archive import ERROR_PAGE, SAS, paths, real_field
from support import real_data
from web_archive import Answer, fits_bytes

pytestmark = pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
FRAME, PSFIELD = paths(94, 1, 12)


@pytest.fixture(scope="module")
def real():
    files, spectra = real_field()
    header = fits.Header.fromfile(io.BytesIO(bz2.BZ2Decompressor().decompress(files[FRAME][:300_000])))
    return SimpleNamespace(files=files, spectra=spectra, wcs=WCS(header))


@pytest.fixture
def sas(server, real):
    server.files |= real.files
    return server


def study_of(folder, server, rows, **settings):
    pd.DataFrame({"run": 94, "camcol": 1, "field": 12} | rows).to_csv(folder / "galaxies.csv", index=False)
    source = {"into": "data", "release": "dr17", "keep": "cutouts", "sky_frames": 0} | settings
    study = {
        "observed": {"images": "data/cutouts/*.fits", "psf_hdu": "PSF", "catalog": "galaxies.csv"},
        "sky": {"fields": "data/photoObj/frames/**/frame-*"},
        "fetch": {"sdss": source | {"url": f"{server.url}/{SAS}"}, "retries": 1},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return load_study(str(folder / "study.yaml"))


def at(real, x_px, y_px):
    ra_deg, dec_deg = real.wcs.pixel_to_world_values(x_px, y_px)
    return {"id": [f"g{n}" for n in range(len(x_px))], "ra_deg": ra_deg, "dec_deg": dec_deg}


def fetch(study):
    running.fetch(
        study, only_simulations=False, console=Console(file=(said := io.StringIO()), soft_wrap=True)
    )
    return said.getvalue()


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_cutout_gives_the_pixels_and_psf_of_its_whole_field(sas, real, tmp_path, serves_ranges):
    sas.serves_ranges = serves_ranges
    rows = at(real, [811.7, 40.2, 2000.4, 1000.0], [488.1, 564.0, 35.0, 1450.3])  # three overhang an edge
    assert "4 fetched" in fetch(study_of(tmp_path, sas, rows))

    folder, common = real_data() / "fields/complete", {"galaxy_id": "", "source": "", "split": "test"}
    reader = SurveyReader(
        survey=Survey(), entries=[DeclaredObservation(), DeclaredObservation(psf_hdu="PSF")]
    )
    files = {"file": f"{folder}/{FRAME.split('/')[-1]}", "psfield": f"{folder}/{PSFIELD.split('/')[-1]}"}
    field = None
    for row in pd.DataFrame(rows).to_dict("records"):
        galaxy = FieldGalaxy(**row, **files, **common, entry=0, tsfield="")
        expected = reader.cut(field := field or reader.open(galaxy), galaxy)
        cutout = Cutout(id=row["id"], file=f"{tmp_path}/data/cutouts/{row['id']}.fits", entry=1, **common)
        found = reader.cut(image := reader.open(cutout), cutout)
        np.testing.assert_array_equal(found.observation.image, expected.observation.image)
        np.testing.assert_allclose(found.psf, expected.psf, atol=1e-8)
        assert found.observation.field == "94-1-12"
        assert found.observation.electrons_per_nmgy == pytest.approx(expected.observation.electrons_per_nmgy)
        assert image.astrometry.pixel(row["ra_deg"], row["dec_deg"]) == pytest.approx((64, 64), abs=0.5)


def test_the_cutouts_of_real_galaxies_hold_the_flux_that_sdss_measured(sas, real, tmp_path):
    rows = real.spectra[["objID", "ra", "dec"]].set_axis(["id", "ra_deg", "dec_deg"], axis=1)
    fetch(study_of(tmp_path, sas, rows.to_dict("list")))
    measured = fits.getdata(real_data() / "fields/complete/photoObj-000094-1-0012.fits")
    within_3_arcsec = dict(zip(measured["OBJID"], measured["APERFLUX"][:, 2, 4], strict=True))
    circle = np.hypot(*np.mgrid[-64:64, -64:64]) * 0.396 < 3.0
    ratios = [
        fits.getdata(file)[circle].sum() / within_3_arcsec[file.stem]
        for file in tmp_path.glob("data/*/*.fits")
    ]
    assert len(ratios) == 9
    assert np.median(ratios) == pytest.approx(1, abs=0.03)  # SDSS has taken the neighbours out of some


def test_the_stated_size_is_that_of_the_parts_that_are_sent_and_kept(sas, real, tmp_path):
    """Over rows that are spread evenly, as those of a random sample are."""
    rows_px = 64 + (np.arange(6) + 0.5) * 1361 / 6
    for number, y_px in enumerate(rows_px):
        (folder := tmp_path / str(number)).mkdir()
        said = fetch(study_of(folder, sas, at(real, [1000.0], [y_px])))
    assert said.startswith("SDSS: about 2.3 MB to download and 89.5 kB to keep.")
    assert sum(sas.sent) / len(rows_px) == pytest.approx(2.3e6, rel=0.05)
    assert len(sas.asked) <= 3 * len(rows_px)
    [kept] = [file for file in folder.glob("data/**/*") if file.is_file()]
    assert kept.stat().st_size == pytest.approx(89.5e3, rel=0.05)


def test_only_what_is_absent_is_fetched_again(sas, real, tmp_path):
    study = study_of(tmp_path, sas, at(real, [500.0, 900.0], [100.0, 700.0]))
    fetch(study)
    sas.sent.clear()
    assert fetch(study) == "SDSS cutouts: of 2 files, 0 fetched (0 MB), 2 already there\n"
    assert sas.sent == []
    before = (file := tmp_path / "data/cutouts/g0.fits").read_bytes()
    file.unlink()
    assert "1 fetched" in fetch(study)
    assert (file.read_bytes(), sum(sas.sent) < 1e6) == (before, True)


def test_the_stars_in_the_cutouts_confirm_their_psfs(sas, real, tmp_path):
    x_px, y_px = np.mgrid[64:2000:128, 64:1400:128].reshape(2, -1)
    fetch(study := study_of(tmp_path, sas, at(real, x_px, y_px)))
    selection = select_galaxies(study, "observed")
    assert selection.files["psf_checked"].all()
    assert [one.message for one in selection.notes] == []


def test_galaxies_that_cannot_be_cut_out_are_listed(sas, real, tmp_path):
    rows = at(real, [500.0, 10.0, 3000.0, 500.0], [100.0] * 4) | {"field": [12, 12, 12, 13]}
    assert "1 fetched (0 MB), 0 already there, 3 not in the archive" in fetch(study_of(tmp_path, sas, rows))
    assert pd.read_csv(tmp_path / "data/cutouts/missing.csv")["reason"].tolist() == [
        "it lies 10 pixels from its field's edge, and needs 32",
        "its position lies outside its field",
        "psField-000094-1-0013.fit: the archive answers 404",
    ]


def flipped(content, at_byte):
    return content[:at_byte] + bytes([content[at_byte] ^ 1]) + content[at_byte + 1 :]


@pytest.mark.parametrize(
    ("path", "change", "error", "message"),
    [
        (FRAME, lambda whole: flipped(whole, 400_000), InputError, "cut short or corrupt"),
        (FRAME, lambda whole: whole[:400_000], InputError, "cut short or corrupt"),
        (FRAME, lambda whole: bz2.compress(fits_bytes()), InputError, "not a calibrated SDSS frame"),
        (FRAME, lambda whole: ERROR_PAGE, TemporaryError, "not a .bz2 file"),
        (FRAME, lambda whole: Answer(whole, sent=1000), TemporaryError, "the connection failed"),
        (
            FRAME,
            lambda whole: Answer(whole, headers={"Content-Range": "bytes 0-299999/3347022"}),
            TemporaryError,
            "not the part that was asked for",
        ),
        (PSFIELD, lambda whole: whole[:200_000], InputError, "psField.*cut short or corrupt"),
        (PSFIELD, lambda whole: ERROR_PAGE, TemporaryError, "not FITS"),
    ],
)
def test_a_bad_answer_gives_no_cutout(sas, real, tmp_path, path, change, error, message):
    study = study_of(tmp_path, sas, at(real, [500.0], [150.0]))
    sas.files[path] = change(real.files[path])
    with pytest.raises(error, match=message):
        fetch(study)
    assert not list(tmp_path.glob("data/cutouts/*.fits"))
    sas.files[path] = [Answer(status=503), real.files[path]]
    assert "1 fetched" in fetch(study)


def test_a_sky_frame_that_never_comes_holds_up_no_cutout(sas, real, tmp_path):
    sas.files[paths(94, 1, 14)[0]] = Answer(status=500)
    with pytest.raises(TemporaryError, match="SDSS sky frames: not all files came"):
        fetch(study_of(tmp_path, sas, at(real, [500.0], [100.0]), sky_frames=1))
    assert (tmp_path / "data/cutouts/g0.fits").exists()


def test_sky_frames_follow_the_galaxies_fields_and_share_no_row_with_them(server, tmp_path):
    rows = {"id": range(7), "field": [12, 12, 13, 20, 23, 30, 40], "ra_deg": np.arange(7.0), "dec_deg": 0.0}

    def sky_fields(count):
        study = study_of(tmp_path, server, rows, sky_frames=count)
        frames, _ = sdss.batches(study.fetch.sdss, study)
        return {int(name[-13:-9]) for name in frames.files if "frame-r-000094-1" in name}

    assert sky_fields(100) == {15, 25, 32, 42}
    assert (len(sky_fields(2)), sky_fields(2) < sky_fields(3)) == (2, True)


@pytest.mark.parametrize("field", [11, 12, 13])
def test_sky_that_an_earlier_sample_left_may_not_show_this_one(server, tmp_path, field):
    for number in (10, field, 14):
        urls.write(f"{tmp_path}/data/{paths(94, 1, number)[0].removeprefix(f'{SAS}/')}", b"a frame")
    with pytest.raises(InputError, match=rf"-00{field}\.fits\.bz2 overlaps the field of an observed galaxy"):
        fetch(study_of(tmp_path, server, {"id": ["a"], "ra_deg": 1.0, "dec_deg": 1.0}))
    assert server.asked == []


def test_real_galaxies_with_a_field_each_pass_the_check_before_a_large_download(sas, real, tmp_path, capsys):
    found = fits.getdata(real_data() / "fields/complete/photoObj-000094-1-0012.fits")
    found = found[(found["OBJC_TYPE"] == 3) & (found["NCHILD"] == 0) & (found["OBJC_FLAGS"] & 2 == 0)]
    is_inside = (abs(found["OBJC_ROWC"] - 260) < 200) & (abs(found["OBJC_COLC"] - 1024) < 960)
    found = found[is_inside][np.argsort(-found["PETROFLUX"][is_inside, 2])[:33]]
    fields = 100 + 4 * np.arange(len(found))
    for field in (*fields, *(fields + 2)):
        sas.files |= zip(paths(94, 1, field), real.files.values(), strict=True)
    rows = {"id": found["OBJID"], "ra_deg": found["RA"], "dec_deg": found["DEC"], "field": fields}
    study_of(tmp_path, sas, {name: values.tolist() for name, values in rows.items()}, sky_frames=1)
    fetch_study(str(tmp_path / "study.yaml"))
    assert "The check has passed" in capsys.readouterr().out
    assert len(list(tmp_path.glob("data/cutouts/*.fits"))) == 33


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ({"id": ["../up"], "ra_deg": 1.0, "dec_deg": 1.0}, {}, "cannot name a cutout"),
        ({"id": ["a"]}, {}, "needs the columns run, camcol, field, ra_deg, dec_deg"),
        ({"id": ["a"]}, {"release": "dr7"}, "needs calibrated frames"),
        ({"id": ["a"]}, {"keep": "fields"}, "needs an `observed` entry with `fields`"),
    ],
)
def test_a_study_that_cannot_give_cutouts_is_refused(server, tmp_path, rows, settings, message):
    with pytest.raises(InputError, match=message):
        fetch(study_of(tmp_path, server, rows, **settings))
    assert server.asked == []
