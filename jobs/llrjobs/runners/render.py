"""Writing the images of a study's particles, and a study that reads them back, for ``llr render``."""

import glob
import re
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import pandas as pd
import yaml
from rich.console import Console

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.frames import stack
from llrcore.io.manifest import digest
from llrcore.io.outputs import OutputWriter
from llrcore.rejects import REJECTS, Rejects
from llrcore.simulations.particles.fits import measured_from, to_fits
from llrcore.simulations.particles.measured import MEASURED, with_measured
from llrcore.simulations.particles.sources import Rendered
from llrcore.simulations.sources import SimulatedGalaxy, id_prefix
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.inputs.records import records_of
from llrjobs.pipeline.inputs.selection import LISTED_GALAXY, Selection
from llrjobs.runners.workers import pool
from llrjobs.study.settings import SourceEntry, Study
from llrjobs.telemetry.progress import Display

STUDY, _MANIFEST, _MARKER = "rendered.yaml", "rendered.json", "rendering.txt"
_FILE_NAME = re.compile(r"\w[\w.+-]{0,199}", re.ASCII)
_BATCH_GALAXIES = 16
_ONE_VIEW, _VIEWS = r"([^/]+)\.fits$", r"(?P<galaxy>[^/]+)-(v\d+)\.fits$"


@dataclass(frozen=True)
class _Part:
    """A simulation or one of its pooled snapshots, with its rows of the selection's files."""

    dataset: str
    snapshot: str
    source: Rendered
    rows: pd.DataFrame

    @property
    def folder(self) -> str:
        names = filter(None, (self.dataset, self.snapshot))
        return "/".join(name if _FILE_NAME.fullmatch(name) else digest(name) for name in names)


def render_study(study: Study, out: str, reference: str | None, *, workers: int, console: Console) -> None:
    """Write a folder of images for each simulation of particles, and `STUDY` with those in its place.

    Raises
    ------
    InputError
        If a folder holds other files, or a simulation loses more than `max_reject_fraction` of its images.
    """
    examination = Examination(study, reference)
    settings, parts = examination.study, _parts(examination)
    keys = [
        digest(version("galaxy-llr"), settings.survey.model_dump(), settings.seed, one.rows) for one in parts
    ]
    writer = OutputWriter(out, digest(keys), _MANIFEST, out=out)
    writer.require_room([STUDY, "rejects.csv", "rejects.parquet"])
    for part, key in zip(parts, keys, strict=True):
        _claim(f"{out}/{part.folder}", key)

    stated = study.model_dump(mode="json", exclude_unset=True, exclude={"fetch"})
    written = {key: value for key, value in stated.items() if value != []}
    lost = [one.rejects for one in examination.selections.values()]
    with pool(workers) as executor:
        for part in parts:
            measured, rejects = _render(part, settings, out, executor, console)
            lost.append(rejects)
            catalog = _catalog(part, examination.select(part.dataset), measured)
            writer.write_table(f"{part.folder}/catalog", catalog, csv=True)
            _put_images(part, written["simulations"][part.dataset])
            console.print(f"{out}/{part.folder}: {len(measured):,} images, {len(rejects):,} rejected")
    rejects = stack(lost)
    REJECTS.write(writer, rejects, csv=True)
    excess = _excess_losses(examination, rejects)
    if not excess:  # a study of the survivors would hide the loss
        writer.write(STUDY, yaml.safe_dump(written, sort_keys=False, allow_unicode=True).encode())
    writer.finish()
    if excess:
        raise InputError(f"{excess} See {out}/rejects.csv.")
    console.print(f"{out}/{STUDY} is the study with these images in place of the particles.")


def _parts(examination: Examination) -> list[_Part]:
    study, parts = examination.study, []
    for name, simulation in study.simulations.items():
        for number, (snapshot, entry) in enumerate(simulation.parts.items()):
            if isinstance(source := entry.source(study.survey, study.seed), Rendered):
                files = examination.select(name).files
                parts.append(_Part(name, snapshot, source, rows := files[files["entry"] == number]))
                ids = rows["id"].str.removeprefix(id_prefix(snapshot))
                if odd := [one for one in ids if not _FILE_NAME.fullmatch(one)]:
                    raise InputError(
                        f"{name}: the ID {odd[0]!r} cannot name a file. Use letters, digits and . _ + -"
                    )
    if not parts:
        raise InputError(
            "The study has no simulation with `particles` or a `snapshot`, so there is nothing to render."
        )
    return parts


def _claim(folder: str, key: str) -> None:
    """Mark a folder as holding the images of this key, so that old and new never mix."""
    marker = f"{folder}/{_MARKER}"
    if not urls.find(f"{glob.escape(folder)}/*"):
        urls.write(marker, key.encode())
    elif not urls.stat(marker) or urls.read(marker) != key.encode():
        raise InputError(
            f"{folder} holds other files, or the images of other particles or settings. Remove it, or choose "
            "another --out."
        )


def _render(
    part: _Part, study: Study, out: str, executor: Executor, console: Console
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows of `MEASURED` of the images that are now stored, and the rejects."""
    galaxies, size = (
        records_of(part.dataset, part.rows, study),
        _BATCH_GALAXIES * part.source.rendering.view_count,
    )
    batches = [galaxies[first : first + size] for first in range(0, len(galaxies), size)]
    done = executor.map(partial(_write, part.source, part.dataset, f"{out}/{part.folder}"), batches)
    results = []
    with Display(console) as display:
        counter = display.counter(part.folder, len(galaxies), "images")
        for batch, result in zip(batches, done, strict=True):
            results.append(result)
            counter.advance(len(batch))
    rejects = stack([REJECTS.of(), *(lost for _, lost in results)])
    return MEASURED.of([row for rows, _ in results for row in rows]), rejects


def _write(
    source: Rendered, dataset: str, folder: str, galaxies: list[SimulatedGalaxy]
) -> tuple[list[dict[str, Any]], pd.DataFrame]:
    rows, rejects = [], Rejects(dataset)
    for galaxy in galaxies:
        url = f"{folder}/{galaxy.unpooled.id}.fits"
        with rejects.catching(galaxy.source):
            if urls.stat(url):
                data = urls.read(url)
            else:
                urls.write(url, data := to_fits(source, galaxy.unpooled))
            rows.append({"id": galaxy.id, **measured_from(data, url)})
    return rows, rejects.table()


def _catalog(part: _Part, selection: Selection, measured: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the images that were written, under the IDs that their files give."""
    catalog = with_measured(selection.catalog[selection.catalog["id"].isin(measured["id"])], measured)
    if LISTED_GALAXY in part.rows and part.rows[LISTED_GALAXY].notna().any():
        catalog["galaxy_id"] = catalog["id"].map(part.rows.set_index("id")[LISTED_GALAXY])
    return catalog.assign(id=catalog["id"].str.removeprefix(id_prefix(part.snapshot)))


def _put_images(part: _Part, simulation: dict[str, Any]) -> None:
    """Replace the keys of a source of particles in a simulation's entry."""
    entry = simulation["snapshots"][part.snapshot] if part.snapshot else simulation
    for key in (*SourceEntry.model_fields, "snapshots"):
        entry.pop(key, None)
    entry["images"], entry["catalog"] = f"{part.folder}/*.fits", f"{part.folder}/catalog.parquet"
    entry["id_pattern"] = _ONE_VIEW if part.source.rendering.view_count == 1 else _VIEWS


def _excess_losses(examination: Examination, rejects: pd.DataFrame) -> str:
    limit = examination.study.max_reject_fraction
    for name, selection in examination.selections.items():
        if len(reasons := rejects["reason"][rejects["dataset"] == name]) > limit * selection.count:
            return (
                f"{name} lost {len(reasons)} of its {selection.count} images; `max_reject_fraction` allows "
                f"{limit:.0%}. The first: {reasons.iloc[0]}."
            )
    return ""
