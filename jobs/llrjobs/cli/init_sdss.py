"""``llr init sdss``."""

import shlex
from typing import Annotated

import typer

from llrcore.errors import InputError
from llrjobs.cli.options import console

app = typer.Typer()

GALAXIES = 3000


@app.command("sdss")
def sdss(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder for the study and its images.")],
    galaxies: Annotated[
        int, typer.Option(min=50, help="How many galaxies to draw. Each adds about 2.3 MB to the download.")
    ] = GALAXIES,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seeds the sample and the run.")] = 0,
    skyserver: Annotated[
        str, typer.Option(metavar="URL", help="The SkyServer to query, with its data release.")
    ] = "https://skyserver.sdss.org/dr17",
    sas: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A mirror of the Science Archive Server's folder `dr17/eboss`."),
    ] = None,
) -> None:
    """Write a study of a random sample of SDSS galaxies.

    One SkyServer query lists the galaxies that pass the cuts of Zanisi et al. (2021).

    No image is downloaded until you run `llr fetch`. The same command again leaves the study as it is.
    """
    from llrcore.io import urls
    from llrjobs.fetch.sdss_study import SdssStudy

    study = SdssStudy(urls.resolve(folder), galaxies, seed, sas and _address("--sas", sas))
    skyserver, screen = _address("--skyserver", skyserver), console()
    if study.is_written():
        screen.print(f"Keeping {study.url}, which is already written.")
    else:
        screen.print(f"Querying {skyserver}. That can take a few minutes.")
        population = study.write(skyserver)
        drawn = f"drew {galaxies:,} of them at random" if galaxies < population else "took them all"
        screen.print(f"Found {population:,} galaxies that pass the cuts, and {drawn}. Wrote {study.url}.")
    if (size := study.size_left()).sent:
        screen.print(f"Images: {size}.")
    file = shlex.quote(study.url)
    screen.print(f"Next:\n  llr fetch {file}\n  llr run {file} --out {shlex.quote(study.folder)}")


def _address(option: str, url: str) -> str:
    from llrjobs.study.fetch import web_address

    try:
        return web_address(url)
    except ValueError as error:
        raise InputError(f"{option}: {error}.") from None
