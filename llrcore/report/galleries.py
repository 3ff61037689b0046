"""The figures of single galaxies: Figures 8, A3 and A4, the realism galleries and the outliers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from llrcore.columns import MASS, MEASURED, OBSERVED, SFR, TWINS
from llrcore.model.maps import Maps
from llrcore.report import canvas, tiles
from llrcore.report.contents import Contents, Plate
from llrcore.report.sheet import Sheet
from llrcore.report.spans import Span
from llrcore.report.text import number
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.subsets import PAPER_SUBSETS

_TILE_INCHES = 0.58
_MOST_ROWS = 6
_COLUMNS = ("dataset", "id", "llr", "peer_llr", "deviation_sigma", *MEASURED, "logp_observed", "logp_sersic")
_IMAGE, _WITH_MAP, _ALL_MAPS = (
    ("pixels",),
    ("pixels", "llr"),
    ("pixels", "logp_observed", "logp_sersic", "llr"),
)
_PEERS = "observed galaxies of like magnitude, size and index"


def compact_quiescent(data: Contents) -> Plate:
    """Figure 8. If few observed galaxies have the paper's index, that cut is lowered for every set."""
    names = [name for name in data.with_images([OBSERVED, *data.others]) if data.samples[name].has(SFR, MASS)]
    if not data.observed.has(SFR, MASS) or not names:
        raise LeftOutError(f"It needs values of {SFR} and {MASS}, for the observed galaxies too.")
    cuts = PAPER_SUBSETS["compact_quiescent"]
    indices = np.sort(data.observed.select({**cuts, "sersic_n": (0.0, None)}).column("sersic_n"))
    if not indices.size:
        raise LeftOutError("No observed quiescent galaxy has a half-light radius below 3″.")
    lowest = min(4.0, np.floor(10 * indices[-5:][0]) / 10)
    count = _in_a_strip(data, len(names), _WITH_MAP)
    strips = [
        data.samples[name].select({**cuts, "sersic_n": (lowest, None)}).spread("llr", count) for name in names
    ]
    caption = (
        f"Quiescent galaxies with a half-light radius below 3″ and an index above {lowest:g}, each beside "
        "its map of LLR per pixel, at evenly spaced ranks of LLR. A set that has none is not shown."
    )
    if lowest < 4:
        caption += " The paper's cut is at an index of 4, which fewer than five observed galaxies pass."
    return _gallery(
        data, caption + data.lacking(names, "the columns or images"), strips, _WITH_MAP, _llr_text
    )


def by_likelihood(data: Contents) -> Plate:
    """Figure A3."""
    names = data.with_images([OBSERVED, *data.others])
    count = min(_in_a_strip(data, len(names), _IMAGE), 9)
    strips = [data.samples[name].spread("logp_observed", count) for name in names]
    caption = (
        "Galaxies at evenly spaced ranks of their log-likelihood under the network of observed galaxies, "
        "which is printed below each in nats. It mostly orders galaxies by brightness, not by realism."
    )
    return _gallery(data, caption + data.lacking(names, "images"), strips, _IMAGE, _logp_text)


def sky_cancels(data: Contents) -> Plate:
    """Figure A4."""
    names = data.with_images([OBSERVED, *data.others])
    count = min(_in_a_strip(data, len(names), _ALL_MAPS), 2)
    strips = {name: data.samples[name].spread("llr", count) for name in names}
    if {OBSERVED, TWINS} <= set(names):
        strips[TWINS] = strips[OBSERVED][["id"]].merge(data.samples[TWINS].rows, on="id")
    caption = (
        "For each galaxy, from the left: the image; its log-likelihood per pixel under the network of "
        "observed galaxies; the same under the network of twins; and their difference, the LLR. Both "
        "networks learn the sky, so it should not show in the last tile. The galaxies lie at evenly spaced "
        "ranks of their set's LLR; the twins are those of the observed ones."
    )
    return _gallery(
        data, caption + data.lacking(names, "images"), list(strips.values()), _ALL_MAPS, _llr_text
    )


def realism(data: Contents, *, most: bool) -> Plate:
    """Each simulation's galaxies nearest to their observed peers in LLR, or farthest on either side."""
    if not data.simulations:
        raise LeftOutError("There is no simulation to compare with the observed galaxies.")
    names, strips = data.with_images(data.drawn), []
    for name in names:
        ordered = data.peers.judge(data.samples[name]).drop_duplicates("galaxy_id")
        # With few galaxies, each gallery keeps to its own half, so that none is shown in both.
        count = min(_in_a_strip(data, len(names), _WITH_MAP), len(ordered) // 2)
        strips.append((ordered[::-1] if most else ordered).head(count))
    if not any(len(strip) for strip in strips):
        raise LeftOutError(f"Too few simulated galaxies have {_PEERS}.")
    caption = (
        f"The simulated galaxies whose LLR is {'nearest to' if most else 'farthest from'} that of their "
        f"peers: {_PEERS}. Each is beside its map of LLR per pixel, with its own LLR and its peers' typical "
        "one in nats. Galaxies unlike any observed one are not judged. Every set, however good or bad, has a "
        "best and a worst."
    )
    if absent := [name for name, strip in zip(names, strips, strict=True) if strip.empty]:
        caption += f" Too few galaxies can be judged in: {data.named(absent)}."
    return _gallery(data, caption + data.lacking(names, "images"), strips, _WITH_MAP, _peers_text)


def outliers(data: Contents) -> pd.DataFrame:
    """Return the observed galaxies that are far from their peers, the farthest first."""
    return _shown(data.peers.outliers(data.observed))


def outlier_gallery(data: Contents) -> Plate:
    """The first ten of `outliers`."""
    data.with_images([OBSERVED])
    if (rows := outliers(data)[:10]).empty:
        raise LeftOutError("No observed galaxy is an outlier among its peers.")
    count = _in_a_strip(data, 1, _WITH_MAP)
    caption = (
        f"The observed galaxies whose LLR is farthest from that of their peers: other {_PEERS}. Each is "
        "beside its map of LLR per pixel."
    )
    return _gallery(
        data, caption, [rows[at : at + count] for at in range(0, len(rows), count)], _WITH_MAP, _peers_text
    )


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[[column for column in _COLUMNS if column in rows]].reset_index(drop=True)


def _llr_text(row: Any) -> str:
    return f"LLR {row.llr:z.0f}".replace("-", "−")


def _logp_text(row: Any) -> str:
    return number(row.logp_observed)


def _peers_text(row: Any) -> str:
    return f"{_llr_text(row)}, peers {row.peer_llr:z.0f}".replace("-", "−")


def _abreast(data: Contents, strips: int) -> int:
    """Return how many strips stand side by side, so that the figure fits a page."""
    return 2 if strips > _MOST_ROWS and data.look.width_inches > 9 * _TILE_INCHES else 1


def _in_a_strip(data: Contents, strips: int, layers: Sequence[str]) -> int:
    room = data.look.width_inches / _abreast(data, strips)
    return int(np.clip(room / (_TILE_INCHES * len(layers)), 1, 10 // len(layers)))


def _gallery(
    data: Contents,
    caption: str,
    strips: Sequence[pd.DataFrame],
    layers: Sequence[str],
    describe: Callable[[Any], str],
) -> Plate:
    abreast = _abreast(data, len(strips))
    places = max(_in_a_strip(data, len(strips), layers), *map(len, strips))
    if not (strips := [_shown(strip) for strip in strips if len(strip)]):
        raise LeftOutError("No galaxy whose image is stored is in the selection.")
    table = pd.concat(strips, ignore_index=True)
    data.order_maps(table)
    return Plate(caption, table, partial(_draw, data, strips, layers, describe, abreast, places))


def _shadings(layers: Sequence[str], shown: Sequence[Maps]) -> list[tiles.Shading]:
    low, high = np.percentile([maps.logp_observed for maps in shown], [1, 99.9])
    logp = tiles.Shading(Span(low, max(high, low + 1), "ln p [nats per pixel]"), mpl.colormaps["cividis"])
    return [{"pixels": tiles.light(shown), "llr": tiles.LLR}.get(layer, logp) for layer in layers]


def _draw(
    data: Contents,
    strips: Sequence[pd.DataFrame],
    layers: Sequence[str],
    describe: Callable[[Any], str],
    abreast: int,
    places: int,
    sheet: Sheet,
) -> float:
    em = sheet.em
    loaded = [[data.maps(*key) for key in zip(s["dataset"], s["id"], strict=True)] for s in strips]
    shadings = _shadings(layers, [maps for strip in loaded for maps in strip])
    block = (sheet.width + 0.9 * em) / abreast
    step = (block - 1.2 * em) / places
    width = step - 0.45 * em
    side = width / len(layers)
    names = [strip["dataset"].iloc[0] for strip in strips]
    titles = canvas.labels([data.labels[name] for name in names], sheet.letters(block - 3 * em))
    top = 0.0
    for index, (strip, images) in enumerate(zip(strips, loaded, strict=True)):
        row, column = divmod(index, abreast)
        start, top = 0.3 * em + column * block, 1.9 * em + row * (side + 4.3 * em)
        if names[index] not in names[:index]:
            sheet.line([start + 0.3 * em], [top - 0.85 * em], marker="s", color=data.colours[names[index]])
            sheet.text(start + em, top - 0.85 * em, titles[index])
        identifiers = canvas.labels(strip["id"], sheet.letters(width, 0.8))
        for place, (galaxy, maps) in enumerate(zip(strip.itertuples(), images, strict=True)):
            left = start + step * place
            coloured = [
                shading(getattr(maps, layer)) for layer, shading in zip(layers, shadings, strict=True)
            ]
            sheet.image(tiles.joined([coloured]), left, top, width, side)
            sheet.text(left, top + side + 0.65 * em, identifiers[place], size=0.75, faint=True)
            sheet.text(left, top + side + 1.6 * em, describe(galaxy), size=0.75)
        tiles.draw_scale_bar(sheet, start, top + side, side, data.pixel_arcsec)
    distinct = {shading.span.title: shading for shading in shadings}
    return tiles.draw_colour_bars(sheet, top + side + 3.2 * em, list(distinct.values()))
