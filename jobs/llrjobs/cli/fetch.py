"""``llr fetch``."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from llrjobs.cli import options
from llrjobs.cli.options import console

if TYPE_CHECKING:
    from llrjobs.study.settings import Study

app = typer.Typer()


@app.command("fetch")
def fetch_study(
    study: options.StudyFile,
    data_root: options.DataRoot = None,
    only_simulations: Annotated[
        bool, typer.Option("--only-simulations", help="Leave out SDSS, which `llr evaluate` does not need.")
    ] = False,
    check: Annotated[
        bool, typer.Option(help="Before a large download, fetch a few images and check the study on them.")
    ] = True,
) -> None:
    """Download the catalogues and images that a study needs.

    Running it again resumes.
    """
    from llrjobs.fetch.run import fetch
    from llrjobs.study.settings import load_study

    loaded = load_study(study, data_root=data_root)
    examine = partial(_examine, loaded, only_simulations) if check else None
    fetch(loaded, only_simulations=only_simulations, console=console(), examine=examine)


def _examine(study: "Study", only_simulations: bool) -> None:
    """Refuse what `llr run` would refuse, as far as the files that have come can show it."""
    from llrcore.errors import InputError
    from llrcore.io.versions import unhashed
    from llrjobs.pipeline.check.examination import Examination

    unused = {"fetch": None} | ({"observed": (), "sky": ()} if only_simulations else {})
    # Otherwise the survey is that of some reference, and only what no survey could read is refused.
    knows_survey = bool(study.observed) or "survey" in study.model_fields_set
    try:
        with unhashed():
            Examination(study.model_copy(update=unused)).findings(refuse=knows_survey)
    except InputError as error:
        raise InputError(
            f"{error}\nThat would stop the run, so the rest has not been downloaded. To download it all the "
            "same, pass --no-check."
        ) from None
