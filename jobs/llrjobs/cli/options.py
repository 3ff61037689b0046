"""The arguments and options that several commands share, and the console that they print to."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from llrjobs.runners.workers import default_workers

REFERENCE_IS = "It is a run's `reference` folder or a file from `llr pack`: a path, a bucket or an https URL."

StudyFile = Annotated[
    str, typer.Argument(metavar="STUDY", help="The study file, as a path or URL. `llr init` writes one.")
]
Out = Annotated[
    str, typer.Option(metavar="URL", help="The folder for the results, as a path or a bucket URL.")
]
Workers = Annotated[
    int,
    typer.Option(
        min=1, help="The number of processes to run at once.", show_default="one for each core, up to 8"
    ),
]
DataRoot = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="The folder from which the study's relative paths start.",
        show_default="the study's folder",
    ),
]
Replace = Annotated[
    bool,
    typer.Option("--replace-reference", help="Allow this run to replace a different reference under --out."),
]
Check = Annotated[
    bool, typer.Option(help="Stop if `llr check` would find an error. With --no-check, only warn of it.")
]
Reference = Annotated[
    str, typer.Option(metavar="URL", help=f"The reference to score against. {REFERENCE_IS}")
]
Prefix = Annotated[
    str, typer.Argument(help="The folder that holds a folder for each release, as a path or a bucket URL.")
]
Outputs = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write the tasks to this folder, for a workflow to run.")
]
ToySeed = Annotated[int, typer.Option(min=0, help="The random seed of the toy universe and of the run.")]
ToyObserved = Annotated[
    int, typer.Option(min=50, help="The number of observed galaxies. A fifth are held out.")
]
ToySimulated = Annotated[int, typer.Option(min=1, help="The number of galaxies in each simulation.")]

TOY_OBSERVED, TOY_SIMULATED = 2600, 500
WORKERS = default_workers()


def console(*, stderr: bool = False) -> Console:
    """Return a console that prints users' text as it is."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
