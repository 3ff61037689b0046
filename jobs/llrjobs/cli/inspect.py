"""``llr inspect``."""

import json
import os
import re
from typing import Annotated, Any

import typer

from llrcore.errors import InputError, UnusableImageError
from llrjobs.runners.workers import importing

app = typer.Typer()

_REMOTE_FILE = re.compile(r"(?i)\w+://.+/.+\.(?!zip$)[a-z][a-z0-9]{1,7}")
"""If it is a file, its extension shows that it is no reference."""


@app.command()
def inspect(
    file: Annotated[
        str,
        typer.Argument(help="An image, PSF, SDSS calibration file, table, file of particles or reference."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    survey: Annotated[
        str | None, typer.Option(metavar="PRESET", help="The survey, where the header does not show it.")
    ] = None,
    band: Annotated[
        str | None,
        typer.Option(
            help="The band to read from a file that holds several.", show_default="the survey's, or r"
        ),
    ] = None,
    zero_point_mag: Annotated[float | None, typer.Option(help="AB magnitude of a pixel value of 1.")] = None,
    unit: Annotated[str | None, typer.Option(help="Unit of the pixel values, such as uJy.")] = None,
    pixel_scale_arcsec: Annotated[float | None, typer.Option(help="Angular size of a pixel.")] = None,
    pixel_scale_kpc: Annotated[float | None, typer.Option(help="Physical size of a mock's pixel.")] = None,
    redshift: Annotated[float | None, typer.Option(help="Where to place a mock.")] = None,
    rest_frame: Annotated[bool | None, typer.Option(help="Whether a mock still needs dimming.")] = None,
    distance_mpc: Annotated[float | None, typer.Option(help="Of an older SKIRT 9 instrument.")] = None,
    psf_fwhm_arcsec: Annotated[float | None, typer.Option(help="The blur that a mock holds.")] = None,
    wavelength_um: Annotated[float | None, typer.Option(help="For a mock's unit per wavelength.")] = None,
    hdu: Annotated[str | None, typer.Option(help="Name or number of the image's HDU.")] = None,
    plane: Annotated[int | None, typer.Option(help="Plane of a cube, from 0.")] = None,
) -> None:
    """Say what one file is, or print a reference's card.

    The options stand for the study's keys of the same names.
    """
    given = dict(locals())
    if _printed_card(file, as_json):
        return
    with importing():
        from llrcore.checks.describe import describe
        from llrcore.io import urls
        from llrcore.surveys.settings import DeclaredMock
        from llrjobs.study.wrong_keys import validated

    keys = {key: value for key, value in given.items() if key in DeclaredMock.model_fields}
    try:
        facts = describe(urls.resolve(file), validated(DeclaredMock, keys, "Wrong option"), band, survey)
    except UnusableImageError as error:
        raise InputError(f"{file}: {error}.") from error
    lines = (f"{key:<20} {_readable(value)}" for key, value in facts.items())
    print(json.dumps(facts) if as_json else "\n".join(lines))


def _printed_card(location: str, as_json: bool) -> bool:
    from llrcore.io import urls
    from llrcore.io.cache import Address, find_folder

    address = Address.of(location)
    is_other = _REMOTE_FILE.fullmatch(address.url) and not address.query and urls.stat(address.url)
    folder = None if is_other else find_folder(address)
    if not (folder or address.query or os.path.isdir(address.url)):
        return False
    with importing():
        from llrcore.checks.card import card_of
        from llrcore.reference import SavedReference

    card = card_of(SavedReference.found(folder, address.url))
    print(card.model_dump_json() if as_json else card)
    return True


def _readable(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "unknown" if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
