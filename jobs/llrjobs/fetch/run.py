"""Fetching all that a study's ``fetch`` block asks for, with the large downloads last."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from llrcore.catalogs.settings import Catalogued
from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.fetch import catalogs, sdss, tng
from llrjobs.fetch.archive import Archive, GaveUpError
from llrjobs.fetch.batch import TRIAL_GROUPS, Batch, Size, say, size_left
from llrjobs.study.fetch import KEY_VARIABLE, Fetch
from llrjobs.study.settings import Study


def wanted(study: Study, *, only_simulations: bool) -> Fetch:
    """Return the study's ``fetch`` block, once it is known to fit the rest of the study."""
    settings = study.fetch or Fetch()
    if only_simulations:
        tables = settings.catalogs
        if tables:
            used = _tables([part for one in study.simulations.values() for part in one.parts.values()])
            files = {name: url for name, url in tables.files.items() if f"{tables.into}/{name}" in used}
            tables = tables.model_copy(update={"files": files}) if files else None
        settings = settings.model_copy(update={"sdss": None, "catalogs": tables})
    if not (settings.catalogs or settings.sdss or settings.simulations):
        asked = "`fetch.simulations`" if only_simulations else "`fetch` block"
        raise InputError(f"The study has no {asked}, so there is nothing to download.")
    for name, one in settings.simulations.items():
        if one.images != "none" and study.simulations[name].catalog is None:
            raise InputError(f"`simulations.{name}` needs a `catalog`, to say which images to fetch.")
    return settings


def fetch(
    study: Study, *, only_simulations: bool, console: Console, examine: Callable[[], None] | None = None
) -> None:
    """Download what is not there yet, and print a line for each set of files.

    Before a large download, a few images of each set are fetched and ``examine`` is called. It may raise.
    """
    settings = wanted(study, only_simulations=only_simulations)
    key = _key() if settings.simulations else None
    _require_own_tables(study, settings)
    with ExitStack() as stack:

        def connect(root: str, key: str | None = None) -> Archive:
            archive = Archive(root, connections=settings.connections, retries=settings.retries, key=key)
            return stack.enter_context(archive)

        archives = {name: connect(one.url, key) for name, one in settings.simulations.items()}
        chunks = {}
        for name, one in settings.simulations.items():
            chunks[name] = tng.list_chunks(one, archives[name]) if one.group_catalog else {}
            tng.claim_folder(one)
        for root, batch in catalogs.batches(settings.catalogs) if settings.catalogs else ():
            batch.fetch(connect(root), console)

        images: list[tuple[Batch, Archive]] = []
        if settings.sdss:
            batches = sdss.batches(settings.sdss, study)
            if (size := size_left(batches)).sent:
                say(f"SDSS: {size}.", console)
                _require_room(settings.sdss.into, size)
            images += [(batch, connect(sdss.root(settings.sdss))) for batch in batches]
        for name, one in settings.simulations.items():
            if chunks[name]:
                batch = Batch(title=f"{name} group catalogue", into=one.into, files=chunks[name])
                batch.fetch(archives[name], console)
            if one.images != "none":
                images.append(
                    (tng.image_files(f"{name} images", one, study.simulations[name]), archives[name])
                )

        _fetch_images(images, console, examine)


def _fetch_images(
    images: Sequence[tuple[Batch, Archive]], console: Console, examine: Callable[[], None] | None
) -> None:
    if examine and any(batch.groups_left() > TRIAL_GROUPS for batch, _ in images):
        say("Checking the study on a few of the images.", console)
        for batch, archive in images:
            batch.try_out(archive, console)
        examine()
        say("The check has passed. Downloading the rest.", console)
    failures = []
    for batch, archive in images:
        try:
            batch.fetch(archive, console)
        except GaveUpError as error:  # one file that never comes must not hold up the other sets
            failures.append(error)
    if failures:
        raise failures[0]


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        state = "holds more than a key" if key else "is not set"
        raise InputError(f"{KEY_VARIABLE} {state}. Set it to the API key of your IllustrisTNG account.")
    return key


def _tables(entries: Sequence[Catalogued]) -> list[str]:
    """Return the files of the entries' catalogues, but for the chunks of a group catalogue."""
    return [path for entry in entries for key, path in entry.catalog_paths.items() if key != "files"]


def _require_own_tables(study: Study, settings: Fetch) -> None:
    """Name at once every table that chooses images, and that the user has yet to supply."""
    entries: list[Catalogued] = [*(sdss.entries_of(settings.sdss, study) if settings.sdss else ())]
    entries += [study.simulations[name] for name, one in settings.simulations.items() if one.images != "none"]
    fetched = [f"{tables.into}/{name}" for name in tables.files] if (tables := settings.catalogs) else []
    own = [path for path in dict.fromkeys(_tables(entries)) if path not in fetched]
    if absent := [path for path in own if not urls.stat(path)]:
        listed = "".join(f"\n  {path}" for path in absent)
        raise urls.MissingFileError(
            f"The study needs these tables, and `fetch.catalogs` has no address for them:{listed}\n"
            "Put them there, or remove the keys that name them. Nothing has been downloaded."
        )


def _require_room(into: str, size: Size) -> None:
    if not urls.is_remote(into):
        disk = shutil.disk_usage(next(one for one in (Path(into), *Path(into).parents) if one.exists()))
        if disk.total and disk.free < size.kept:  # some mounted buckets state no size at all
            raise InputError(
                f"{into} needs about {decimal(round(size.kept))}, but its disk has {decimal(disk.free)} "
                "free. Make room, or move the study or its --data-root."
            )
