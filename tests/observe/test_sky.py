from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from builders import PSF, conditions, read_observation, sky_library, write_fits
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.files import open_fits
from llrcore.observe.field_sky import OwnSky
from llrcore.observe.sky import Layout, cut_patches
from llrcore.surveys.observations import Observation, SurveyImage, survey_image
from llrcore.surveys.settings import DeclaredObservation, Survey


def patches_of(path):
    field = read_observation(str(path), DeclaredObservation(zero_point_mag=28.24), Survey())
    return field, *cut_patches(field, None, source="", most=1000, rng=np.random.default_rng(0))


def test_a_real_field_gives_separate_training_and_test_sky_with_local_psfs(data):
    field, index, records = patches_of(data / "fields/complete/fpC-001356-r2-0031.fits.bz2")
    train, test = (index[index["split"] == split] for split in ("train", "test"))
    assert len(train) > 300 > len(test) > 80
    assert test["x_px"].min() - train["x_px"].max() >= 128
    assert index["x_px"].between(204, 1844).all()
    assert index["y_px"].between(148, 1341).all()
    assert index["sky_rms_nmgy"].median() == pytest.approx(5.8 / 197.7, rel=0.05)
    centres = [
        field.image[y - 1 : y + 2, x - 1 : x + 2].mean() for y, x in index[["y_px", "x_px"]].to_numpy()
    ]
    assert np.abs(centres - np.nanmedian(field.image)).max() < 3 * 5.8 / 197.7
    # A patch that is scaled to a galaxy's noise has that noise only if both are measured alike.
    as_a_galaxys = [
        subtract_sky(field.image[y - 64 : y + 64, x - 64 : x + 64]).sky_rms_nmgy
        for y, x in index[["y_px", "x_px"]][::10].to_numpy()
    ]
    assert (index["sky_rms_nmgy"][::10] / as_a_galaxys).mean() == pytest.approx(1, abs=0.004)
    for row, record in zip(index[:5].itertuples(), records[:5], strict=True):
        np.testing.assert_array_equal(
            record["psf"], field.psfield.at(row=row.y_px + 0.5, column=row.x_px + 0.5)
        )
    assert np.ptp([effective_fwhm_px(psf) for psf in records["psf"]]) > 0.05


@pytest.mark.parametrize(
    ("name", "reason"), [("frame-r-002583-2-0136", "crowded"), ("frame-g-000094-1-0012", "g band")]
)
def test_a_globular_cluster_and_another_band_never_become_sky(data, name, reason):
    with pytest.raises(UnusableImageError, match=reason):
        patches_of(data / f"fields/unusable/{name}.fits.bz2")


@pytest.mark.parametrize(("stars", "size", "reason"), [(2500, 600, "crowded"), (0, 300, "at least 512")])
def test_an_evenly_crowded_or_small_field_is_unusable(stars, size, reason):
    rng = np.random.default_rng(0)
    image = rng.normal(0, 1, (size, size))
    for y, x in rng.integers(size, size=(stars, 2)):
        image[y : y + 3, x : x + 3] += 50
    with pytest.raises(UnusableImageError, match=reason):
        cut_patches(Observation(image=image, electrons_per_nmgy=1), None, source="", most=10, rng=rng)


def test_patches_are_drawn_at_the_noise_level_and_from_the_field_asked_for(tmp_path):
    library, rng = sky_library(tmp_path, {"dark": 0.02, "bright": 0.05}), np.random.default_rng(1)
    for wanted in (0.018, 0.03, 0.06):
        patch = library.draw(rng, test=False, like=conditions(sky_rms_nmgy=wanted))
        assert patch.pixels.std() == pytest.approx(wanted, rel=0.02)
        assert abs(patch.pixels.mean()) < 0.05 * wanted
    for asked in ({"sky_rms_nmgy": 0.2}, {"sky_rms_nmgy": 0.02, "field": "bright"}):
        with pytest.raises(UnusableImageError, match="zero points"):
            library.draw(rng, test=True, like=conditions(**asked))


def test_a_twins_own_field_gives_each_split_its_own_sky_clear_of_the_others_galaxies(tmp_path):
    rng, shape = np.random.default_rng(0), (600, 1200)
    url = write_fits(tmp_path / "field.fits", rng.normal(5, 0.03, shape), BUNIT="nanomaggy")
    image = survey_image(open_fits(url), url, DeclaredObservation(), Survey())
    library = sky_library(tmp_path, {"other": 0.03})
    galaxies = {"test": np.array([[400.0, 300.0]]), "train": np.array([[1000.0, 300.0]])}
    sky = OwnSky(image=image, layout=Layout(shape, 64, galaxies), psf=PSF, library=library)
    seen, values = {}, image.pixels()
    for split, other in (("train", "test"), ("test", "train")):
        seen[split] = np.zeros(shape, bool)
        for _ in range(25):
            with mock.patch.object(
                SurveyImage, "around", autospec=True, side_effect=SurveyImage.around
            ) as cut:
                pixels = sky.draw(rng, test=split == "test").pixels
            x, y = cut.call_args.args[1:3]
            place = np.s_[y - 64 : y + 64, x - 64 : x + 64]
            assert np.ptp(np.sort(values[place], None) - np.sort(pixels, None)) < 1e-6
            assert np.abs(galaxies[other] - (x, y)).max() >= 64 * 2**0.5
            seen[split][place] = True
    assert not (seen["train"] & seen["test"]).any()
    assert not sky.borrowed
    assert sky.draw(rng, test=True, like=conditions(sky_rms_nmgy=0.04)).pixels.std() == pytest.approx(
        0.04, rel=0.02
    )

    blank = OwnSky(image=replace(image, stored=values * np.nan), layout=sky.layout, psf=PSF, library=library)
    assert np.isfinite(blank.draw(rng, test=True).pixels).all()
    assert blank.borrowed


def test_the_library_keeps_the_noise_of_the_deepest_images(tmp_path):
    patch = sky_library(tmp_path, {"deep": 1e-8}).draw(np.random.default_rng(0), test=True)
    assert patch.pixels.std() == pytest.approx(1e-8, rel=0.02)
    assert len(np.unique(patch.pixels)) > 1000
