"""``llr compare``."""

from typing import Annotated

import typer

from llrjobs.cli import options
from llrjobs.cli.options import console

app = typer.Typer()


@app.command()
def compare(
    table: Annotated[str, typer.Argument(help="Rows with dataset, id, llr, mag, re_arcsec and sersic_n.")],
    out: options.Out,
    study: Annotated[
        str | None, typer.Option(metavar="URL", help="A study whose `analysis` and `seed` to use.")
    ] = None,
    control_scores: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A run's tables/control_scores.")
    ] = None,
) -> None:
    """Compare and rank the datasets of a table of scores; `observed` is the baseline."""
    from llrcore.io import urls
    from llrcore.io.lock import holding
    from llrjobs.cli.summary import print_summary
    from llrjobs.pipeline.compare_table import compare_table
    from llrjobs.study.settings import Study, load_study

    out = urls.resolve(out)
    control_scores = urls.resolve(control_scores) if control_scores else None
    settings = load_study(study) if study else Study()
    with holding(out):
        compare_table(urls.resolve(table), out=out, study=settings, control_scores=control_scores)
        print_summary(out, console())
