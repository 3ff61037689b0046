"""Randomly damaged input is read, or refused with one of our own errors. LLR_FUZZ multiplies the cases."""

import os
import random
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

import archive_images as archive
from archive_fields import wcs_cards, write_das_field
from builders import PSF, blob, read_simulated, write_fits
from llrcore.catalogs.quantities import convert
from llrcore.catalogs.settings import Column
from llrcore.checks.describe import describe
from llrcore.errors import InputError
from llrcore.io.tables.cells import as_ids
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.fields import fields_by_position
from llrcore.surveys.identifiers import image_ids
from llrcore.surveys.sdss import FIELD_SHAPE
from llrcore.surveys.sdss_names import sdss_fields
from llrcore.surveys.settings import Declared, DeclaredMock, Survey
from llrcore.surveys.units import parse_unit
from llrjobs.study.settings import load_study
from support import REPOSITORY

EFFORT = int(os.environ.get("LLR_FUZZ", 1))
CARD_VALUES = [
    *("0", "-1", "1", "3", "7", "1E308", "-1E308", "1E-308", "9" * 20, "T", "", "(1, 2)", "NaN"),
    *("''", "'x'", "'nan'", "'deg'", "'Mpc'", "'mag(AB)'", "'1E999 Jy'", "'unclosed"),
]
GALAXY = blob(24, 2) * 1000
NOISE = np.random.default_rng(0).normal(0, 0.03, GALAXY.shape)
PLACED = {"redshift": 0.05, "rest_frame": True}
OBSERVED = {"already_observed": True, "psf_fwhm_arcsec": 1.3}
SDSS_CARDS = {"RUN": 94, "CAMCOL": 1, "FILTER": "r", "FRAME": 12, "FLUX20": 2000.0, "EXPTIME": 53.9}


def write_cutout(path):
    write_fits(path, GALAXY + NOISE, **SDSS_CARDS, **wcs_cards(10, 0, GALAXY.shape))


def write_table(path):
    columns = [fits.Column("id", "K", array=[1, 2], null=-1), fits.Column("mag", "E", "mag", array=[15, 16])]
    fits.BinTableHDU.from_columns(columns).writeto(path)


def write_companion(path, kind):
    write_das_field(path.parent, np.zeros(FIELD_SHAPE, "float32"), {}, run=94, camcol=1, field=12)
    next(path.parent.rglob(f"{kind}-*")).rename(path)


FORMATS = {
    "broadband": (lambda path: archive.write_broadband(path, GALAXY), {}),
    "skirt9": (lambda path: archive.write_skirt9(path, GALAXY), {}),
    "sunrise": (lambda path: archive.write_sunrise(path, GALAXY, cameras=1), PLACED),
    "hsc-idealised": (lambda path: archive.write_hsc_idealised(path, GALAXY), {}),
    "hsc-realistic": (lambda path: archive.write_hsc_realistic(path, GALAXY + NOISE, PSF), OBSERVED),
    "realsim": (lambda path: archive.write_realsim_input(path, GALAXY), {}),
    "realsim-output": (lambda path: archive.write_realsim_output(path, GALAXY + NOISE), OBSERVED),
    "cutout": (write_cutout, OBSERVED),
    "table": (write_table, {}),
    "psField": (lambda path: write_companion(path, "psField"), {}),
    "tsField": (lambda path: write_companion(path, "tsField"), {}),
}


def damaged_fits(whole, rng):
    """Change or remove some cards, overwrite some bytes, or cut the file short."""
    data = bytearray(whole)
    cards = [at for at in range(0, len(whole), 80) if re.match(rb"[A-Z][\w -]{7}= ", whole[at : at + 10])]
    for _ in range(rng.randint(1, 2)):
        at, kind = rng.choice(cards), rng.random()
        if kind < 0.65:
            data[at + 10 : at + 80] = rng.choice(CARD_VALUES).rjust(20).ljust(70).encode()
        elif kind < 0.8:
            data[at : at + 80] = b" " * 80
        elif kind < 0.95:
            at = min(at // 2880 * 2880 + 2880 + rng.randrange(100), len(data) - 16)
            data[at : at + 16] = rng.randbytes(16)
        else:
            return data[: rng.randrange(len(data))]
    return data


def damaged_text(text, pieces, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.choice([0, *(word.start() for word in re.finditer(r"\b", text))])
        text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 0, 1, 3, 10]) :]
    return text


@pytest.mark.parametrize("name", FORMATS)
def test_fits_files(tmp_path, name):
    (write, keys), path, rng = FORMATS[name], tmp_path / "a.fits", random.Random(name)
    write(path)
    whole, declared, url = path.read_bytes(), DeclaredMock(**keys), str(path)
    assert describe(url, declared, "r")["format"]
    for _ in range(12 * EFFORT):
        path.write_bytes(damaged_fits(whole, rng))
        with suppress(InputError):
            describe(url, declared, "r")
        with suppress(InputError):
            one = read_simulated(url, declared, Survey())
            assert not isinstance(one, Mock) or np.isfinite([one.total_mag, one.pixel_scale_arcsec]).all()
        if name == "cutout":
            with suppress(InputError):
                place = pd.DataFrame({"ra_deg": [10.0], "dec_deg": [0.0]})
                fields_by_position(place, [url], Declared(), band="r", margin_px=4)


def test_units():
    pieces = [
        *"/*^()-. ,h0\0µ",
        "**",
        "1e999",
        "1e-999",
        "-1 ",
        "0 ",
        "mag(",
        "dex",
        "^999",
        "sr",
        "nan",
        "(1/0)",
    ]
    units = ["MJy/sr", "AB mag/arcsec2", "erg/s/cm2/Angstrom", "1e10 Msun/h", "1e-17 W m-2 Hz-1", "nanomaggy"]
    rng = random.Random(0)
    for _ in range(100 * EFFORT):
        text = damaged_text(rng.choice(units), pieces, rng)
        unit = parse_unit(text, 0.6)
        assert unit is None or unit.nmgy is None or 0 < unit.nmgy < np.inf, text
        with suppress(InputError):
            column = Column(name="mass", unit=text, scale="linear", hubble=0.7 if "h" in text else None)
            assert np.isfinite(
                convert(pd.Series([1e10]), "log_mstar_msun", column, text, "a.csv").dropna()
            ).all()


def test_study_files(tmp_path):
    pieces = [
        *"[]{}:,&*!|>'\"%@`#?\t\n\0\ufeff",
        *(
            "&a ",
            "*a ",
            "<<: ",
            "- ",
            "? ",
            "null",
            ".nan",
            ".inf",
            "-1",
            "9" * 5000,
            "2026-13-45",
            "~nobody/",
        ),
        *(
            "!!int ",
            "!!bool ",
            "!!binary ",
            "!!set ",
            "!!map ",
            "!!str ",
            "!!omap ",
            "!!float ",
            "!!timestamp ",
        ),
        *('"\\0" #', '"\\ud800" #', '"\\UFFFFFFFF" #', "[a] #", "{a: 1} #", "s3://", "http://[", "true #"),
    ]
    text = re.sub(r" *#.*", "", (REPOSITORY / "examples/zanisi2021.yaml").read_text())
    text = text.replace("survey: sdss", "survey: {preset: hsc, band: i, pixel_scale_arcsec: 0.168}")
    path, rng = tmp_path / "study.yaml", random.Random(0)
    for _ in range(100 * EFFORT):
        path.write_text(damaged_text(text, pieces, rng))
        with suppress(InputError):
            assert load_study(str(path)).model_dump_json()


def test_ids():
    pieces = [*"-+.,e_/ 0٣²\0", "9" * 19, "../", "E+17", "nan", "_total"]
    names = ["587722981742084144", "1237661382772195474", "broadband_17", "shalo_091-17_v2_photo", "42"]
    rng = random.Random(0)
    for _ in range(40 * EFFORT):
        texts = [damaged_text(name, pieces, rng) for name in rng.sample(names, 2)]
        with suppress(InputError):
            assert all(
                image_ids(f"{texts[0].rstrip('/') or 0}.fits", rng.choice([None, r"(?P<galaxy>\d*)_?(v\d)?"]))
            )
        with suppress(InputError):
            ids = as_ids(pd.Series(texts, dtype="str", name="id"), "a.csv").dropna()
            assert set(ids) <= {text.strip() for text in texts}
            assert sdss_fields(ids.to_frame())["camcol"].dropna().between(1, 6).all()
