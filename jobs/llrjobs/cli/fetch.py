"""``llr fetch``."""

from typing import Annotated

import typer

from llrjobs.cli.options import DataRoot, StudyFile, console

app = typer.Typer()


@app.command()
def fetch(
    study: StudyFile,
    data_root: DataRoot = None,
    only_simulations: Annotated[
        bool, typer.Option("--only-simulations", help="Leave out SDSS, which `llr evaluate` does not need.")
    ] = False,
) -> None:
    """Download the SDSS fields and the simulations that a study needs. Running it again resumes."""
    from llrjobs.fetch import run
    from llrjobs.study.settings import load_study

    run.fetch(load_study(study, data_root=data_root), only_simulations=only_simulations, console=console())
