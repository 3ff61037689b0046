"""What a table is, or the SDSS calibration file that is stored as one."""

import re

from llrcore.checks.describe.facts import Facts
from llrcore.checks.describe.observed import central_fwhm_arcsec
from llrcore.errors import InputError
from llrcore.io.fits.files import open_fits
from llrcore.io.tables.cells import as_ids, as_series
from llrcore.io.tables.reading import column_name, read_as_stored
from llrcore.io.tables.stored import Columns
from llrcore.surveys import sdss
from llrcore.surveys.settings import SDSS_SCALE_ARCSEC


def describe_table(url: str, choice: int | str | None, band: str) -> Facts:
    """Return the facts of a table, or of the SDSS calibration file that it is."""
    table = read_as_stored(url, choice, names=(), wanted=set())
    rows = len(table.columns[0][1]) if table.columns else 0
    may_calibrate = table.format == "fits" and rows and band in sdss.BANDS
    if may_calibrate and (facts := _describe_calibration(url, table.columns, band)):
        return facts
    facts = {"format": "table", "stored_as": table.format, "rows": rows}
    facts["columns"] = [label for label, *_ in table.columns]
    if units := {label: str(unit) for label, _, unit in table.columns if unit}:
        facts["units"] = units
    if len(table.tables) > 1:
        facts["tables"] = list(table.tables)
    try:
        for label, values, _ in table.columns:
            if re.search(r"(^|_|obj)id$", column_name(label)) and values.ndim == 1:
                as_ids(as_series(values).rename(label), url)
    except InputError as error:
        facts["note"] = str(error)
    return facts


def _describe_calibration(url: str, columns: Columns, band: str) -> Facts:
    shapes = {label: values.shape for label, values, _ in columns}
    if "RROWS" not in shapes and shapes.get("aa") != (1, len(sdss.BANDS)):
        return {}
    hdus, of_field = open_fits(url), {"band": band, "pixel_scale_arcsec": SDSS_SCALE_ARCSEC}
    if sdss.is_psfield(hdus):
        width = central_fwhm_arcsec(sdss.PsField(hdus, band))
        return {"format": "sdss-psfield", **of_field, "psf_fwhm_arcsec": width}
    counts = sdss.tsfield_counts_per_nmgy(hdus, band)
    return {"format": "sdss-tsfield", **of_field, "counts_per_nmgy": counts} if counts else {}
