"""Simulated images that are off centre, cropped, coarse or already blurred: put right, or refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from builders import SKY_RMS_NMGY, conditions
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import convolve, moffat_psf
from llrcore.imaging.geometry import block_sum, central
from llrcore.mock import toy_galaxy as toy
from llrcore.observe.admission import Admission
from llrcore.observe.observer import through_telescope
from llrcore.rejects import Rejects
from llrcore.simulations.sources import Arrays
from llrcore.surveys.settings import DeclaredMock, Survey

SEEN = conditions(psf=central(moffat_psf(3.4), (51, 51)))
ADMIT = Admission([SEEN], Survey(), rotated=False)
GALAXIES = [toy.render(toy.random_galaxy(np.random.default_rng(seed))) for seed in range(12)]


def loaded(image, **keys):
    source = Arrays(
        DeclaredMock(**{"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198} | keys), Survey(), {"0": image}
    )
    return source.load(*source.galaxies(Rejects("mine")))


def seen(mock):
    """Return what the networks' part of the image shows, before noise."""
    return central(through_telescope(ADMIT(mock), SEEN, pixel_scale_arcsec=0.396, pixel_once=True), (64, 64))


def light(image, **keys):
    return seen(loaded(image, **keys))


def error(image, truth):
    return np.abs(image - truth).max() / truth.max()


def test_a_centred_galaxy_in_a_wide_frame_is_untouched():
    assert all(ADMIT(mock) is mock for mock in map(loaded, GALAXIES))


@pytest.mark.parametrize("padding", [((14, 0), (0, 14)), ((0, 60), (0, 0)), ((40, 0), (50, 0))])
def test_a_galaxy_off_centre_is_centred(padding):
    errors = [error(light(np.pad(image, padding)), light(image)) for image in GALAXIES]
    assert np.median(errors) < 0.001
    assert max(errors) < 0.2  # one fine pixel, where clumps pull the fit


def test_a_brighter_companion_does_not_take_the_centre():
    pair = GALAXIES[0] + 3 * np.roll(GALAXIES[0], 45, axis=1)
    assert light(pair)[30:35, 30:35].max() == pytest.approx(light(GALAXIES[0]).max(), rel=0.2)


@pytest.mark.parametrize("half_px", [35, 48, 58])
def test_a_frame_within_the_view_is_continued_unless_it_cuts_bright_light(half_px):
    refused = 0
    for image in GALAXIES:
        cropped = image[96 - half_px : 96 + half_px, 96 - half_px : 96 + half_px]
        if 4 * np.mean([cropped[[0, -1]], cropped.T[[0, -1]]]) > SKY_RMS_NMGY:
            refused += 1
            with pytest.raises(UnusableImageError, match=r"its frame ends .* see 25.3″ across"):
                light(cropped)
        else:
            assert abs(np.mean(light(cropped) - light(image))) < 0.1 * SKY_RMS_NMGY
    assert refused < len(GALAXIES)
    assert refused or half_px > 35


def test_pixels_must_sample_the_psf():
    assert error(light(block_sum(GALAXIES[0], 3), pixel_scale_arcsec=0.594), light(GALAXIES[0])) < 0.1
    with pytest.raises(UnusableImageError, match=r"1.19″ cannot hold the structure .* 0.67″ or finer"):
        light(block_sum(GALAXIES[0], 6), pixel_scale_arcsec=1.188)


@pytest.mark.parametrize("fwhm_arcsec", [0.3, 0.8, 1.3])
def test_only_the_difference_from_a_stated_blur_is_applied(fwhm_arcsec):
    for image in GALAXIES[:4]:
        blurred = ndimage.gaussian_filter(image, fwhm_arcsec / 2.355 / 0.198)
        stated = error(light(blurred, psf_fwhm_arcsec=fwhm_arcsec), light(image))
        # A PSF may end 3% too wide before it is refused, which lowers a point's peak by 6%.
        assert stated < min(0.06, 0.2 * error(light(blurred), light(image)))


def test_a_blur_that_cannot_be_undone_is_refused():
    with pytest.raises(UnusableImageError, match=r"its PSF of 2.00″ has removed detail"):
        light(GALAXIES[0], psf_fwhm_arcsec=2.0)


def test_a_held_psf_of_any_shape_is_taken_out():
    mock, held = (
        loaded(block_sum(GALAXIES[1], 2), pixel_scale_arcsec=0.396),
        central(moffat_psf(3.0), (51, 51)),
    )
    blurred = replace(mock, image=convolve(mock.image, held, mock.image.shape), psf=held)
    assert error(seen(blurred), seen(mock)) < 0.02
