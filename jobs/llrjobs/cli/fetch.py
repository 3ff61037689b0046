"""``llr fetch``."""

from typing import Annotated

import typer

from llrjobs.cli import options
from llrjobs.cli.options import console

app = typer.Typer()


@app.command("fetch")
def fetch_study(
    study: options.StudyFile,
    data_root: options.DataRoot = None,
    only_simulations: Annotated[
        bool, typer.Option("--only-simulations", help="Leave out SDSS, which `llr evaluate` does not need.")
    ] = False,
) -> None:
    """Download the SDSS fields and the simulations that a study needs. Running it again resumes."""
    from llrjobs.fetch.run import fetch
    from llrjobs.study.settings import load_study

    fetch(load_study(study, data_root=data_root), only_simulations=only_simulations, console=console())
