"""Turn a run's results into the files of its report, or into one of its figures."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from llrcore.errors import InputError
from llrcore.report import canvas, galleries, paper
from llrcore.report.contents import Contents, Plate
from llrcore.report.figures import figures
from llrcore.report.inputs import Look, Results
from llrcore.report.page import render_page
from llrcore.report.sections import sections
from llrcore.report.sheet import Sheet
from llrcore.stats.datasets import LeftOutError

WIDTHS_INCHES = 3.0, 20.0
"""The narrowest and the widest figures."""
_Made = TypeVar("_Made")


class ReportFigure(Figure):
    """A figure with its ``caption`` and the ``table`` of its numbers. It is saved in its own style."""

    def __init__(self, plate: Plate, style: str) -> None:
        super().__init__()
        self.caption, self.table, self._style = plate.caption, plate.table, style

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Matplotlib reads some settings only now, such as the kind of font in a PDF."""
        with canvas.styled(self._style):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows figures by itself only once pyplot has been used."""
        return canvas.encoded(self, "png")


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
        figure = _drawn(plate, data)
        png, pdf = canvas.encoded(figure, "png"), canvas.encoded(figure, "pdf")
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


def draw_figure(results: Results, name: str, look: Look) -> Figure:
    """Return one figure of the report as a `ReportFigure`, or raise `InputError` with the reason."""
    data = Contents(results, look)
    entries = {entry.name: entry for entry in figures(data)}
    if name not in entries:
        raise InputError(f"There is no figure named {name!r}. The figures are {', '.join(entries)}.")
    if isinstance(plate := _or_reason(entries[name].compose, data), str):
        raise InputError(f"{name} cannot be drawn. {plate}")
    return _drawn(plate, data)


def _drawn(plate: Plate, data: Contents) -> Figure:
    with canvas.styled(data.look.style):
        sheet = Sheet(data.look.width_inches, ReportFigure(plate, data.look.style))
        return sheet.finish(plate.draw(sheet), data.origin.footnote)


def _or_reason(make: Callable[[Contents], _Made], data: Contents) -> _Made | str:
    try:
        return make(data)
    except LeftOutError as reason:
        return str(reason)
