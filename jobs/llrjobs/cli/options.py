"""The arguments and options that several commands share, and the console that they print to."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from llrjobs.runners.workers import default_workers

StudyFile = Annotated[str, typer.Argument(metavar="STUDY", help="The study file: a path or URL.")]
Out = Annotated[str, typer.Option(metavar="URL", help="Folder or bucket prefix for the results.")]
Workers = Annotated[int, typer.Option(min=1, help="Processes to run.", show_default="one a core, up to 8")]
DataRoot = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Where the study's relative paths start.", show_default="the study's folder"
    ),
]
Replace = Annotated[
    bool, typer.Option("--replace-reference", help="Replace a different reference under --out.")
]
Check = Annotated[
    bool, typer.Option(help="Refuse a study in which `llr check` finds an error, or else only warn.")
]
Reference = Annotated[str, typer.Option(metavar="URL", help="The reference folder of a finished run.")]
Prefix = Annotated[str, typer.Argument(help="Folder or bucket prefix that holds a folder for each release.")]
Outputs = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the work to be done here, for a workflow to run.")
]
ToySeed = Annotated[int, typer.Option(min=0, help="Seeds the universe and the run.")]
ToyObserved = Annotated[int, typer.Option(min=50, help="Observed galaxies; a fifth are held out.")]
ToySimulated = Annotated[int, typer.Option(min=1, help="Galaxies in each simulation.")]

TOY_OBSERVED, TOY_SIMULATED = 2600, 500
WORKERS = default_workers()


def console(*, stderr: bool = False) -> Console:
    """Return a console that prints users' text as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
