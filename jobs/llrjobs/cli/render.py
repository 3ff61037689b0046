"""The command that writes the images of a study's particles."""

from typing import Annotated

import typer

from llrjobs.cli import options
from llrjobs.cli.options import console
from llrjobs.runners.workers import importing

app = typer.Typer()


@app.command()
def render(
    study: options.StudyFile,
    out: options.Out,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help=f"Draw them for this reference's survey, with its seed. {options.REFERENCE_IS}",
        ),
    ] = None,
    workers: options.Workers = options.WORKERS,
    data_root: options.DataRoot = None,
) -> None:
    """Save the images made from particles as FITS files.

    It draws each simulation that has `particles` or a `snapshot`, and writes a study that reads the images
    back. If it is stopped, the same command continues it.
    """
    with importing():
        from llrcore.io import urls
        from llrcore.io.lock import holding
        from llrjobs.runners.render import render_study
        from llrjobs.study.settings import load_study

    settings, out = load_study(study, data_root=data_root), urls.resolve(out)
    with holding(out):
        render_study(settings, out, reference, workers=workers, console=console())
