"""The ranking as a figure: alone, and beside galaxies of each set."""

from functools import partial

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.report import tiles
from llrcore.report.contents import Contents, Plate
from llrcore.report.sheet import SMALL, Panel, Sheet
from llrcore.report.spans import Span
from llrcore.report.standings import separation_span, with_tolerances
from llrcore.report.text import separation
from llrcore.report.wording import KINDS, words
from llrcore.stats.counterparts import ALIKE, counterparts
from llrcore.stats.datasets import LeftOutError

_MOST_ROWS = 100
_ONE_COLUMN_EM = 48.0
"""A narrower sheet has no room for Δ⟨LLR⟩."""
_VALUES = [
    f"{name}{suffix}" for name in ("separation", "delta_llr_matched") for suffix in ("", "_err", "_tolerance")
]
_EXPLAINED = (
    "The separation is the difference from matched observed galaxies in all statistics together, in units of "
    "their scatter; zero is best. Bars are 1σ. Shading is the tolerance: what errors in the mock observation "
    "could cause. A hollow point has no rank."
)


def ranking(data: Contents) -> Plate:
    """Each simulation's separation and matched Δ⟨LLR⟩, the best first."""
    table = _table(data)
    if table["separation"].isna().all():
        raise LeftOutError("No simulation could be matched to the observed galaxies.")
    more = f" Only the best {_MOST_ROWS} simulations are drawn." * (len(table) > _MOST_ROWS)
    return Plate(_EXPLAINED + more, table, partial(_draw_ranking, data, table[:_MOST_ROWS]))


def overview(data: Contents) -> Plate:
    """The ranking, beside a few observed galaxies and the most like them in each simulation."""
    table = _table(data)
    mapped = data.with_images([OBSERVED]) + data.with_images(data.drawn)
    table = table[table["dataset"].isin(mapped)]
    names = list(table["dataset"])
    count = 4 if data.look.width_inches > 5 else 2
    found = counterparts(data.observed, [data.samples[name] for name in names], count)
    if not len(found.observed):
        raise LeftOutError("It needs galaxies with a magnitude, size and index in every set.")
    ids = {OBSERVED: list(data.observed.rows["id"].iloc[found.observed])}
    has_twins = TWINS in data.others and TWINS not in data.results.without_maps
    if has_twins and data.samples[TWINS].rows["id"].isin(ids[OBSERVED]).sum() == len(found.observed):
        ids[TWINS] = ids[OBSERVED]
    ids |= {
        name: list(data.samples[name].rows["id"].iloc[at])
        for name, at in zip(names, found.others, strict=True)
    }
    shown = pd.DataFrame([(name, one) for name in ids for one in ids[name]], columns=["dataset", "id"])
    data.order_maps(shown)
    caption = (
        "Each column has a bright observed galaxy, and below it each simulation's nearest match in "
        "magnitude, size and shape, as the networks saw them. No score entered the choice."
    )
    if unlike := [name for name, far in zip(names, found.distance, strict=True) if (far > ALIKE).any()]:
        caption += f" Even the nearest are not all alike in {data.named(unlike)}."
    caption += f" {_EXPLAINED}" * bool(table["separation"].notna().any())
    caption += data.lacking(names, "images")
    draw = partial(_draw_overview, data, table, ids, found.kinds)
    return Plate(caption, shown.merge(table.astype({"rank": "Int64"}), how="left"), draw)


def _table(data: Contents) -> pd.DataFrame:
    if not data.simulations:
        raise LeftOutError("There is no simulation to compare with the observed galaxies.")
    table = with_tolerances(data.comparison.ranking, data.comparison.evidence)
    table["rank"] = table["rank"].astype("Int64").where(table["rankable"])
    return table[["dataset", "rank", "verdict", *_VALUES]]


def _draw_ranking(data: Contents, table: pd.DataFrame, sheet: Sheet) -> float:
    em, top = sheet.em, 0.6 * sheet.em
    height = float(np.clip(78 * em / len(table), 0.8 * em, 2.0 * em))
    size = min(1.0, height / (1.15 * em))
    texts = sheet.names(table["dataset"].map(data.labels), size)
    margin, verdicts = sheet.length(texts, size) + 1.2 * em, words(table["verdict"])
    right = sheet.width - sheet.length(list(verdicts), SMALL * size) - 0.8 * em
    for index, (text, verdict) in enumerate(zip(texts, verdicts, strict=True)):
        y = top + (index + 0.5) * height
        sheet.text(margin - 0.8 * em, y, text, size=size, ha="right")
        sheet.text(right + 0.6 * em, y, verdict, size=SMALL * size, faint=True)
    return _draw_values(data, table, sheet, margin, right, top, height)


def _draw_overview(
    data: Contents, table: pd.DataFrame, ids: dict[str, list[str]], kinds: list[str], sheet: Sheet
) -> float:
    em, top = sheet.em, 1.9 * sheet.em
    side = min(
        float(np.clip(52 * em / len(ids), 3.8 * em, 6.5 * em)), 0.36 * sheet.width / max(len(kinds), 3)
    )
    step = side + 0.2 * em
    texts = sheet.names(data.labels[name] for name in ids)
    remarks = {OBSERVED: "toy universe" if data.origin.is_toy else "", TWINS: "smooth fits"}
    ranks = (f"{rank}. " if pd.notna(rank) else "" for rank in table["rank"].astype(object))
    remarks |= dict(zip(table["dataset"], map(str.__add__, ranks, words(table["verdict"])), strict=True))
    margin = max(sheet.length(texts), sheet.length(list(remarks.values()), SMALL)) + 1.3 * em
    for row, (name, text) in enumerate(zip(ids, texts, strict=True)):
        y = top + row * step + side / 2
        sheet.text(margin - 0.6 * em, y - 0.6 * em * bool(remarks[name]), text, ha="right")
        sheet.text(margin - 0.6 * em, y + 0.65 * em, remarks[name], size=SMALL, faint=True, ha="right")
    for column in range(len(kinds)):
        images = [data.maps(name, ids[name][column]) for name in ids]
        shading = tiles.light(images)
        for row, maps in enumerate(images):
            sheet.image(shading(maps.pixels), margin + column * step, top + row * step, side, side)
    for kind in filter(None, dict.fromkeys(kinds)):
        size = min(SMALL, kinds.count(kind) * step / sheet.length([KINDS[kind]]))
        sheet.text(margin + kinds.index(kind) * step, top - 0.8 * em, KINDS[kind], size=size, faint=True)
    tiles.draw_scale_bar(sheet, margin, top + side, side, data.pixel_arcsec)

    left, first = margin + len(kinds) * step + 1.2 * em, top + (len(ids) - len(table)) * step - 0.1 * em
    if table["separation"].isna().all():
        sheet.text(left, first + step / 2, "Cannot be matched.", size=SMALL, faint=True)
        return top + len(ids) * step + 0.5 * em
    if data.origin.is_toy and sheet.width > _ONE_COLUMN_EM * em:
        sheet.text(left, top + 0.9 * em, "The toy universe", size=1.35)
        sheet.text(
            left,
            top + 2.5 * em,
            "Every galaxy is synthetic, the “observed” ones too.",
            size=SMALL,
            faint=True,
        )
    return _draw_values(data, table, sheet, left, sheet.width - 0.5 * em, first, step)


def _draw_values(
    data: Contents, table: pd.DataFrame, sheet: Sheet, left: float, right: float, top: float, height: float
) -> float:
    """Draw a row of this height for each simulation, with its separation and, given room, its Δ⟨LLR⟩."""
    em, (delta, error, band) = sheet.em, table[_VALUES[3:]].to_numpy(float).T
    spans = {"separation": separation_span(table, "Separation (0 is best)")}
    if sheet.width > _ONE_COLUMN_EM * em:
        values = (0, delta, delta - error, delta + error, -band, band)
        spans["delta_llr_matched"] = Span.around(*values, title="Matched Δ⟨LLR⟩ [nats]")
    step = (right - left + 1.5 * em) / len(spans)
    rows, size = top + height * (np.arange(len(table)) + 0.5), min(3.8, 40 * height)
    for place, (column, span) in enumerate(spans.items()):
        panel = Panel(sheet, left + place * step, top, step - 1.5 * em, height * len(table), span, Span(0, 1))
        value, error, band = table[[column, f"{column}_err", f"{column}_tolerance"]].to_numpy(float).T
        band = np.nan_to_num(band)
        panel.backdrop()
        sheet.boxes(
            panel.across(-band), rows - height / 2, panel.across(band), rows + height / 2, sheet.ink, 0.11
        )
        sheet.strokes(panel.left, rows, panel.right, rows, linewidth=0.3, alpha=0.18)
        sheet.strokes(panel.across(0), top, panel.across(0), panel.bottom, linewidth=0.5, alpha=0.6)
        ends = panel.across([value, value - error, value + error]).T
        texts = map(separation, value, error)
        for name, ranked, y, (x, low, high), text in zip(
            table["dataset"], table["rank"].notna(), rows, ends, texts, strict=True
        ):
            colour = data.colours[name]
            style = {"marker": "o", "markersize": size, "mew": 0.8, "mfc": colour if ranked else sheet.paper}
            sheet.line([low, x, high], [y] * 3, color=colour, markevery=[1], **style)
            if column == "separation" and height > 3 * em and np.isfinite(x):
                half = sheet.length([text], 0.75) / 2
                middle = np.clip(x, panel.left + half + 0.2 * em, panel.right - half)
                sheet.text(middle, y - 0.95 * em, text, size=0.75, faint=True, ha="center")
        panel.x_ticks()
        bottom = panel.x_title()
    smoother = " Below zero, Δ⟨LLR⟩ is too smooth." * (len(spans) > 1)
    return sheet.remark(bottom, f"Shaded: the method's tolerance. Bars: 1σ.{smoother}")
