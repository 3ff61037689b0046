"""Stand-ins for SDSS's SkyServer and Science Archive Server, to be served by a `WebArchive`.

The tables, views and answers follow the sources of SkyServer (sciserver/sqlloader and sciserver/SkyServerWS).
"""

import bz2
import io
import json
import re
import sqlite3
from contextlib import closing
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
from astropy.io import fits

from archive_fields import COUNTS_PER_NMGY, SDSS_SHAPE, discs, field_nmgy, on_sky, psfield_hdus, wcs_cards
from support import real_data
from web_archive import Answer

SEARCH, SAS = "dr17/en/tools/search/x_results.aspx", "sas/dr17/eboss"
ERROR_PAGE = (
    b"<html><head>\n<title>Skyserver Error</title>\n</head><body bgcolor=white>\n"
    b"<h2>An error occured</h2><H3 BGCOLOR=pink><font color=red>Timeout expired<br></font></H3></BODY></HTML>"
)

_TABLES = {
    "SpecPhotoAll": "specObjID sciencePrimary class z zWarning ra dec "
    "objID run rerun camcol field mode type photoRa photoDec petroMag_r extinction_r",
    "galSpecInfo": "specObjID reliable",
    "galSpecExtra": "specObjID lgm_tot_p50 sfr_tot_p50",
}
_VIEW = "CREATE VIEW SpecPhoto AS SELECT * FROM SpecPhotoAll WHERE sciencePrimary = 1 AND mode = 1"
_ORDINARY = {
    **{"run": 752, "rerun": 301, "camcol": 1, "field": 274, "mode": 1, "type": 3, "dec": 0.0},
    **{"petroMag_r": 16.5, "extinction_r": 0.1, "sciencePrimary": 1, "class": "GALAXY", "z": 0.045},
    **{"zWarning": 0, "reliable": 1, "lgm_tot_p50": 10.2, "sfr_tot_p50": 0.0},
}


def spectra(count, **columns):
    """A row for each spectrum, under SkyServer's column names. What is not given passes every cut."""
    number = np.arange(count)
    rows = pd.DataFrame(_ORDINARY | {"ra": 0.01 * number, "specObjID": 2**58 + number} | columns)
    field = 2**60 + 301 * 2**48 + rows["run"] * 2**32 + rows["camcol"] * 2**29 + rows["field"] * 2**16
    return rows if "objID" in rows else rows.assign(objID=field + number)


class SkyServer:
    """Runs each query in SQLite. ``errors`` are sent first, one for each request."""

    def __init__(self, rows, *, row_limit=500_000):
        self.rows, self.row_limit, self.errors, self.queries = rows, row_limit, [], []

    def __call__(self, query_string):
        request = dict(parse_qsl(query_string))
        self.queries.append(sql := request["cmd"])
        if len(query_string) > 2048:  # the default limit of its web server
            return Answer(status=404)
        if self.errors:
            return self.errors.pop(0)
        if (request.get("searchtool"), request.get("format")) != ("SQL", "csv"):
            return ERROR_PAGE
        if not sql.lower().startswith("select "):
            return f'#Table1\nerror_message\n"error: must be a select statement: {sql}"\n'.encode()
        try:
            if re.search(r"(?i)\b(limit|using|natural)\b|;|--", sql):  # SQLite would take these
                raise sqlite3.OperationalError("Incorrect syntax")
            names, rows = self._run(f"{sql} LIMIT {self.row_limit}")  # in place of the TOP that it adds
        except sqlite3.OperationalError as error:
            return Answer(json.dumps({"ErrorCode": 500, "ErrorMessage": str(error)}).encode(), 500)
        return "".join(f"{','.join(map(str, row))}\n" for row in (["#Table1"], names, *rows)).encode()

    def _run(self, sql):
        rows = self.rows.assign(photoRa=self.rows["ra"], photoDec=self.rows["dec"])
        rows[["ra", "dec"]] += 1 / 3600  # those of the fibre
        with closing(sqlite3.connect(":memory:")) as database:
            for table, names in _TABLES.items():
                rows[names.split()].to_sql(table, database, index=False)
            database.execute(_VIEW)
            found = database.execute(sql)
            return [column[0] for column in found.description], found.fetchall()


def paths(run, camcol, field):
    """Those of a field's r-band frame and its psField."""
    name = f"{run:06d}-{camcol}-{field:04d}"
    return (
        f"{SAS}/photoObj/frames/301/{run}/{camcol}/frame-r-{name}.fits.bz2",
        f"{SAS}/photo/redux/301/{run}/objcs/{camcol}/psField-{name}.fit",
    )


def real_field():
    """Return the files of the real field 94-1-12 by path, and spectra for the galaxies that SDSS found in it.

    The positions and IDs are real. The redshifts and masses are not.
    """
    folder = real_data() / "fields/complete"
    files = {path: (folder / path.rpartition("/")[2]).read_bytes() for path in paths(94, 1, 12)}
    found = fits.getdata(folder / "photoObj-000094-1-0012.fits")
    bright = (found["PETROMAG"][:, 2] > 0) & (found["PETROMAG"][:, 2] < 17.8)
    found = found[
        bright & (found["OBJC_TYPE"] == 3) & (found["NCHILD"] == 0) & (found["OBJC_FLAGS"] & 2 == 0)
    ]
    columns = {"ra": found["RA"], "dec": found["DEC"], "petroMag_r": found["PETROMAG"][:, 2]}
    columns = {name: values.astype("float64") for name, values in columns.items()}
    return files, spectra(len(found), run=94, field=12, objID=list(map(int, found["OBJID"])), **columns)


def synthetic_field(run, camcol, field, count, rng):
    """Return the files of a field of discs by path, and their spectra."""
    cards = wcs_cards(run / 100, field / 10, SDSS_SHAPE, turn_deg=90, mirrored=True)
    cells = rng.permutation(7 * 10)[:count]
    galaxies = discs(100 + 200 * (cells % 10), 100 + 200 * (cells // 10), rng)
    header = cards | {"RUN": run, "CAMCOL": camcol, "FRAME": field, "FILTER": "r"}
    header |= {"BUNIT": "nanomaggy", "NMGY": 1 / COUNTS_PER_NMGY}
    # SDSS drops the last 15 bits of each pixel, so that its frames pack well.
    pixels = (field_nmgy(SDSS_SHAPE, galaxies, rng).view("u4") >> 15 << 15).view("float32")
    fits.PrimaryHDU(pixels, fits.Header(header)).writeto(frame := io.BytesIO())
    fits.HDUList(psfield_hdus()).writeto(psfield := io.BytesIO())
    places = on_sky(cards, galaxies["x_px"], galaxies["y_px"])
    rows = spectra(
        count,
        **{"run": run, "camcol": camcol, "field": field, "ra": places["ra_deg"], "dec": places["dec_deg"]},
        petroMag_r=galaxies["mag"],
        lgm_tot_p50=rng.uniform(9.6, 11, count),
        sfr_tot_p50=rng.choice([-2.5, 0.3, -9999], count, p=[0.45, 0.45, 0.1]),
    )
    contents = bz2.compress(frame.getvalue()), psfield.getvalue()
    return dict(zip(paths(run, camcol, field), contents, strict=True)), rows
