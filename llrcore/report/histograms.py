"""The figure that most analyses share: a row for each dataset, with its histogram over the observed one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.report import canvas
from llrcore.report.contents import Plate
from llrcore.report.sheet import SMALL, Panel, Sheet
from llrcore.report.spans import Span
from llrcore.stats.datasets import FEWEST_IN_CELL
from llrcore.stats.histograms import common_bins, histogram
from llrcore.stats.sample import Sample

_NARROWEST_EM = 5.0
_Counted = Mapping[str, Any]


@dataclass(frozen=True)
class Curve:
    """The histogram of one dataset. ``heading`` is its label and colour."""

    dataset: str
    heading: tuple[str, str]
    sample: Sample
    weights: Array | None = None
    remark: str = ""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Further columns of the table, such as those that the remark quotes."""


@dataclass(frozen=True)
class Stack:
    """Histograms of one column, one below another. The first is shaded behind each of the others."""

    title: str
    curves: Sequence[Curve]
    column: str = "llr"


def histograms(caption: str, stacks: Sequence[Stack], axis: str, *, abreast: int = 2, key: str = "") -> Plate:
    """Return the plate of these stacks, which share their bins. At least one curve must have a value."""
    values = (curve.sample.column(stack.column) for stack in stacks for curve in stack.curves)
    edges, width = common_bins(values, stretched=stacks[0].column == "llr")
    counts = [
        {curve.dataset: histogram(curve.sample, stack.column, edges, curve.weights) for curve in stack.curves}
        for stack in stacks
    ]
    rows = [
        {"panel": stack.title, "dataset": curve.dataset, "column": stack.column}
        | {**counted[curve.dataset], **curve.numbers}
        for stack, counted in zip(stacks, counts, strict=True)
        for curve in stack.curves
    ]
    binned = ["bin_low", "bin_high", "share", "share_err"]
    table = pd.DataFrame(rows).explode(binned, ignore_index=True).astype(dict.fromkeys(binned, float))
    caption += " Bands are ±1σ, and the outermost bins include the tails."
    if width:
        caption += " The axis is linear near zero and logarithmic far from it."
    if (table["n"] < FEWEST_IN_CELL).any():
        caption += f" A set of fewer than {FEWEST_IN_CELL} galaxies has no curve."
    x = Span(edges[0], edges[-1], axis, linear_width=width)
    return Plate(caption, table, partial(_draw, stacks, counts, edges, x, abreast, key))


def _draw(
    stacks: Sequence[Stack],
    counts: Sequence[Mapping[str, _Counted]],
    edges: Array,
    x: Span,
    abreast: int,
    key: str,
    sheet: Sheet,
) -> float:
    em = sheet.em
    headings = {curve.dataset: curve.heading for stack in stacks for curve in stack.curves}
    texts = sheet.names(text for text, _ in headings.values())
    labels = dict(zip(headings, texts, strict=True))
    margin = sheet.length(texts) + em
    abreast = min(abreast, len(stacks))
    gutter = sheet.length([curve.remark for stack in stacks for curve in stack.curves], SMALL) + 1.3 * em
    while abreast > 1 and (sheet.width - margin) / abreast < _NARROWEST_EM * em + gutter:
        abreast = -(-abreast // 2)
    step = min((sheet.width - margin) / abreast, 60 * em)
    blocks = [range(start, min(start + abreast, len(stacks))) for start in range(0, len(stacks), abreast)]
    rows = [list(dict.fromkeys(name for index in block for name in counts[index])) for block in blocks]
    height = float(np.clip(34 * em / sum(map(len, rows)), 2.1 * em, min(0.25 * step, 7 * em)))
    room = sheet.letters(step - 0.5 * em, 0.9)
    wrapped = max(len(stack.title) for stack in stacks) > room
    titles = [stack.title.split(", ", 1) if wrapped else [stack.title] for stack in stacks]
    title_lines = max(map(len, titles))

    top = 0.0
    for block, names in zip(blocks, rows, strict=True):
        top += (0.75 + 1.15 * title_lines) * em
        for row, name in enumerate(names):
            sheet.text(margin - 0.7 * em, top + (row + 1) * height - 0.7 * em, labels[name], ha="right")
        for column, index in enumerate(block):
            whole = Panel(
                sheet, margin + column * step, top, step - gutter, height * len(names), x, Span(0, 1)
            )
            whole.backdrop()
            for line, text in enumerate(canvas.labels(titles[index], room)):
                sheet.text(whole.left, top - 1.15 * em * (title_lines - line - 0.15), text, size=0.95)
            lines = top + height * np.arange(1, len(names))
            sheet.strokes(whole.left, lines, whole.right, lines, linewidth=0.3, alpha=0.3)
            for curve in stacks[index].curves:
                lane = replace(whole, top=top + names.index(curve.dataset) * height, height=height)
                _draw_lane(
                    lane, edges, next(iter(counts[index].values())), counts[index][curve.dataset], curve
                )
            whole.x_ticks()
        top = whole.bottom + 2 * em
    bottom = replace(whole, left=margin, width=abreast * step - gutter).x_title()
    return sheet.remark(bottom, key) if key else bottom


def _draw_lane(lane: Panel, edges: Array, first: _Counted, own: _Counted, curve: Curve) -> None:
    sheet, steps = lane.sheet, np.repeat(edges, 2)[1:-1]
    shown = [one for one in (first, own) if one["n"] >= FEWEST_IN_CELL and np.isfinite(one["share"]).all()]
    lane = replace(lane, y=Span(0, 1.15 * max((one["share"].max() for one in shown), default=1)))
    if any(one is first for one in shown):
        lane.fill(steps, 0, np.repeat(first["share"], 2), sheet.ink, 0.13)
    if any(one is own for one in shown):
        share, error = np.repeat(own["share"], 2), np.repeat(own["share_err"], 2)
        lane.fill(steps, share - error, share + error, curve.heading[1], 0.2)
        lane.plot(steps, share, color=curve.heading[1], linewidth=0.8)
    if curve.remark:
        sheet.text(lane.right + 0.3 * sheet.em, lane.bottom - 0.7 * sheet.em, curve.remark, size=SMALL)
