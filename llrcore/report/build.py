"""Turn a run's results into the files of its report."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import pandas as pd

from llrcore.report import canvas, galleries, paper
from llrcore.report.contents import Contents, Plate
from llrcore.report.figures import figures
from llrcore.report.inputs import Look, Results
from llrcore.report.page import render_page
from llrcore.report.sections import sections
from llrcore.report.sheet import Sheet
from llrcore.stats.datasets import LeftOutError

_Made = TypeVar("_Made")


def build_report(results: Results, look: Look | None = None) -> Iterator[tuple[str, bytes | pd.DataFrame]]:
    """Yield each file of the report with its path under the output folder; ``report.html`` comes last.

    A figure gives ``figures/<name>.png``, ``figures/<name>.pdf`` and its numbers as ``figures/<name>``; a
    table's path has no extension. A figure that the results cannot support yields nothing, and the page
    says why. ``figures/outliers``, ``paper/ranking.tex`` and ``paper/methods.{tex,txt}`` are always there.
    The same results give the same bytes.

    Raises
    ------
    InputError
        If the look names an unknown dataset, colour or style.
    """
    data = Contents(results, look)
    # Everything is composed before anything is drawn, so that each dataset's images are read once.
    plates = [(entry, _or_reason(entry.compose, data)) for entry in figures(data)]
    own_parts = sections(data)
    drawn, left_out = [], []
    for entry, plate in plates:
        if isinstance(plate, str):
            left_out.append((entry, plate))
            continue
        png, pdf = _rendered(plate, data)
        drawn.append((entry, plate.caption, png))
        yield f"figures/{entry.name}.png", png
        yield f"figures/{entry.name}.pdf", pdf
        yield f"figures/{entry.name}", plate.table
    outliers = _or_reason(galleries.outliers, data)
    if isinstance(outliers, str):
        outliers = pd.DataFrame(columns=["dataset", "id", "llr", "peer_llr", "deviation_sigma"])
    yield "figures/outliers", outliers
    methods = paper.methods(data)
    yield "paper/ranking.tex", paper.latex_table(data).encode()
    yield "paper/methods.tex", paper.as_latex(methods).encode()
    yield "paper/methods.txt", f"{methods}\n".encode()
    yield "report.html", render_page(data, own_parts, drawn, left_out, outliers).encode()


def _rendered(plate: Plate, data: Contents) -> tuple[bytes, bytes]:
    with canvas.styled(data.look.style):
        sheet = Sheet(data.look.width_inches)
        figure = sheet.finish(plate.draw(sheet), data.origin.footnote)
        return canvas.encoded(figure, "png"), canvas.encoded(figure, "pdf")


def _or_reason(make: Callable[[Contents], _Made], data: Contents) -> _Made | str:
    try:
        return make(data)
    except LeftOutError as reason:
        return str(reason)
