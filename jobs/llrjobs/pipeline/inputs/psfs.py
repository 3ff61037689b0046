"""What the stars of an `observed` entry say of its PSFs, as columns of its rows and as findings."""

from typing import Any

import pandas as pd

from llrcore.checks.inputs import entry_name
from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.findings import Finding, Severity
from llrcore.imaging.star_psf import StarPsf
from llrcore.imaging.stars import FEWEST_STARS
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrcore.seeds import stable_hash
from llrcore.stats.tolerance import PSF_WIDTH_ERROR
from llrcore.surveys.entry_stars import check_files, pooled_psf
from llrcore.surveys.psf import STATED_ERROR
from llrcore.surveys.settings import STARS
from llrjobs.pipeline.inputs.records import records_of
from llrjobs.study.settings import Study

MEASURED_COLUMNS = ["star_psf", "psf_error"]
"""Their last digits may differ between machines, so keys hold the versions of the files that gave them."""
_MOST_CUTOUTS, _GLANCED_CUTOUTS, _MOST_FIELDS = 512, 96, 2


def with_psfs(files: pd.DataFrame, study: Study) -> tuple[pd.DataFrame, list[Finding]]:
    """Give the observed galaxies' rows the fields of `ObservedGalaxy` that come from stars.

    Raises
    ------
    InputError
        If an entry's cutouts have no PSF of any kind.
    """
    files = files.assign(psf_checked=False, star_psf=[()] * len(files), psf_error=0.0)
    findings: list[Finding] = []
    for number, rows in files.groupby("entry"):
        entry = _Entry(study, number, findings)
        if study.observed[number].fields and study.observed[number].psf != STARS:
            rows = rows[rows["psfield"] == ""]
        for has_file, part in rows.groupby("has_psf_file"):
            values, read = entry.check(part) if has_file else entry.measure(part, rows)
            if values.keys() & MEASURED_COLUMNS:
                sample = digest(read["version"].tolist())
                files.loc[part.index, "version"] = [digest(own, sample) for own in part["version"]]
            for column, value in values.items():
                files.loc[part.index, column] = pd.Series([value] * len(part), part.index)
    return files, findings


class _Entry:
    """Its methods return the values of some columns, and the rows whose files they follow from."""

    def __init__(self, study: Study, number: int, findings: list[Finding]) -> None:
        self._study, self._entry, self._findings = study, study.observed[number], findings
        self._name = entry_name(OBSERVED, number, len(study.observed))

    def check(self, rows: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
        check, reader = None, self._study.reader()
        for glance in (True, False):  # a few stars may be unusual ones
            read = self._sample(rows, _GLANCED_CUTOUTS if glance else _MOST_CUTOUTS)
            check = check_files(records_of(OBSERVED, read, self._study), reader, glance=glance) or check
            if check and check.uncertainty <= PSF_WIDTH_ERROR:
                return {"psf_checked": True}, read
        if not check:
            return {}, read
        seen = (
            f"its PSF files are {abs(check.ratio - 1):.0%} {'wider' if check.ratio > 1 else 'narrower'} than "
            f"its {check.stars.count} stars.{_spread(check.stars)}"
        )
        if check.is_wrong:
            self._found("wrong_psf", "blocking", f"{seen} Correct `psf`, or set `psf: stars`.")
        else:
            self._found("uncertain_psf", "warning", f"{seen} {_allowed(check.uncertainty)}")
        return {"psf_checked": True, "psf_error": check.uncertainty}, read

    def measure(self, lacking: pd.DataFrame, rows: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
        """Each field is measured when it is read, so here one only shows what to expect."""
        entry = self._entry
        read = self._sample(lacking, 1)[:1] if entry.fields else self._sample(rows, _MOST_CUTOUTS)
        stars, readable = pooled_psf(records_of(OBSERVED, read, self._study), self._study.reader())
        where = urls.name(read["file"].iloc[0]) if entry.fields else f"{len(read)} cutouts"
        if not stars:
            few = f"fewer than {FEWEST_STARS} stars could be told from galaxies in {where}"
            if readable and entry.psf_fwhm_arcsec:
                message = f"{few}, so `psf_fwhm_arcsec` is used unchecked. {_allowed(STATED_ERROR)}"
                self._found("unchecked_psf", "warning", message)
            elif readable and not entry.fields and len(lacking) == len(rows):
                raise InputError(f"{self._name} has no PSF: {few}. Set `psf` or `psf_fwhm_arcsec`.")
            return {}, read
        width = f"{stars.fwhm_px * self._study.survey.pixel_scale_arcsec:.3g}″"
        message = (
            f"PSFs are measured from the stars of each field, such as {width} in {where}."
            if entry.fields
            else f"{len(lacking)} cutouts take their PSF, of {width}, from {stars.count} pooled stars."
        )
        if entry.psf_fwhm_arcsec:
            message += f" These come before the stated {entry.psf_fwhm_arcsec:g}″."
        if stars.uncertainty > PSF_WIDTH_ERROR:
            message += f"{_spread(stars)} {_allowed(stars.uncertainty)}"
            self._found("uncertain_psf", "warning", message)
        else:
            self._found("psf_from_stars", "note", message)
        return {} if entry.fields else {"star_psf": stars.shape, "psf_error": stars.uncertainty}, read

    def _sample(self, rows: pd.DataFrame, cutouts: int) -> pd.DataFrame:
        """Return a row for each of some files, chosen by ID alone."""
        shuffled = rows.sort_values("id", key=lambda ids: ids.map(lambda name: stable_hash(STARS, name)))
        return shuffled.drop_duplicates("file")[: _MOST_FIELDS if self._entry.fields else cutouts]

    def _found(self, finding: str, severity: Severity, message: str) -> None:
        self._findings.append(Finding(OBSERVED, finding, severity, f"{self._name}: {message}"))


def _spread(stars: StarPsf) -> str:
    return f" The seeing scatters by {stars.spread:.0%} about what is used." if stars.spread > 0.02 else ""


def _allowed(error: float) -> str:
    return f"Verdicts allow for an error of {error:.0%} in the width of these PSFs."
