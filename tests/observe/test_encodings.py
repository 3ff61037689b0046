"""One galaxy, written in every unit, data type and compression, is the same galaxy."""

import numpy as np
import pytest
from astropy.io import fits

import archive_images as archive
from builders import SKY_RMS_NMGY, blob, conditions, read_simulated, sky_library, stages
from llrcore.imaging.pixels import PixelTransform
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.network import PixelCNN
from llrcore.model.spec import network_spec
from llrcore.observe.prepare import prepare_simulated
from llrcore.surveys.settings import DeclaredMock, Survey

SCALE_ARCSEC, NMGY_PER_COUNT, ZERO_POINT_MAG = 0.396, 0.01, 27.5
TRANSFORM = PixelTransform(5.0)

# Whole counts below 256, which every data type holds exactly.
_LIGHT = blob(96, 5) + 0.03 * np.roll(blob(96, 1.5), (6, -9), (0, 1))
COUNTS = {
    "noise-free": np.round(_LIGHT * 25_000),
    "already-observed": np.round(_LIGHT * 25_000 + np.random.default_rng(0).normal(40, 3, _LIGHT.shape)),
}
KEYS = {"noise-free": {}, "already-observed": {"already_observed": True, "psf_fwhm_arcsec": 1.4}}

_JY = 10 ** (-0.4 * (22.5 - 8.9))
_SR = SCALE_ARCSEC**2 * archive.SR_PER_ARCSEC2
_HZ_PER_M = archive.LIGHT_M_S / 0.6e-6**2
PER_NMGY = {
    "nanomaggy": 1,
    "nMgy/pixel": 1,
    "nanomaggies/arcsec^2": SCALE_ARCSEC**-2,
    "Jy": _JY,
    "mJy/pix": _JY * 1e3,
    "uJy": _JY * 1e6,
    "nJy": _JY * 1e9,
    "uJy/arcsec2": _JY * 1e6 / SCALE_ARCSEC**2,
    "MJy/sr": _JY / 1e6 / _SR,
    "W/m2/Hz": _JY * 1e-26,
    "erg/s/cm2/Hz": _JY * 1e-23,
    "erg/s/cm2/Angstrom": _JY * 1e-23 * _HZ_PER_M * 1e-10,
    "W/m2/micron/arcsec2": _JY * 1e-26 * _HZ_PER_M * 1e-6 / SCALE_ARCSEC**2,
    "W/m2/arcsec2": _JY * 1e-26 * _HZ_PER_M * 0.6e-6 / SCALE_ARCSEC**2,
    "W/m/m^2/sr": _JY * 1e-26 * _HZ_PER_M / _SR,
}
TYPES = ["u1", *(order + kind for order in "<>" for kind in ("i2", "u2", "i4", "u4", "i8", "f4", "f8"))]


def lossless(counts):
    """Yield a file name, its HDU and its keys for each way of storing the image exactly."""
    nmgy, calibrated = counts * NMGY_PER_COUNT, {"zero_point_mag": ZERO_POINT_MAG}
    with np.errstate(divide="ignore"):
        values = {"AB mag/arcsec2": 22.5 - 2.5 * np.log10(nmgy / SCALE_ARCSEC**2)}
    for number, (unit, image) in enumerate((values | {u: nmgy * f for u, f in PER_NMGY.items()}).items()):
        header, keys = ({"BUNIT": unit}, {}) if number % 2 else ({}, {"unit": unit})
        yield (
            f"unit-{number}.fits",
            fits.PrimaryHDU(image, fits.Header(header)),
            keys | {"wavelength_um": 0.6},
        )
    for number, kind in enumerate(TYPES):
        yield f"type-{number}.fits", fits.PrimaryHDU(counts.astype(kind)), calibrated
    for suffix in ("gz", "bz2", "xz"):
        yield f"whole.fits.{suffix}", fits.PrimaryHDU(counts), calibrated
    for method in ("RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1"):
        yield f"{method}.fits.fz", fits.CompImageHDU(counts.astype("i2"), compression_type=method), calibrated
    yield "extension.fits", fits.ImageHDU(counts, name="SCI"), calibrated
    yield "cube.fits", fits.PrimaryHDU(np.stack([2 * counts, counts])), calibrated | {"plane": 1}


def lossy(counts):
    """The same for the ways that round it."""
    nmgy = (counts * NMGY_PER_COUNT).astype("f4")
    scaled = fits.PrimaryHDU(nmgy.copy())
    scaled.scale("int16", "minmax")
    yield "scaled.fits", scaled, {"unit": "nmgy"}
    yield "quantised.fits.fz", fits.CompImageHDU(nmgy, quantize_level=-1e-4), {"unit": "nmgy"}
    yield "single.fits", fits.PrimaryHDU(nmgy * np.float32(PER_NMGY["MJy/sr"])), {"unit": "MJy/sr"}


def read_all(folder, kind, encodings):
    images = {}
    for name, hdu, keys in encodings(COUNTS[kind]):
        fits.HDUList([hdu] if isinstance(hdu, fits.PrimaryHDU) else [fits.PrimaryHDU(), hdu]).writeto(
            folder / name
        )
        declared = DeclaredMock(pixel_scale_arcsec=SCALE_ARCSEC, **KEYS[kind], **keys)
        images[name] = read_simulated(str(folder / name), declared, Survey())
    return images


@pytest.fixture(scope="module")
def preparation(tmp_path_factory):
    sky = sky_library(tmp_path_factory.mktemp("sky"), {"a": SKY_RMS_NMGY})
    return stages(sky)


@pytest.fixture(scope="module")
def llr_of():
    """The LLR under one small network with two sets of random weights."""
    network = PixelCNN(network_spec("mixture", "small", sky_rms=TRANSFORM.sky_rms(SKY_RMS_NMGY)))
    rng, start = np.random.default_rng(0), network.get_weights()
    pair = [[weights + rng.normal(0, 0.05, weights.shape) for weights in start] for _ in range(2)]

    def score(pixels):
        maps = []
        for weights in pair:
            network.set_weights(weights)
            maps.append(log_likelihood_maps(network, pixels))
        return np.subtract(*maps, dtype="float64").sum(axis=(1, 2))

    return score


@pytest.mark.parametrize("kind", COUNTS)
def test_every_encoding_gives_the_same_magnitude_and_a_lossless_one_the_same_llr(
    tmp_path, preparation, llr_of, kind
):
    exact, rounded = (read_all(tmp_path, kind, encodings) for encodings in (lossless, lossy))
    true_mag = ZERO_POINT_MAG - 2.5 * np.log10(COUNTS[kind].sum())
    for name, one in (exact | rounded).items():
        assert 22.5 - 2.5 * np.log10(one.image.sum()) == pytest.approx(true_mag, abs=0.001), name

    first = next(iter(exact.values()))
    brighter = type(first)(**vars(first) | {"image": first.image * 1.01})
    samples = [
        prepare_simulated("galaxy", one, [conditions()], *preparation)[0]
        for one in (*exact.values(), brighter)
    ]
    *llrs, other = llr_of(np.stack([sample.pixels[0] for sample in samples]))
    assert np.ptp([sample.measured["mag"] for sample in samples[:-1]]) < 0.001
    assert np.ptp(llrs) < 1e-3 < 0.1 < abs(other - llrs[0])
