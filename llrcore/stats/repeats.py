"""Images that repeat another are views of its galaxy, whatever their names."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from llrcore.arrays import Array
from llrcore.columns import MEASURED, TWINS
from llrcore.findings import Finding

FINGERPRINT = "image_fingerprint"
"""The column that is equal for simulated images of the same pixels."""


def with_repeats_joined(images: pd.DataFrame) -> pd.DataFrame:
    """Give one ``galaxy_id`` to a dataset's images that have one fingerprint, or else the same numbers."""
    repeated, content = _repeats(images)
    if not repeated.any():
        return images
    galaxy = images.groupby(["dataset", "galaxy_id"], sort=False).ngroup().to_numpy()
    nodes = 2 * len(images)
    links = sparse.coo_array((np.ones(len(images)), (galaxy, len(images) + content)), (nodes, nodes))
    joined = sparse.csgraph.connected_components(links, directed=False)[1][galaxy]
    return images.assign(galaxy_id=images["galaxy_id"].groupby(joined).transform("first"))


def repeats_noted(images: pd.DataFrame) -> Iterator[Finding]:
    """Yield a warning if one dataset's images have repeats."""
    if count := int(_repeats(images)[0].sum()):
        message = f"{count:,} of its {len(images):,} images repeat another, and count as the same galaxy."
        yield Finding(images["dataset"].iloc[0], "repeated_images", "warning", message)


def _repeats(images: pd.DataFrame) -> tuple[pd.Series, Array]:
    """Mark the images that repeat an earlier one, and number each distinct content."""
    numbers = images[["llr", *MEASURED]]
    content = pd.util.hash_pandas_object(numbers, index=False)
    known = numbers.notna().all(axis=1)
    if FINGERPRINT in images and (marked := images[FINGERPRINT].notna()).any():
        content = content.mask(marked, pd.util.hash_pandas_object(images[FINGERPRINT], index=False))
        known |= marked
    groups = content.groupby([images["dataset"], content], sort=False).ngroup()
    repeated = groups.duplicated() & known & (images["dataset"] != TWINS)
    own = np.arange(len(images))
    return repeated, np.where(repeated, pd.Series(own).groupby(groups.to_numpy()).transform("first"), own)
