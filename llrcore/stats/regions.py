"""Sub-boxes of a simulation and patches of the survey's sky, whose scatter shows cosmic variance."""

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import BOX_POSITION, SKY_POSITION

REGIONS = 8
FEWEST_LOCATED = 40
"""The galaxies with positions that regions need."""

SUB_BOXES = BOX_POSITION
SKY_PATCHES = (*SKY_POSITION, SKY_POSITION[0])


def split_into_regions(rows: pd.DataFrame, galaxy: Array, axes: tuple[str, str, str]) -> Array | None:
    """Halve the galaxies at their median along each axis in turn.

    Parameters
    ----------
    rows, galaxy
        The images, and the number of each one's galaxy, counted from zero.
    axes
        :data:`SUB_BOXES` or :data:`SKY_PATCHES`.

    Returns
    -------
    array or None
        Each galaxy's region, -1 where it has no position; None if there are too few distinct positions.
    """
    if not all(axis in rows for axis in axes):
        return None
    positions = rows[list(dict.fromkeys(axes))].groupby(galaxy).first()
    located = positions.notna().all(axis=1).to_numpy()
    if located.sum() < FEWEST_LOCATED:
        return None
    part = np.zeros(located.sum(), dtype=int)
    for axis in axes:
        position = positions[axis].to_numpy()[located]
        parts, member = np.unique(part, return_inverse=True)
        medians = np.array([np.median(position[part == one]) for one in parts])
        part = 2 * part + (position > medians[member])
    if np.unique(part).size < REGIONS:
        return None
    region = np.full(len(located), -1)
    region[located] = part
    return region
