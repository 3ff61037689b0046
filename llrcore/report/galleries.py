"""The figures of single galaxies: Figures 8, A3 and A4, the realism galleries and the outliers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import AsinhNorm, Normalize, TwoSlopeNorm
from matplotlib.figure import Figure

from llrcore.arrays import Array
from llrcore.columns import MASS, MEASURED, SFR, TWINS
from llrcore.model.maps import Maps
from llrcore.report import canvas
from llrcore.report.contents import Contents, Plate
from llrcore.report.text import number
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.peers import OUTLIER_SIGMA
from llrcore.stats.subsets import PAPER_SUBSETS

_TILE_INCHES = 0.8
_GUTTER = ((0, 0), (0, 1), (0, 0))  # one column of pixels to the right of each tile
_COLUMNS = ("dataset", "id", "llr", "peer_llr", "deviation_sigma", *MEASURED, "logp_observed", "logp_sersic")
_Label = Callable[[pd.Series], str]
_PEERS = "observed galaxies of like magnitude, size and index"


@dataclass(frozen=True)
class _Layer:
    """One kind of tile. Layers of the same ``scale`` share colours and a colour bar."""

    scale: str
    values: Callable[[Maps], Array]


_IMAGE = _Layer("Pixel value", lambda maps: maps.pixels)
_RATIO = _Layer("LLR [nats per pixel]", lambda maps: maps.llr)
_LOGP = _Layer("Log-likelihood [nats per pixel]", lambda maps: maps.logp_observed)
_TWIN_LOGP = _Layer(_LOGP.scale, lambda maps: maps.logp_sersic)


def compact_quiescent(data: Contents) -> Plate:
    """Figure 8."""
    data.need_images()
    names = [name for name, sample in data.samples.items() if sample.has(SFR, MASS)]
    if not names:
        raise LeftOutError(f"No dataset has values of {SFR} and {MASS}.")
    compact = PAPER_SUBSETS["compact_quiescent"]
    strips = [data.samples[name].select(compact).spread("llr", 5) for name in names]
    if not any(len(strip) for strip in strips):
        raise LeftOutError("No quiescent galaxy has a half-light radius below 3″ and an index above 4.")
    caption = (
        "Quiescent galaxies with a half-light radius below 3″ and an index above 4, each beside its map of "
        "LLR per pixel, at evenly spaced ranks of LLR. A set that has none has no row."
    )
    return _gallery(data, caption + data.lacking(names), strips, (_IMAGE, _RATIO), _llr_text)


def by_likelihood(data: Contents) -> Plate:
    """Figure A3."""
    data.need_images()
    strips = [sample.spread("logp_observed", 8) for sample in data.samples.values()]
    caption = (
        "Galaxies at evenly spaced ranks of their log-likelihood under the network of observed galaxies, "
        "which is printed below each in nats. It mostly orders galaxies by brightness, not by realism."
    )
    return _gallery(data, caption, strips, (_IMAGE,), lambda row: number(row["logp_observed"]))


def sky_cancels(data: Contents) -> Plate:
    """Figure A4."""
    data.need_images()
    strips = [data.observed.spread("llr", 2)]
    if TWINS in data.samples:
        strips.append(strips[0][["id"]].merge(data.samples[TWINS].rows, on="id"))
    strips += [data.samples[name].spread("llr", 2) for name in data.simulations]
    caption = (
        "For each galaxy, from the left: the image; its log-likelihood per pixel under the network of "
        "observed galaxies; the same under the network of twins; and their difference, the LLR. Both "
        "networks learn the sky, so it should not show in the last tile. The galaxies are the quartiles of "
        "their set's LLR; the twins are those of the observed pair."
    )
    return _gallery(data, caption, strips, (_IMAGE, _LOGP, _TWIN_LOGP, _RATIO), _llr_text)


def realism(data: Contents, *, most: bool) -> Plate:
    """Each simulation's galaxies nearest to their observed peers in LLR, or farthest on either side."""
    data.need_images()
    if not data.simulations:
        raise LeftOutError("There is no simulation to compare with the observed galaxies.")
    strips = []
    for name in data.simulations:
        ordered = data.peers.judge(data.samples[name]).drop_duplicates("galaxy_id")
        # With few galaxies, each gallery keeps to its own half, so that none is shown in both.
        strips.append((ordered[::-1] if most else ordered).head(min(5, len(ordered) // 2)))
    if not any(len(strip) for strip in strips):
        raise LeftOutError(f"Too few simulated galaxies have {_PEERS}.")
    caption = (
        f"The simulated galaxies whose LLR is {'nearest to' if most else 'farthest from'} that of {_PEERS}, "
        "each beside its map of LLR per pixel. Below each is its distance from those peers in units of their "
        "scatter: negative is smoother, positive more structured. Galaxies unlike any observed one are not "
        "judged. Every set, however good or bad, has a best and a worst."
    )
    if absent := [name for name, strip in zip(data.simulations, strips, strict=True) if strip.empty]:
        caption += f" Too few galaxies can be judged in: {', '.join(absent)}."
    return _gallery(data, caption, strips, (_IMAGE, _RATIO), _deviation_text)


def outliers(data: Contents) -> pd.DataFrame:
    """Return the observed galaxies more than `OUTLIER_SIGMA` from their peers, the farthest first."""
    return _shown(data.peers.outliers(data.observed))


def outlier_gallery(data: Contents) -> Plate:
    """The first ten of `outliers`."""
    data.need_images()
    if (rows := outliers(data)).empty:
        raise LeftOutError(f"No observed galaxy lies more than {OUTLIER_SIGMA:g}σ from its peers.")
    caption = f"The observed galaxies whose LLR is farthest from that of other {_PEERS}, beside their maps."
    return _gallery(data, caption, [rows[:5], rows[5:10]], (_IMAGE, _RATIO), _deviation_text)


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[[column for column in _COLUMNS if column in rows]].reset_index(drop=True)


def _llr_text(row: pd.Series) -> str:
    return f"LLR {number(row['llr'])}"


def _deviation_text(row: pd.Series) -> str:
    return f"{_llr_text(row)}, {row['deviation_sigma']:+z.1f}σ".replace("-", "−")


def _gallery(
    data: Contents, caption: str, strips: Sequence[pd.DataFrame], layers: Sequence[_Layer], describe: _Label
) -> Plate:
    strips = [_shown(strip) for strip in strips if len(strip)]
    table = pd.concat(strips, ignore_index=True)
    data.order_maps(table)
    return Plate(caption, table, partial(_draw, data, strips, layers, describe))


def _colours(layers: Sequence[_Layer], shown: Sequence[Maps]) -> dict[str, ScalarMappable]:
    brightest = max(float(np.percentile([maps.pixels.max() for maps in shown], 90)), 0.03)
    low, high = np.percentile([maps.logp_observed for maps in shown], [1, 99.9])
    scales = {
        _IMAGE.scale: ScalarMappable(AsinhNorm(0.01, -0.005, brightest), colormaps["gray"]),
        _LOGP.scale: ScalarMappable(Normalize(low, max(high, low + 1)), colormaps["cividis"]),
        _RATIO.scale: ScalarMappable(TwoSlopeNorm(0, -2, 4), colormaps[canvas.DIVERGING]),
    }
    return {layer.scale: scales[layer.scale] for layer in layers}


def _draw(
    data: Contents, strips: Sequence[pd.DataFrame], layers: Sequence[_Layer], describe: _Label
) -> Figure:
    loaded = [[data.maps(*key) for key in zip(s["dataset"], s["id"], strict=True)] for s in strips]
    colours = _colours(layers, [maps for strip in loaded for maps in strip])
    across, down = 1.03 * _TILE_INCHES * len(layers) + 0.1, _TILE_INCHES + 0.55
    width = max(across * max(map(len, strips)), 2.5 * len(colours)) + 0.1
    height = down * len(strips) + 0.6 + canvas.FOOT_INCHES
    figure = Figure(figsize=(width, height))
    sheet = canvas.place(figure, 0, 0, width, height)  # one set of axes, in inches: far quicker than many
    sheet.set_axis_off()
    for index, (strip, images) in enumerate(zip(strips, loaded, strict=True)):
        top = down * index + 0.25
        sheet.text(0.1, top - 0.07, canvas.label(strip["dataset"].iloc[0], 60), size=8.5, weight="bold")
        for place, ((_, row), maps) in enumerate(zip(strip.iterrows(), images, strict=True)):
            left, bottom = 0.1 + across * place, top + _TILE_INCHES
            tiles = [colours[layer.scale].to_rgba(layer.values(maps), bytes=True) for layer in layers]
            joined = np.hstack([np.pad(tile, _GUTTER, constant_values=255) for tile in tiles])
            extent = (left, left + _TILE_INCHES * joined.shape[1] / joined.shape[0], bottom, top)
            sheet.imshow(joined[::-1, :, :3], extent=extent, interpolation="none", aspect="auto")
            text = f"{canvas.label(str(row['id']), 14 * len(layers))}\n{describe(row)}"
            sheet.text(left, bottom + 0.03, text, size=6.5, va="top")
    sheet.set(xlim=(0, width), ylim=(height, 0))
    for index, (scale, mappable) in enumerate(colours.items()):
        bar = canvas.place(figure, 0.2 + 2.5 * index, down * len(strips) + 0.1, 2.1, 0.08)
        figure.colorbar(mappable, cax=bar, orientation="horizontal", label=scale, extend="both")
        canvas.plain_ticks(bar.xaxis)
        if scale == _IMAGE.scale:
            bar.set_xticks([tick for tick in (0, 0.01, 0.03, 0.1, 0.3, 1) if tick <= bar.get_xlim()[1]])
    return figure
