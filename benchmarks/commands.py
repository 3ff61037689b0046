"""The other commands and the Python API, against an earlier release. They have no targets.

The fields are real SDSS files, from ``data/fields/dr7`` in the folder ``LLR_SHARED``.
"""

import os
import warnings
from pathlib import Path

import pandas as pd
import sep
import yaml
from astropy.io import fits
from astropy.wcs import WCS

from benchmarks.release import REFERENCE, Trial, beside_release
from benchmarks.result import Result

_CALIBRATION = {"zero_point_mag": 28.24, "psf_fwhm_arcsec": 1.4}
_IN_FIELD, _EDGE_PX, _STEPS = 20, 100, 20
_SCORING = """
import sys, yaml
from pathlib import Path
from astropy.io import fits
from llrjobs.api import Reference

reference, study = Reference(sys.argv[1]), Path(sys.argv[2])
keys = yaml.safe_load(study.read_text())["simulations"]["mine"]
images = [fits.getdata(path) for path in sorted(study.parent.glob(keys.pop("images")))]
reference.compare(reference.score(images, band="r", **keys).table)
"""


def run(workers: int = 2, galaxies: int = 1000) -> list[Result]:
    fields = sorted(Path(os.environ["LLR_SHARED"], "data/fields/dr7").glob("fpC-*"))
    with beside_release(workers) as trial:
        few, many = trial.study("few", 20), trial.study("many", galaxies)
        in_fields, count = _study_of(fields, trial)
        whole = f"{count} sources in {len(fields)} SDSS fields"
        timed = {
            "`llr inspect`, a simulated image": trial.llr("inspect", few.with_name("galaxy-0.fits")),
            "`llr inspect`, an SDSS field": trial.llr("inspect", fields[0]),
            f"`llr check`, {galaxies:,} simulated galaxies": trial.scoring("check", many, reports=0),
            f"`llr check`, {whole}": trial.llr("check", in_fields),
            f"`llr run`, {whole}, {_STEPS} steps": trial.llr(
                "run", in_fields, "--workers", workers, reports=1
            ),
            "Python, score and compare 20 images": trial.python(_SCORING, REFERENCE, few),
            f"Python, score and compare {galaxies:,} images": trial.python(_SCORING, REFERENCE, many),
        }
    return [seconds.result(work) for work, seconds in timed.items()]


def _study_of(fields: list[Path], trial: Trial) -> tuple[Path, int]:
    """Write a study of the largest sources in some fields, and count them."""
    catalog = pd.concat(map(_sources, fields), ignore_index=True)
    catalog.to_csv(trial.folder / "sources.csv", index_label="id")
    observed = {"fields": f"{fields[0].parent}/fpC-*", "catalog": "sources.csv", **_CALIBRATION}
    study = {"observed": observed, "training": {"steps": _STEPS}, "max_reject_fraction": 0.5}
    (path := trial.folder / "fields.yaml").write_text(yaml.safe_dump(study))
    return path, len(catalog)


def _sources(field: Path) -> pd.DataFrame:
    with warnings.catch_warnings(action="ignore"):  # of the headers' malformed cards
        image, header = fits.getdata(field, header=True)
        wcs, image = WCS(header), image.astype("float32")
    sky = sep.Background(image)
    found = pd.DataFrame(sep.extract(image - sky.back(), 3, err=sky.globalrms, deblend_cont=1))
    y, x = (
        found[axis].between(_EDGE_PX, size - _EDGE_PX) for axis, size in zip("yx", image.shape, strict=True)
    )
    extended = found["peak"] < 0.5 * sky.globalrms * found["npix"]
    chosen = found[x & y & extended].nlargest(_IN_FIELD, "npix")
    place = wcs.pixel_to_world(*chosen[["x", "y"]].to_numpy().T)
    return pd.DataFrame({"ra_deg": place.ra.deg, "dec_deg": place.dec.deg})
