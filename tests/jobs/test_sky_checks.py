"""What a study does about resampled cutouts, overlapping fields and bright cores."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits
from scipy import ndimage

from archive_fields import on_sky, wcs_cards
from builders import blob, noisy, write_fits
from llrcore.findings import blocking
from llrcore.model.spec import CAP
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.execute import execute
from llrjobs.pipeline.planner import select
from llrjobs.study.settings import load_study

PLAIN = {"zero_point_mag": 22.5, "psf_fwhm_arcsec": 1.3}
TILE = (640, 900)


def unchanged(image, rng):
    return image


def linear(image, rng):
    return ndimage.shift(image, rng.uniform(-0.5, 0.5, 2), order=1, mode="mirror")


def turned(image, rng):
    return ndimage.rotate(image, 20, reshape=False, order=1, mode="mirror")


def cubic(image, rng):
    return ndimage.shift(image, (0.4, 0.4), order=3, mode="mirror")


def some(image, rng):
    return turned(image, rng) if rng.random() < 0.25 else image


def enlarged(image, rng):
    return ndimage.gaussian_filter(image, 1.2)


def slightly(image, rng):
    return ndimage.shift(image, (0.07, 0.07), order=1, mode="mirror")


def study_of(folder, **content):
    (folder / "study.yaml").write_text(yaml.safe_dump(content))
    return str(folder / "study.yaml")


def cutouts(folder, change=unchanged, of_field=unchanged, *, size=96, flux_nmgy=300, **settings):
    rng = np.random.default_rng(0)
    for number in range(32):
        galaxy = blob(size, 3) * flux_nmgy * rng.uniform(0.5, 1.5)
        write_fits(folder / f"cutouts/{number}.fits", change(noisy(galaxy, rng), rng))
    write_fits(folder / "field.fits", of_field(noisy(np.zeros((512, 512)), rng), rng))
    observed, sky = {"images": "cutouts/*.fits", **PLAIN}, {"fields": "field.fits", **PLAIN}
    return study_of(folder, observed=observed, sky=sky, **settings)


def findings_of(study):
    """Leave out what every study this small, and without stars, is told."""
    findings = Examination(load_study(study)).look()[1]
    return [one for one in findings if one.finding not in ("too_few_galaxies", "unchecked_psf")]


@pytest.mark.parametrize(
    ("change", "of_field", "size", "cause"),
    [
        (linear, unchanged, 96, "width of the galaxies' PSF"),
        (turned, unchanged, 96, "width of the galaxies' PSF"),
        (unchanged, turned, 96, "width of the galaxies' PSF"),
        (enlarged, unchanged, 96, "No filter"),
        (slightly, unchanged, 64, "too small"),
    ],
)
def test_cutouts_that_were_not_resampled_as_their_sky_was_block(tmp_path, change, of_field, size, cause):
    (found,) = blocking(findings_of(cutouts(tmp_path, change, of_field, size=size)))
    assert found.finding == "resampled_unlike_sky"
    assert cause in found.message


@pytest.mark.parametrize(
    ("change", "of_field", "notes"),
    [
        (unchanged, unchanged, []),
        (turned, turned, []),
        (enlarged, enlarged, []),
        (cubic, unchanged, ["resampled_images"]),
        (some, unchanged, ["resampled_images"]),
    ],
)
def test_sky_that_agrees_or_can_be_made_to_does_not(tmp_path, change, of_field, notes):
    findings = findings_of(cutouts(tmp_path, change, of_field))
    assert [(one.finding, one.severity) for one in findings] == [(name, "note") for name in notes]


def test_a_cutout_service_blocks_even_under_a_wide_psf(tmp_path):
    content = yaml.safe_load(Path(cutouts(tmp_path, linear)).read_text())
    content["observed"]["psf_fwhm_arcsec"] = 1.9
    (found,) = blocking(findings_of(study_of(tmp_path, **content)))
    assert "the limit is 1%" in found.message


def test_sky_of_another_depth_blocks_once_every_field_has_been_read(tmp_path):
    (found,) = blocking(findings_of(cutouts(tmp_path, of_field=lambda image, rng: 2.5 * image)))
    assert found.finding == "noise_unlike_sky"


@pytest.mark.parametrize(
    ("survey", "flux_nmgy", "softening_nmgy"),
    [
        ({}, 200, 1000 / 197),
        ({}, 3000, None),
        ({"band": "g", "electrons_per_nmgy": 900}, 200, 200 * 0.03),
        ({"band": "g", "electrons_per_nmgy": 900}, 3000, None),
        ({"softening_nmgy": 90}, 200, 90),
    ],
)
def test_the_softening_rises_until_nine_cores_in_ten_are_scored(tmp_path, survey, flux_nmgy, softening_nmgy):
    plan = select(cutouts(tmp_path, flux_nmgy=flux_nmgy, survey=survey), str(tmp_path / "out"))
    if softening_nmgy:
        assert plan.method.softening_nmgy == pytest.approx(softening_nmgy, rel=0.02)
    else:
        views = [plan.method.transform.views(fits.getdata(path), [0]) for path in tmp_path.glob("cutouts/*")]
        assert 2 <= sum(view.max() == CAP for view in views) <= 5  # of 32


def test_a_stated_softening_that_caps_most_cores_blocks_and_its_advice_does_not(tmp_path):
    (found,) = blocking(findings_of(cutouts(tmp_path, survey={"softening_nmgy": 0.5})))
    assert found.finding == "capped_cores"
    advised = float(re.search(r"softening_nmgy: ([\d.]+)", found.message)[1])
    assert findings_of(cutouts(tmp_path, survey={"softening_nmgy": advised})) == []


@pytest.mark.parametrize(("apart_px", "overlap"), [(300, True), (880, False)])
def test_no_sky_or_galaxy_of_overlapping_tiles_is_in_both_splits(tmp_path, apart_px, overlap):
    rng, shape = np.random.default_rng(0), (TILE[0], TILE[1] + apart_px)
    mosaic, cards = np.zeros(shape), wcs_cards(10, 0, shape)
    places = np.array([(x, y) for x in range(100, shape[1] - 60, 160) for y in (100, 320, 540)])
    for x, y in places:
        mosaic[y - 32 : y + 33, x - 32 : x + 33] += 100 * blob(65, 2.5)
    mosaic, starts = noisy(mosaic, rng), {"a.fits": 0, "b.fits": apart_px}
    for name, left in starts.items():
        tile = mosaic[:, left : left + TILE[1]]
        write_fits(tmp_path / "tiles" / name, tile, **cards | {"CRPIX1": cards["CRPIX1"] - left})
    rows = [{"id": number, **on_sky(cards, *place)} for number, place in enumerate(places)]
    pd.DataFrame(rows).to_csv(tmp_path / "galaxies.csv", index=False)
    observed = {"fields": "tiles/*.fits", "catalog": "galaxies.csv", **PLAIN}
    plan = select(study_of(tmp_path, observed=observed, test_fraction=0.3), str(tmp_path / "out"))
    for step in ("sky", "prepare-observed", "calibrate"):
        for index in range(len(plan.tasks[step])):
            execute(plan, step, index, lambda _: None)

    index, members = plan.reference.sky.index, plan.reference.members()
    assert index["source"].nunique() == (1 if overlap else 2)
    assert members["own_sky"].any() != overlap
    patches = np.column_stack([index["x_px"] + index["source"].str[-6:].map(starts), index["y_px"]])
    centres = np.vstack([patches, places[members["id"].astype(int)]])
    held_out = np.concatenate([index["split"], members["split"]]) == "test"
    apart = np.abs(patches[:, None] - centres).max(axis=2)
    assert apart[held_out[: len(patches), None] != held_out].min() >= 64
