"""``llr init``: the commands that write a study."""

import os
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from llrcore.errors import InputError
from llrjobs.cli import options
from llrjobs.runners.workers import importing
from llrjobs.telemetry.logs import without_secrets

if TYPE_CHECKING:
    from llrjobs.study.drafting.entry import Entry

app = typer.Typer(help="Write a study file, for your simulation or for SDSS.", no_args_is_help=True)

_fact = partial(typer.Option, rich_help_panel="Facts that the files may lack")


@app.command()
def simulation(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Images, particles or a snapshot, and any catalogue: files, folders, globs or bucket URLs.",
        ),
    ],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The study file to write. It must not exist yet.")
    ] = "study.yaml",
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"Read the files for this reference's survey. {options.REFERENCE_IS}"
        ),
    ] = None,
    band: Annotated[
        str | None, typer.Option(help="The band of the images.", show_default="the reference's, or r")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            help="Take all files as one simulation of this name.", show_default="one for each folder"
        ),
    ] = None,
    redshift: Annotated[float | None, _fact(help="The redshift at which to place the galaxies.")] = None,
    rest_frame: Annotated[
        bool | None, _fact(help="Whether the images still need cosmological dimming.")
    ] = None,
    unit: Annotated[str | None, _fact(help="The unit of the pixel values, such as uJy/arcsec2.")] = None,
    zero_point_mag: Annotated[float | None, _fact(help="The AB magnitude of a pixel value of 1.")] = None,
    pixel_scale_arcsec: Annotated[float | None, _fact(help="The angular width of a pixel.")] = None,
    pixel_scale_kpc: Annotated[float | None, _fact(help="The physical width of a pixel.")] = None,
) -> None:
    """Write a study from a simulation's images or particles.

    What the files state is filled in. Each missing fact is marked FILL_IN, with a comment on how to find it.
    """
    with importing():
        from llrcore.io import urls
        from llrcore.reference import SavedReference
        from llrjobs.study.drafting import draft
        from llrjobs.study.drafting.text import study_text
        from llrjobs.study.schema import EDITOR_LINE, SCHEMA_FILE, schema_text

    def exists(url: str) -> bool:
        return bool(urls.stat(url)) or os.path.lexists(url)

    if not (url := urls.resolve(out)).endswith((".yaml", ".yml")):
        raise InputError(f"--out is the study file to write, such as study.yaml, not {out}.")
    if exists(url):
        raise InputError(f"{out} exists already. Choose another name with --out, or remove it.")
    survey = SavedReference.at(reference).method.survey if reference else None
    if survey and band not in (None, survey.band):
        raise InputError(f"--band is {band}, but the reference's is {survey.band}. Leave it out.")
    facts = {
        "zero_point_mag": zero_point_mag,
        "unit": unit,
        "pixel_scale_arcsec": pixel_scale_arcsec,
        "pixel_scale_kpc": pixel_scale_kpc,
        "redshift": redshift,
        "rest_frame": rest_frame,
    }
    given = {key: value for key, value in facts.items() if value is not None}
    entries = draft(files, given, band=band, survey=survey, name=name)
    read_for: dict[str, object] = {"band": band or "r"}
    if survey:
        read_for = survey.model_dump(include={"preset", "band", "pixel_scale_arcsec"})
    elif band and band not in set("ugriz"):
        read_for["preset"] = None
    urls.write(url, f"{EDITOR_LINE}\n{study_text(entries, urls.parent(url), read_for)}".encode())
    if not exists(schema := f"{urls.parent(url)}/{SCHEMA_FILE}"):
        urls.write(schema, schema_text().encode())
    options.console().print("\n".join(_lines(entries, out, reference)))


def _lines(entries: Mapping[str, "Entry"], study: str, reference: str | None) -> Iterator[str]:
    """Say what was found and what is missing, and give the next commands."""
    from llrjobs.study.blanks import FILL_IN
    from llrjobs.study.drafting.text import printable

    missing = False
    for name, entry in entries.items():
        yield f"{name}: {entry.summary}"
        for label, key in (("catalogue", "catalog"), ("catalogue", "catalog.files"), ("suite", "suite")):
            if entry.keys.get(key, FILL_IN) != FILL_IN:
                yield f"  {label:<10} {printable(entry.keys[key])}"
        yield from (f"  {'note':<10} {printable(note)}" for note in entry.notes)
        if blanks := [place for place, value in entry.keys.items() if value == FILL_IN]:
            missing = True
            yield f"  {'missing':<10} {', '.join(blanks)}"
    yield f"\nWrote {study}. " + (f"Replace each {FILL_IN} in it, and then run:" if missing else "Next, run:")
    path = shlex.quote(f"./{study}" if study.startswith("-") else study)
    against = shlex.quote(without_secrets(reference)) if reference else "REFERENCE"
    title = "-".join([*dict.fromkeys(entry.keys.get("suite", name) for name, entry in entries.items())][:3])
    yield f"  llr check {path} --reference {against}"
    yield f"  llr evaluate {path} --reference {against} --out {shlex.quote(f'out/{title}')}"
    if not reference:
        yield "REFERENCE is the `reference` folder of a finished run, or a packed one."
