"""The leaderboard's figure: realism over releases."""

import numpy as np
import pandas as pd

from llrcore.report import canvas
from llrcore.report.cards import key
from llrcore.report.sheet import SMALL, Panel, Sheet
from llrcore.report.spans import Span
from llrcore.report.standings import separation_span

_WIDTH_INCHES = 7.1
_MOST_LABELS = 30


def over_releases(board: pd.DataFrame, releases: list[str], colours: dict[str, str], footnote: str) -> bytes:
    """Return a PNG of each simulation's separation in each release. A line joins those of one name.

    ``board`` has the rows of `standings.with_tolerances`, with their ``release``.
    """
    board = board.assign(place=board["release"].map(releases.index)).sort_values("place", kind="stable")
    with canvas.styled():
        sheet = Sheet(_WIDTH_INCHES)
        em, x = sheet.em, Span(-0.5, len(releases) - 0.5, marks=((-0.5, ""),))
        panel = Panel(
            sheet,
            4.4 * em,
            em,
            sheet.width - 5 * em,
            17 * em,
            x,
            separation_span(board, "Separation (0 is best)"),
        )
        panel.frame(x_labels=False)
        panel.y_title()
        places, band = np.arange(len(releases)), board.groupby("place")["separation_tolerance"].min()
        tops = panel.down(band.reindex(places).fillna(0))
        sheet.boxes(
            panel.across(places - 0.5), tops, panel.across(places + 0.5), panel.bottom, sheet.ink, 0.11
        )
        for name, rows in board.groupby("dataset", sort=False):
            for ranked, part in rows.groupby("rankable"):
                place, value, error = part[["place", "separation", "separation_err"]].to_numpy(float).T
                panel.points(
                    place, value, error, colours[name], hollow=not ranked, linestyle="-" * bool(ranked)
                )

        labelled = places[:: -int(np.ceil(len(releases) / _MOST_LABELS))]
        texts = canvas.labels([releases[place] for place in labelled], 24)
        length = sheet.length(texts, SMALL)
        upright = length > panel.width / len(labelled) - 0.5 * em
        for along, text in zip(panel.across(labelled), texts, strict=True):
            turned = {"rotation": 90, "ha": "right"} if upright else {"ha": "center"}
            sheet.text(along, panel.bottom + (0.4 if upright else 1) * em, text, size=SMALL, **turned)
        bottom = panel.bottom + (length if upright else em) + em
        # Beyond the palette, a colour no longer names one simulation.
        if len(set(colours.values())) == len(colours):
            bottom = key(
                sheet, bottom, {name: {"color": colour, "marker": "o"} for name, colour in colours.items()}
            )
        bottom = sheet.remark(bottom, "Shaded: the method's tolerance. Bars: 1σ. A hollow point has no rank.")
        return canvas.encoded(sheet.finish(bottom, footnote), "png")
