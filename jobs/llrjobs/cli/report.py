"""``llr report``: draw a finished run's report again. It changes nothing that the run wrote."""

import re
from typing import Annotated

import typer

from llrcore.errors import InputError
from llrjobs.cli.options import console
from llrjobs.runners.workers import importing

app = typer.Typer()

_INCHES = {"in": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}


@app.command()
def report(
    run: Annotated[str, typer.Argument(metavar="OUT", help="The --out of a finished run or comparison.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where to write the new report.", show_default="OUT/redrawn"),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A simulation to show, or `twins`. Repeat it, in order.", show_default="all"
        ),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TEXT", help="What to call a dataset.")
    ] = None,
    colour: Annotated[
        list[str] | None,
        typer.Option("--colour", "--color", metavar="NAME=COLOUR", help="A Matplotlib colour for a dataset."),
    ] = None,
    style: Annotated[str, typer.Option(metavar="NAME|FILE", help="A Matplotlib style.")] = "",
    width: Annotated[
        str, typer.Option(metavar="LENGTH", help="Of every figure, in in, cm, mm or TeX's pt: 84mm, 240pt.")
    ] = "7.1in",
) -> None:
    """Draw a finished run's report again, with chosen datasets, labels, colours, style and width."""
    with importing():
        from llrcore.io import urls
        from llrcore.report.inputs import Look
        from llrjobs.pipeline.redraw import redraw

    look = Look(
        dataset or (), _by_name("--label", label), _by_name("--colour", colour), style, _inches(width)
    )
    run = urls.resolve(run)
    out = urls.resolve(out) if out else f"{run}/redrawn"
    if lost := redraw(run, out, look):
        console().print(
            f"The images and maps of {', '.join(lost)} are no longer stored, so galleries and radial "
            "profiles leave them out. Running the study again restores them."
        )
    console().print(f"Report: {out}/report.html")


def _by_name(option: str, pairs: list[str] | None) -> dict[str, str]:
    """A name that holds ``=`` writes it as ``\\=``."""
    values = {}
    for pair in pairs or ():
        name, *value = re.split(r"(?<!\\)=", pair, maxsplit=1)
        if not value:
            raise InputError(f"{option} {pair!r} should be a dataset's name, then =, then its value.")
        values[name.replace("\\=", "=")] = value[0]
    return values


def _inches(length: str) -> float:
    from llrcore.report.build import WIDTHS_INCHES

    low, high = WIDTHS_INCHES
    found = re.fullmatch(r"(\d+(?:\.\d*)?) ?(in|cm|mm|pt)", length.strip())
    if not found or not low <= (inches := float(found[1]) * _INCHES[found[2]]) <= high:
        raise InputError(
            f"--width {length!r} should be a length of {low:g} to {high:g} inches "
            "with its unit, such as 3.3in, 84mm or 240pt."
        )
    return inches
