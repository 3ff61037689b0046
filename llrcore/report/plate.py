"""What each analysis hands to the report: a figure with its numbers, or the reason why there is none."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


class LeftOutError(Exception):
    """The results lack what an analysis needs. The message is shown in the figure's place."""


@dataclass(frozen=True)
class Plate:
    """A figure's caption and numbers, and the way to draw it."""

    caption: str
    table: pd.DataFrame
    draw: Callable[[], Figure]
