"""Whole fields of known content, and SDSS's archive trees in miniature.

Positions and angles are worked out here from the projection's own formulae, not by the product's code.
"""

import gzip
import io

import numpy as np
import pandas as pd
from astropy.io import fits
from scipy import signal

from builders import PSF

COUNTS_PER_NMGY, GAIN, SKY_RMS_NMGY = 200.0, 4.71, 0.027
SDSS_SHAPE = (1489, 2048)


def wcs_cards(ra_deg, dec_deg, shape, *, scale_arcsec=0.396, turn_deg=0.0, mirrored=False):
    """A TAN projection about the middle of an image."""
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    cd = np.array([[-cos, sin], [sin, cos]]) * [-1 if mirrored else 1, 1] * scale_arcsec / 3600
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": ra_deg, "CRVAL2": dec_deg}
    cards |= {"CRPIX1": (shape[1] + 1) / 2, "CRPIX2": (shape[0] + 1) / 2}
    return cards | {f"CD{i + 1}_{j + 1}": cd[i, j] for i in range(2) for j in range(2)}


def on_sky(cards, x_px, y_px, angle_deg=0.0):
    """The catalogue columns of pixel positions, from 0, and of directions counter-clockwise from +x."""
    cd = np.array([[cards[f"CD{i}_{j}"] for j in "12"] for i in "12"])
    east, north = np.radians(cd @ [x_px + 1 - cards["CRPIX1"], y_px + 1 - cards["CRPIX2"]])
    dec = np.radians(cards["CRVAL2"])
    depth = np.cos(dec) - north * np.sin(dec)
    axis = cd @ [np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))]
    return {
        "ra_deg": (cards["CRVAL1"] + np.degrees(np.arctan2(east, depth))) % 360,
        "dec_deg": np.degrees(np.arctan2(np.sin(dec) + north * np.cos(dec), np.hypot(east, depth))),
        "position_angle_deg": np.degrees(np.arctan2(*axis)),
    }


def discs(x_px, y_px, rng, scale_arcsec=0.396):
    """Exponential discs at those pixels, as a table with our column names."""
    count = len(x_px)
    return pd.DataFrame(
        {
            "x_px": x_px + rng.uniform(-0.4, 0.4, count),
            "y_px": y_px + rng.uniform(-0.4, 0.4, count),
            "mag": rng.uniform(15.5, 16.8, count),
            "re_arcsec": rng.uniform(6, 10, count) * scale_arcsec,
            "sersic_n": 1.0,
            "axis_ratio": rng.uniform(0.35, 0.6, count),
            "angle_deg": rng.uniform(0, 180, count),
        }
    )


def disc_image(disc, scale_arcsec=0.396, centre=(0.0, 0.0)):
    """A disc on 97 × 97 pixels in nMgy, without a PSF."""
    y, x = np.mgrid[-48:49, -48:49] - np.array(centre)[::-1, None, None]
    cos, sin = np.cos(np.radians(disc.angle_deg)), np.sin(np.radians(disc.angle_deg))
    radius = np.hypot(x * cos + y * sin, (y * cos - x * sin) / disc.axis_ratio)
    light = np.exp(-1.678 * radius * scale_arcsec / disc.re_arcsec)
    return light / light.sum() * 10 ** (0.4 * (22.5 - disc.mag))


def field_nmgy(shape, galaxies, rng, *, scale_arcsec=0.396, sky_rms_nmgy=SKY_RMS_NMGY):
    """A field without a sky level that holds `discs`, blurred by `builders.PSF`."""
    image = np.zeros(np.add(shape, 96), "float32")
    for disc in galaxies.itertuples():
        x, y = round(disc.x_px), round(disc.y_px)
        light = disc_image(disc, scale_arcsec, (disc.x_px - x, disc.y_px - y))
        image[y : y + 97, x : x + 97] += signal.fftconvolve(light, PSF, "same").clip(0)
    image = image[48:-48, 48:-48]
    noise = np.sqrt(sky_rms_nmgy**2 + image / (COUNTS_PER_NMGY * GAIN))
    return image + rng.standard_normal(shape, "float32") * noise


def _store(path, *hdus):
    buffer = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(buffer)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(buffer.getvalue(), 0) if path.suffix == ".gz" else buffer.getvalue())
    return path


def _table(**columns):
    kind = [(name, np.asarray(value).dtype, np.shape(value)) for name, value in columns.items()]
    return fits.BinTableHDU(np.array([tuple(columns.values())], kind))


def psfield_hdus():
    """Those of a psField that has `builders.PSF` everywhere."""
    weights = np.zeros((5, 5))
    weights[0, 0] = 1
    models = [_table(nrow_b=1, ncol_b=1, c=weights, RNROW=51, RNCOL=51, RROWS=PSF.ravel()) for _ in "ugriz"]
    return [fits.PrimaryHDU(), *models, _table(gain=GAIN * np.ones(5))]


def write_das_field(root, image_nmgy, cards, *, run, camcol, field, rerun=40):
    """Write an fpC, its psField and its tsField into the DAS tree. Return the fpC's path."""
    folder, five = root / f"{run}/{rerun}", np.ones(5)
    name = f"objcs/{camcol}/psField-{run:06d}-{camcol}-{field:04d}.fit"
    _store(folder / name, *psfield_hdus())
    aa = -2.5 * np.log10(COUNTS_PER_NMGY / 53.907456) - 22.5 - 0.1 * 1.2
    name = f"calibChunks/{camcol}/tsField-{run:06d}-{camcol}-{rerun}-{field:04d}.fit"
    _store(folder / name, fits.PrimaryHDU(), _table(aa=aa * five, kk=0.1 * five, airmass=1.2 * five))
    header = fits.Header(cards | {"RUN": run, "CAMCOL": camcol, "FILTER": "r", "SOFTBIAS": 1000})
    counts = np.rint(image_nmgy * COUNTS_PER_NMGY + 1130).astype("uint16")
    name = f"corr/{camcol}/fpC-{run:06d}-r{camcol}-{field:04d}.fit.gz"
    return _store(folder / name, fits.PrimaryHDU(counts, header))


def write_das(root, fields, per_field, rng):
    """Write fields, given as (run, camcol, field), each turned its own way. Return their galaxies."""
    tables = []
    for number, (run, camcol, field) in enumerate(fields):
        cards = wcs_cards(
            359.95 + number, 20.0 * number, SDSS_SHAPE, turn_deg=90 + 35 * number, mirrored=True
        )
        cells = rng.permutation(7 * 10)[:per_field]
        galaxies = discs(100 + 200 * (cells % 10), 100 + 200 * (cells // 10), rng)
        objid = 1 << 59 | 40 << 48 | run << 32 | camcol << 29 | field << 16
        galaxies = galaxies.assign(
            id=[str(objid + k) for k in range(per_field)],
            **{"run": run, "rerun": 40, "camcol": camcol, "field": field},
            **on_sky(cards, galaxies["x_px"], galaxies["y_px"], galaxies["angle_deg"]),
        )
        image = field_nmgy(SDSS_SHAPE, galaxies, rng)
        write_das_field(root, image, cards, run=run, camcol=camcol, field=field)
        tables.append(galaxies)
    return pd.concat(tables, ignore_index=True)
