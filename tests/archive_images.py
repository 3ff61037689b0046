"""Simulated images in the layouts of the public archives, built to their descriptions.

Every builder takes an image in nMgy per pixel as it should arrive at the telescope, and returns the path.
The conversions here use plain constants, not the product's code.
"""

import numpy as np
from astropy.io import fits

JY_PER_NMGY = 3.630781e-6
SR_PER_ARCSEC2 = (np.pi / 648000) ** 2
LIGHT_M_S = 299792458.0
REDSHIFT = 0.05
KPC_PER_ARCSEC = 0.977495
"""At that redshift, for H0 = 70 and Ωm = 0.3."""

GRIZ_UM = (0.4702, 0.6176, 0.749, 0.8947)
_OTHER_BANDS = {"g": 0.5, "r": 1.0, "i": 1.4, "z": 1.7}
"""The flux in each band relative to r, so that reading the wrong one shows."""
_FLUXMAG0 = {"g": 2.40238e10, "r": 2.3826e10, "i": 1.59001e10, "z": 2.66542e9}
POGS_ZERO_POINT_MAG = 25.0
"""Made up: the real cubes' is not published."""


def _write(path, *hdus):
    path.parent.mkdir(parents=True, exist_ok=True)
    fits.HDUList(list(hdus)).writeto(path, overwrite=True)
    return str(path)


def _ab_per_arcsec2(image, scale_arcsec, empty):
    with np.errstate(divide="ignore"):
        return np.where(image > 0, 22.5 - 2.5 * np.log10(image / scale_arcsec**2), empty)


def _physical(scale_arcsec, unit):
    step = scale_arcsec * KPC_PER_ARCSEC * {"pc": 1000, "kpc": 1}[unit]
    return {"CDELT1": step, "CTYPE1": unit, "CDELT2": step, "CTYPE2": unit}


def write_broadband(path, image, scale_arcsec=0.396, *, survey="sdss"):
    """A griz cube of Rodriguez-Gomez et al. (2019), for ``sdss`` or ``pogs``."""
    sdss = survey == "sdss"
    fluxmag0 = _FLUXMAG0 if sdss else dict.fromkeys("griz", 10 ** (0.4 * POGS_ZERO_POINT_MAG))
    cube = [image * share * fluxmag0[band] / 1e9 for band, share in _OTHER_BANDS.items()]
    cards = {"BUNIT": "counts/s/pixel", **_physical(scale_arcsec, "pc")}
    cards |= {"PIXSCALE": scale_arcsec, "USE_Z": REDSHIFT}
    stem = "sloan/sdss" if sdss else "panstarrs/panstarrs_ps1"
    cards |= {f"FILTER{k}": f"{stem}_{band}" for k, band in enumerate("griz")}
    return _write(path, fits.PrimaryHDU(np.array(cube, "float32"), fits.Header(cards)))


def write_skirt9(path, image, scale_arcsec=0.396, *, unit="MJy/sr", rest_frame=False, grid_um=GRIZ_UM):
    """SKIRT 9's ``*_total.fits``: at `REDSHIFT`, or with ``rest_frame`` undimmed and 10 Mpc away."""
    jy_per_arcsec2 = image / scale_arcsec**2 * JY_PER_NMGY * ((1 + REDSHIFT) ** 3 if rest_frame else 1)
    planes = []
    for um, share in zip(grid_um, _OTHER_BANDS.values(), strict=False):
        neutral = share * jy_per_arcsec2 * 1e-26 * LIGHT_M_S / (um * 1e-6)
        styles = {"W/m2/arcsec2": neutral, "W/m2/micron/arcsec2": neutral / um}
        planes.append(styles.get(unit, share * jy_per_arcsec2 / SR_PER_ARCSEC2 / 1e6))
    seen_mpc = KPC_PER_ARCSEC / SR_PER_ARCSEC2**0.5 / 1000
    distance_mpc = 10.0 if rest_frame else seen_mpc
    step = scale_arcsec * seen_mpc / distance_mpc
    cards = {"ORIGIN": "SKIRT simulation", "BUNIT": unit, "CUNIT3": "micron"}
    for axis in "12":
        cards |= {f"CDELT{axis}": step, f"CUNIT{axis}": "arcsec", f"CTYPE{axis}": " "}
    cards |= {"CROTA1": 60.0, "CROTA2": 30.0, "CROTA3": 0.0, "REDSHIFT": 0.0 if rest_frame else REDSHIFT}
    luminosity_mpc = distance_mpc * (1 + cards["REDSHIFT"]) ** 2
    cards |= {"DISTLUMI": luminosity_mpc, "DISTANGD": distance_mpc, "DISTUNIT": "Mpc"}
    grid = fits.Column("GRID_POINTS", "E16.9", unit="micron", array=np.array(grid_um))
    return _write(
        path,
        fits.PrimaryHDU(np.array(planes, "float32"), fits.Header(cards)),
        fits.TableHDU.from_columns([grid], name="Z-axis coordinate values"),
    )


def write_sunrise(path, image, scale_arcsec=0.396, *, cameras=2):
    """An undimmed Illustris Sunrise file for `REDSHIFT`. Camera k sees k + 1 times the light."""
    names = ["FUV_GALEX.res", *(f"{band}_SDSS.res" for band in "griz"), "R_Cousins.res"]
    wavelengths_m = np.array([0.153, *GRIZ_UM, 0.65]) * 1e-6
    widths_m = wavelengths_m / 5
    widths_hz = widths_m * LIGHT_M_S / wavelengths_m**2
    per_hz = image / scale_arcsec**2 * (1 + REDSHIFT) ** 3 * JY_PER_NMGY * 1e-26 / SR_PER_ARCSEC2
    shares = np.array([0.01, *_OTHER_BANDS.values(), 1.2]) * widths_hz / widths_m
    field = fits.Header({"HIERARCH linear_fov": len(image) * scale_arcsec * KPC_PER_ARCSEC})
    filters = np.rec.fromarrays(
        [names, wavelengths_m, widths_m, widths_hz], names="filter,lambda_eff,ewidth_lambda,ewidth_nu"
    )
    return _write(
        path,
        fits.PrimaryHDU(),
        fits.ImageHDU(header=fits.Header({"REDSHIFT": 0.0}), name="BROADBAND"),
        *(fits.ImageHDU(header=field, name=f"CAMERA{k}-PARAMETERS") for k in range(cameras)),
        fits.BinTableHDU(filters, name="FILTERS"),
        *(
            fits.ImageHDU(
                ((k + 1) * shares[:, None, None] * per_hz).astype("float32"),
                name=f"CAMERA{k}-BROADBAND-NONSCATTER",
            )
            for k in range(cameras)
        ),
    )


def write_hsc_idealised(path, image, scale_arcsec=0.1):
    """A ``shalo_*_photo.fits`` of Bottrell et al. (2024), whose first HDU is another telescope's band."""
    cards = {"BUNIT": "AB mag/arcsec2", "REDSHIFT": REDSHIFT, **_physical(scale_arcsec, "kpc")}
    shares = {"CFHT_MegaCam.r": 0.9} | {f"Subaru_HSC.{band}": share for band, share in _OTHER_BANDS.items()}
    return _write(
        path,
        *(
            (fits.ImageHDU if k else fits.PrimaryHDU)(
                _ab_per_arcsec2(image * share, scale_arcsec, 99).astype("float32"),
                fits.Header(cards | {"EXTNAME": name.upper(), "FILTER": name}),
            )
            for k, (name, share) in enumerate(shares.items())
        ),
    )


def write_hsc_realistic(path, image, psf):
    """A ``shalo_*_HSC_GRIZY.fits``, from an image on 0.168″ pixels that holds its PSF and noise."""
    cards = {"BUNIT": "AB nanomaggies, m_AB = 22.5-2.5log10(f)", "REDSHIFT": REDSHIFT}
    hdus = []
    for band, share in _OTHER_BANDS.items():
        name = f"SUBARU_HSC.{band.upper()}"
        header = fits.Header(
            cards | _physical(0.168, "pc") | {"EXTNAME": name, "FILTER": f"Subaru_HSC.{band}"}
        )
        hdus += [
            (fits.ImageHDU if hdus else fits.PrimaryHDU)(image * share, header),
            fits.ImageHDU(np.zeros(image.shape, "int32"), name=f"{name} MASK"),
            fits.ImageHDU(np.ones(image.shape, "float32"), name=f"{name} VARIANCE"),
            fits.ImageHDU(psf, name=f"{name} PSF"),
        ]
    return _write(path, *hdus)


def write_realsim_input(path, image, scale_arcsec=0.1):
    """An input of RealSim, dimmed to `REDSHIFT`."""
    cards = {"BUNIT": "AB mag/arcsec2", "FILTER": "r_SDSS.res", "REDSHIFT": REDSHIFT}
    header = fits.Header(cards | _physical(scale_arcsec, "pc"))
    return _write(path, fits.PrimaryHDU(_ab_per_arcsec2(image, scale_arcsec, np.inf), header))


def write_realsim_output(path, image, scale_arcsec=0.396, *, sky_nmgy=0.7):
    """An output of RealSim, from an image that holds its PSF and noise. A sky level is added."""
    cards = {"BUNIT": "AB nanomaggies", "FILTER": "r_SDSS.res", **_physical(scale_arcsec, "pc")}
    cards |= {"RUN": 756, "RERUN": 44, "CAMCOL": 3, "FIELD": 301, "GAIN": 4.72, "SKY": sky_nmgy}
    cards |= {"ZERO": -24.03, "EXTC": 0.1, "AIRM": 1.18, "REDSHIFT": REDSHIFT, "SCALE_1": scale_arcsec}
    cards |= {"SCALE_2": scale_arcsec * KPC_PER_ARCSEC, "SCALE_3": KPC_PER_ARCSEC}
    return _write(path, fits.PrimaryHDU(image + sky_nmgy, fits.Header(cards)))
