"""Listing whole fields, and giving each galaxy of a catalogue the one that it is cut from."""

import re

import pandas as pd

from llrcore.columns import SKY_POSITION
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.fits.headers import band_name
from llrcore.surveys.fields import fields_by_number, fields_by_position
from llrcore.surveys.sdss_names import Companions, find_companions, named_field
from llrjobs.study.settings import ObservedEntry, Study


def field_images(files: list[urls.File]) -> list[urls.File]:
    """Leave out SDSS's calibration files and catalogues, which often lie among its fields."""
    return [file for file in files if not re.match(r"(psField|tsField|photoObj)-", urls.name(file.url))]


def companions_of(fields: list[str]) -> dict[str, Companions]:
    """Return the psField and tsField of each field. Only one with an SDSS name has any."""
    numbers = {url: named.field for url in fields if (named := named_field(url))}
    return dict.fromkeys(fields, Companions()) | find_companions(numbers)


def place(
    galaxies: pd.DataFrame, files: list[urls.File], entry: ObservedEntry, study: Study
) -> tuple[pd.Series, list[str]]:
    """Return the field of each galaxy that has one, and notes that count the rest."""
    if absent := [name for name in SKY_POSITION if name not in galaxies]:
        raise InputError(
            f"`fields` needs the columns {' and '.join(absent)} in {entry.catalog_name}. "
            "Name them under `columns`, as in `ra_deg: RA`."
        )
    located = galaxies.dropna(subset=list(SKY_POSITION))
    names = {file.url: named_field(file.url) for file in field_images(files)}
    band = band_name(study.survey.band)
    fields = [url for url, named in names.items() if named is None or named.band == band]
    if not fields:
        raise InputError(f"{entry.fields} matches no field in the {study.survey.band} band.")

    notes, chosen, where = [], fields_by_number(located, fields), "name no field, or one that is not among"
    if chosen.isna().all():
        margin_px = study.reader().margin_px
        chosen, unusable = fields_by_position(
            located, fields, entry, band=study.survey.band, margin_px=margin_px
        )
        where = f"lie outside, or within {margin_px} pixels of the edge of, all of"
        if unusable:
            url, reason = next(iter(unusable.items()))
            notes.append(f"{len(unusable)} fields are of no use, such as {url}: {reason}")
    if blank := len(galaxies) - len(located):
        notes.append(f"{blank} rows of {entry.catalog_name} have no position")
    if lone := int(chosen.isna().sum()):
        example = located["id"][chosen.isna()].iloc[0]
        notes.append(
            f"{lone} of {len(galaxies)} rows of {entry.catalog_name}, such as {example}, {where} the "
            f"{len(fields)} fields"
        )
    if chosen.isna().all():
        raise InputError(f"No galaxy has a field among {entry.fields}: {'; '.join(notes)}.")
    return chosen.dropna(), notes


def missing_companions(companions: dict[str, Companions]) -> list[str]:
    """Return notes of the SDSS fields that lack a psField or a tsField."""
    named = [url for url in companions if named_field(url)]
    no_psf = [url for url in named if not companions[url].psfield]
    uncalibrated = [url for url in named if urls.name(url).startswith("fpC") and not companions[url].tsfield]
    return [
        f"{len(lacking)} fields have no {kind} file, such as {lacking[0]}"
        for kind, lacking in (("psField", no_psf), ("tsField", uncalibrated))
        if lacking
    ]
