"""Headers that show a PSF in a noise-free image, and headers that do not."""

import pytest
from astropy.io import fits

import archive_images as archive
from builders import blob, read_mock
from llrcore.checks.describe import describe
from llrcore.simulations.formats import read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.surveys.settings import DeclaredMock


def with_cards(url, cards):
    with fits.open(url, mode="update") as hdus:
        hdus[0].header.extend((key if len(key) <= 8 else f"HIERARCH {key}", value) for key, value in cards)
    return url


def view(url, **declared):
    return read_view(ImageFile(url), DeclaredMock(**declared), "r")


@pytest.fixture
def shown(tmp_path):
    return lambda *cards: (
        view(with_cards(archive.write_realsim_input(tmp_path / "a.fits", blob(9)), cards)).blurred_by
    )


@pytest.mark.parametrize(
    "card",
    [
        *(
            (key, 1.3)
            for key in ("PSF_FWHM", "PSFFWHM", "FWHM", "SEEING", "PSF", "APROXPSF", "PSF_SIGMA", "BMAJ")
        ),
        *((key, True) for key in ("PSF", "PSFCONV", "CONVOLVED", "ADD_PSF", "BLURRED")),
        *[("PSFFILE", "psf_r.fits"), ("PSF", "Moffat"), ("SEEING", "1.3 arcsec"), ("CONVOLVE", "yes")],
        *[("NOPSF", False), ("EXTNAME", "IMAGE_PSF")],
    ],
    ids=str,
)
def test_a_card_shows_a_psf(shown, card):
    assert shown(card) == "{} = {}".format(*card)


@pytest.mark.parametrize(
    "card",
    [
        *[
            ("PSF_FWHM", 0.0),
            ("PSF_FWHM", -99),
            ("PSF", False),
            ("PSF", "none"),
            ("PSFFILE", "N/A"),
            ("PSF", None),
        ],
        *[("SEEING", ""), ("NOPSF", True), ("CONVOLVED", "no"), ("PSFCONV", 0), ("PSF", "not applied")],
        *[
            ("SMOOTH", "adaptive"),
            ("KERNEL", "cubic"),
            ("FILTFWHM", 1150.0),
            ("LSF_FWHM", 2.5),
            ("CONVFACT", 3.0),
        ],
        *[("GS_SCALE", 0.2), ("EXTNAME", "IMAGE_NOPSF")],
    ],
    ids=str,
)
def test_a_card_shows_none(shown, card):
    assert shown(card) == ""


@pytest.mark.parametrize(
    ("line", "blurred"),
    [
        ("Convolved with a Gaussian PSF of FWHM 1.3 arcsec", True),
        ("convolved with gaussian kernel, sigma=1.4 px", True),
        ("PSF applied, no noise added", True),
        ("No noise, convolved with the SDSS PSF", True),
        ("no noise added; seeing 1.2 arcsec", True),
        ("Blurred to the seeing but not rebinned", True),
        ("No PSF applied", False),
        ("No noise, PSF or sky added", False),
        ("no noise or PSF has been added", False),
        ("Not convolved with a PSF", False),
        ("PSF not applied", False),
        ("Idealised image, before PSF convolution", False),
        ("To be convolved with the survey's PSF", False),
        ("PSF-free image at 0.1 arcsec", False),
        ("Spectra convolved with the SDSS r filter curve", False),
        ("Star particles convolved with an adaptive Gaussian kernel", False),
    ],
)
@pytest.mark.parametrize("key", ["HISTORY", "COMMENT"])
def test_any_line_of_text_may_show_one(shown, key, line, blurred):
    assert shown((key, "Made by a script"), (key, line), (key, "Rebinned")) == (
        f"{key} {line}" if blurred else ""
    )


def test_a_switch_overrules_a_width_and_a_width_overrules_a_detail(shown):
    assert shown(("PSF_FWHM", 1.3), ("ADD_PSF", False)) == ""
    assert shown(("PSFTYPE", "gaussian"), ("PSF_FWHM", 0)) == ""
    assert shown(("SEEING", 0), ("PSFNORM", False), ("PSF_E1", 0), ("PSF_FWHM", 0.1)) == "PSF_FWHM = 0.1"
    assert shown(("HISTORY", "No PSF applied"), ("HISTORY", "Convolved with the PSF"))


def test_a_pristine_extension_does_not_inherit_the_psf_of_the_primary_image(tmp_path):
    url = with_cards(archive.write_realsim_input(tmp_path / "a.fits", blob()), [("APROXPSF", 0.13)])
    for name in ("IMAGE_PRISTINE", "OTHER"):
        fits.append(url, blob(), fits.Header({"EXTNAME": name}))
    assert [view(url, hdu=hdu).blurred_by for hdu in (1, 2)] == ["", "APROXPSF = 0.13"]


@pytest.mark.parametrize(
    "write",
    [archive.write_broadband, archive.write_skirt9, archive.write_sunrise, archive.write_hsc_idealised],
)
def test_every_format_passes_the_card_on(tmp_path, write):
    url = write(tmp_path / "a.fits", blob())
    assert view(url).blurred_by == ""
    facts = describe(with_cards(url, [("PSF_FWHM", 0.5)]), DeclaredMock(psf_fwhm_arcsec=0.5))
    assert view(url).blurred_by == facts["blurred_by"] == "PSF_FWHM = 0.5"


def test_realsims_switches_say_what_its_output_holds(tmp_path):
    def output(**on):
        off = dict.fromkeys(("add_false_sky", "add_false_psf", "add_poisson", "add_sdss_sky"), False)
        switches = off | {"false_psf_fwhm": 1.0, "add_sdss_psf": True} | on
        url = archive.write_realsim_output(tmp_path / "a.fits", blob() * 1000, sky_nmgy=0)
        return with_cards(url, switches.items())

    assert read_mock(output(), DeclaredMock(), "r").total_mag == pytest.approx(15)
    assert view(output()).blurred_by == ""
    blurred = view(output(add_false_psf=True))
    assert (blurred.observed, blurred.blurred_by) == (False, "add_false_psf = True")
    assert view(output(add_sdss_sky=True)).observed


def test_no_real_mock_shows_a_psf(data):
    paths = [
        path for name in ("illustris", "tng100", "realsim") for path in data.glob(f"mocks/{name}/*.fits*")
    ]
    assert {view(str(path)).blurred_by for path in paths} == {""}
