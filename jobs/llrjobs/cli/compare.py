"""``llr compare``."""

from typing import Annotated

import typer

from llrjobs.cli import options
from llrjobs.cli.options import console
from llrjobs.runners.workers import importing

app = typer.Typer()


@app.command()
def compare(
    table: Annotated[str, typer.Argument(help="Rows with dataset, id, llr, mag, re_arcsec and sersic_n.")],
    out: options.Out,
    reference: Annotated[
        str | None,
        typer.Option(metavar="URL", help=f"The reference that scored the table. {options.REFERENCE_IS}"),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="URL", help="A study whose `analysis` and `seed` to use.")
    ] = None,
    control_scores: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="A run's tables/control_scores, if there is no --reference."),
    ] = None,
    check: Annotated[
        bool, typer.Option(help="With --reference: deny a verdict if a check fails, or else only warn.")
    ] = True,
) -> None:
    """Rank the simulations in a table of scores.

    With --reference, the table may be one that `Reference.score` gave in Python. The reference supplies the
    observed galaxies and the controls. Without it, the table needs its own dataset named `observed`.
    """
    with importing():
        from llrcore.io import urls
        from llrcore.io.lock import holding
        from llrjobs.cli.summary import print_summary
        from llrjobs.pipeline.compare_table import compare_table
        from llrjobs.study.settings import Study, load_study

    out = urls.resolve(out)
    settings = load_study(study) if study else Study()
    with holding(out):
        compare_table(
            urls.resolve(table),
            out=out,
            study=settings,
            control_scores=urls.resolve(control_scores) if control_scores else None,
            reference=reference,
            check=check,
        )
        print_summary(out, console())
