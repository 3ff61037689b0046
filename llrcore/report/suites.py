"""A suite's figures: realism against each parameter, and the same galaxies in each of its variants."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, PARAMETER
from llrcore.report import canvas, tiles
from llrcore.report.contents import MOST_DRAWN, Contents, Plate
from llrcore.report.sheet import SMALL, Panel, Sheet
from llrcore.report.spans import Span
from llrcore.report.text import exact, with_error
from llrcore.report.wording import KINDS, SUBSET_TITLES
from llrcore.stats.counterparts import counterparts
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.subsets import ALL

_LOGARITHMIC_ABOVE = 30.0
"""A parameter whose values span a larger factor gets a logarithmic axis."""
_NARROWEST_TILE_INCHES = 0.5


@dataclass(frozen=True)
class Fit:
    """What a suite says of one parameter, for all its galaxies."""

    suite: str
    parameter: str
    summary: str


def fits(data: Contents) -> list[Fit]:
    rows = data.comparison.trends.query("subset == @ALL")[["suite", "parameter", "summary"]]
    stored = data.comparison.simulations
    if renamed := {
        f"{old}, at ": f"{data.labels[name]}, at "
        for name, old in zip(stored["dataset"], stored["label"], strict=True)
    }:
        pattern = rf"(?<=\. )(?:{'|'.join(map(re.escape, renamed))})"
        rows = rows.assign(
            summary=[re.sub(pattern, lambda old: renamed[old[0]], one) for one in rows["summary"]]
        )
    return [Fit(*row) for row in rows.drop_duplicates().itertuples(index=False)]


def parameters(data: Contents) -> pd.DataFrame:
    """Return each simulation's parameters, under their own names."""
    table = data.comparison.simulations.set_index("dataset")
    names = {column: column.removeprefix(PARAMETER) for column in table if column.startswith(PARAMETER)}
    return table[list(names)].rename(columns=names)


def members(data: Contents) -> dict[str, list[str]]:
    """Return the simulations of each suite that has several, in the order of the parameters that vary."""
    found, values = {}, parameters(data)
    for suite, names in data.comparison.simulations.groupby("suite", sort=False)["dataset"]:
        varied = _varied(values.loc[names])
        if len(names) > 1:
            found[suite] = list(values.loc[names].sort_values(varied, kind="stable").index)
    return found


def _varied(values: pd.DataFrame) -> list[str]:
    return [name for name in values if values[name].nunique() > 1]


def against_parameter(data: Contents, fit: Fit) -> Plate:
    """The signed and the whole difference from the observed galaxies, against one parameter."""
    trends = data.comparison.trends
    table = trends[(trends["suite"] == fit.suite) & (trends["parameter"] == fit.parameter)]
    if table[["offset", "separation"]].isna().all(axis=None):
        raise LeftOutError(fit.summary)
    caption = (
        f"{fit.summary} Above: the signed difference from the observed galaxies, along the direction in "
        "which the parameter moves them, in units of their scatter. It is zero at the best value. Below: the "
        "separation, which counts every kind of difference. The errors are mostly shared by the variants. A "
        "hollow point is not in the fit."
    )
    caption += " The fit also uses the variants that are not shown." * bool(data.hidden)
    return Plate(caption, table.reset_index(drop=True), partial(_draw_trend, data, table, fit.parameter))


def _draw_trend(data: Contents, table: pd.DataFrame, parameter: str, sheet: Sheet) -> float:
    em, values = sheet.em, table["value"]
    subsets = list(table["subset"].unique()) if sheet.width > 44 * em else [ALL]
    table = table[table["subset"].isin(subsets)]
    log = bool(values.min() > 0 and values.max() > _LOGARITHMIC_ABOVE * values.min())
    x = Span.around(
        values, title=canvas.labels([parameter], sheet.letters(sheet.width) - 10)[0], log=log, margin=0.1
    )
    offset, error, band = (table[name] for name in ("offset", "offset_err", "offset_tolerance"))
    upper = table["separation"] + table["separation_err"].fillna(0)
    spans = {
        "offset": Span.around(
            0, offset - error, offset + error, -band, band, title="Signed difference", margin=0.1
        ),
        "separation": Span(0, Span.around(0, 1, upper, margin=0.1).high, "Separation"),
    }
    margin = 4.4 * em
    step = min((sheet.width - margin + 0.7 * em) / len(subsets), 40 * em)
    for place, subset in enumerate(subsets):
        rows = table[table["subset"] == subset]
        best, top = rows.iloc[0], 2 * em
        sheet.text(margin + place * step, top - em, SUBSET_TITLES[subset])
        for (column, y), height in zip(spans.items(), (14 * em, 8.5 * em), strict=True):
            panel = Panel(sheet, margin + place * step, top, step - 1.2 * em, height, x, y)
            panel.frame(x_labels=column == "separation", y_labels=not place)
            if not place:
                panel.y_title()
            if column == "offset":
                half = np.nan_to_num(rows["offset_tolerance"].max())
                panel.fill([x.low, x.high], -half, half, sheet.ink, 0.1)
                panel.zero()
            _draw_best(panel, best, labelled=column == "offset")
            fitted = rows[rows["fitted"]]
            panel.plot(fitted["value"], fitted[column], linewidth=0.7, alpha=0.5)
            for row in rows.to_dict("records"):
                point = [row["value"]], [row[column]], [row[f"{column}_err"]]
                panel.points(*point, data.colours[row["dataset"]], hollow=not row["fitted"], markersize=4.4)
            top = panel.bottom + 1.1 * em
    bottom = replace(panel, left=margin, width=step * len(subsets) - 1.2 * em).x_title()
    return sheet.remark(
        bottom, "Grey: the method's tolerance. Green: the best value's 95% interval. Bars: 1σ."
    )


def _draw_best(panel: Panel, fit: pd.Series, *, labelled: bool) -> None:
    sheet, x, status = panel.sheet, panel.x, fit["status"]
    ends = np.clip([fit["best_low"], fit["best_high"]], x.low, x.high)
    usable = status not in ("no_consistent_value", "unconstrained")
    if usable and np.isfinite(ends).all():
        panel.fill(ends, panel.y.low, panel.y.high, "#009E73", 0.14)
    if known := usable and np.isfinite(fit["best"]):
        panel.plot([fit["best"]] * 2, [panel.y.low, panel.y.high], color="#007a59", linewidth=0.7)
    if labelled:
        value, _, _ = with_error(fit["best"], np.ptp(ends), signed=False).partition(" ±")
        text = f"best {value}" if known else status.replace("_", " ")
        sheet.text(panel.left + 0.5 * sheet.em, panel.top + 0.6 * sheet.em, text, size=SMALL)


def same_galaxies(data: Contents, suite: str) -> Plate:
    """Two galaxies that the variants share, in each of them, after their nearest observed matches."""
    data.with_images([OBSERVED])
    names, pairs = data.with_images(members(data)[suite]), data.comparison.pairwise
    paired = pairs[pairs["paired"] & pairs["a"].isin(names) & pairs["b"].isin(names)]
    if paired.empty:
        raise LeftOutError("No two of its variants are known to share galaxies.")
    first = paired["a"].iloc[0]
    sharing = [name for name in names if name in {first, *paired.loc[paired["a"] == first, "b"]}]
    most = min(MOST_DRAWN, max(int(data.look.width_inches / _NARROWEST_TILE_INCHES) - 2, 2))
    shown = [sharing[at] for at in np.unique(np.linspace(0, len(sharing) - 1, most).round().astype(int))]
    common = set.intersection(*(set(data.samples[name].galaxy_ids) for name in shown))
    guide = data.samples[data.best(shown, 1)[0]]
    guide = guide.where(guide.rows["galaxy_id"].isin(common).to_numpy())
    if not len((found := counterparts(data.observed, [guide], 2)).observed):
        raise LeftOutError("No galaxy with a magnitude, size and index is in all of its variants.")
    rows = []
    for place, (observed, own) in enumerate(zip(found.observed, found.others[0], strict=True)):
        rows.append(data.observed.rows.iloc[[observed]].assign(row=place))
        galaxy, identifier = guide.rows[["galaxy_id", "id"]].iloc[own]
        for views in (data.samples[name].rows for name in shown):
            views = views[views["galaxy_id"] == galaxy]
            rows.append(views.iloc[[np.argmax(views["id"] == identifier)]].assign(row=place))
    table = pd.concat(rows, ignore_index=True)[["row", "dataset", "id", "llr"]]
    data.order_maps(table)
    caption = (
        "The same galaxy in each variant, above its map of LLR per pixel, in which red is structure like "
        "that of observed galaxies. The first column is its nearest observed match in "
        "magnitude, size and shape."
    )
    caption += f" {len(shown)} of the {len(names)} variants are shown." * (len(shown) < len(names))
    return Plate(caption, table, partial(_draw_galaxies, data, table, shown, found.kinds))


def _draw_galaxies(
    data: Contents, table: pd.DataFrame, shown: list[str], kinds: list[str], sheet: Sheet
) -> float:
    em, values = sheet.em, parameters(data).loc[shown]
    headings, top, title = [data.labels[name] for name in (OBSERVED, *shown)], 2.9 * em, ""
    if len(varied := _varied(values)) == 1 and values[varied[0]].nunique() == len(shown):
        headings[1:], title = list(map(exact, values[varied[0]])), varied[0]
    abreast = len(kinds) if sheet.width / (len(kinds) * len(headings)) > 1.2 * _NARROWEST_TILE_INCHES else 1
    block = (sheet.width + em) / abreast
    step = min((block - 2 * em) / len(headings), 12 * em)
    side, texts = step - 0.2 * em, canvas.labels(headings, sheet.letters(step, SMALL))
    for place, (kind, (_, rows)) in enumerate(zip(kinds, table.groupby("row"), strict=True)):
        row, column = divmod(place, abreast)
        y = top + row * (2.03 * side + 4.4 * em)
        lefts = (
            0.3 * em
            + column * block
            + step * np.arange(len(headings))
            + 0.5 * em * (np.arange(len(headings)) > 0)
        )
        words = ", by ".join(filter(None, (KINDS.get(kind), title)))
        sheet.text(lefts[0], y - 2.1 * em, canvas.labels([words], sheet.letters(block - 2 * em))[0])
        images = [data.maps(*key) for key in zip(rows["dataset"], rows["id"], strict=True)]
        light = tiles.light(images)
        for left, text, maps, llr in zip(lefts, texts, images, rows["llr"], strict=True):
            sheet.text(left, y - 0.75 * em, text, size=SMALL)
            sheet.image(
                tiles.joined([[light(maps.pixels)], [tiles.LLR(maps.llr)]]), left, y, side, 2.03 * side
            )
            sheet.text(left, y + 2.03 * side + 0.7 * em, f"LLR {exact(round(llr))}", size=0.75, faint=True)
        tiles.draw_scale_bar(sheet, lefts[0], y + side, side, data.pixel_arcsec)
    return tiles.draw_colour_bars(sheet, y + 2.03 * side + 2 * em, [tiles.LLR])
