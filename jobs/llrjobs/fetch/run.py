"""Fetching all that a study's ``fetch`` block asks for."""

import os
import re
from functools import partial

from rich.console import Console

from llrcore.errors import InputError
from llrjobs.fetch import sdss, tng
from llrjobs.fetch.archive import Archive
from llrjobs.fetch.batch import Batch
from llrjobs.study.fetch import KEY_VARIABLE, Fetch
from llrjobs.study.settings import Study


def wanted(study: Study, *, only_simulations: bool) -> Fetch:
    """Return the study's ``fetch`` block, once it is known to fit the rest of the study."""
    settings = study.fetch or Fetch()
    if only_simulations:
        settings = settings.model_copy(update={"sdss": None})
    if not (settings.sdss or settings.simulations):
        asked = "`fetch.simulations`" if only_simulations else "`fetch.sdss` or `fetch.simulations`"
        raise InputError(f"The study has no {asked}, so there is nothing to download.")
    for name, one in settings.simulations.items():
        if one.images != "none" and study.simulations[name].catalog is None:
            raise InputError(f"`simulations.{name}` needs a `catalog`, to say which images to fetch.")
    return settings


def fetch(study: Study, *, only_simulations: bool, console: Console) -> None:
    """Download what is not there yet, and print a line for each set of files."""
    settings = wanted(study, only_simulations=only_simulations)
    key = _key() if settings.simulations else None
    connect = partial(Archive, connections=settings.connections, retries=settings.retries)
    if settings.sdss:
        entries = [entry for entry in study.observed if entry.fields]
        batch = sdss.field_files(settings.sdss, entries, study.survey.band)
        with connect(settings.sdss.url or sdss.ROOTS[settings.sdss.release]) as archive:
            batch.fetch(archive, console)
    for name, one in settings.simulations.items():
        with connect(one.url, key=key) as archive:
            chunks = tng.list_chunks(one, archive) if one.group_catalog else {}
            tng.claim_folder(one)
            if chunks:
                Batch(title=f"{name} group catalogue", into=one.into, files=chunks).fetch(archive, console)
            if one.images != "none":
                tng.image_files(f"{name} images", one, study.simulations[name]).fetch(archive, console)


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        state = "holds more than a key" if key else "is not set"
        raise InputError(f"{KEY_VARIABLE} {state}. Set it to the API key of your IllustrisTNG account.")
    return key
