"""Keeping training and held-out sky apart where a study's fields show the same sky."""

import json
from collections.abc import Sequence

import pandas as pd

from llrcore.columns import SKY_POSITION
from llrcore.imaging.pixels import needed_px
from llrcore.surveys.fields import Outline, outlines, overlapping
from llrcore.surveys.sdss_names import named_field
from llrcore.surveys.settings import Declared
from llrjobs.study.settings import Study


def kept_apart(fields: pd.DataFrame, cut: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return the library's ``fields``, less each that overlaps an earlier one.

    Each gets the ``galaxies``, of those that are ``cut`` from any field, that its patches must keep clear of.
    ``overlaps`` is true of all if any two fields overlap.
    """
    found = _outlines(cut, study.observed, study) | _outlines(fields, study.sky or study.observed, study)
    others, kept = overlapping(found), set[str]()
    for url in fields["file"]:
        if kept.isdisjoint(others.get(url, ())):
            kept.add(url)
    fields = fields[fields["file"].isin(kept)]
    places, rows = cut.reindex(columns=[*SKY_POSITION, "split"]).to_numpy(), cut.groupby("file").indices
    galaxies = [
        [
            place
            for file in sorted({url, *others.get(url, ())})
            for place in places[rows.get(file, [])].tolist()
        ]
        for url in fields["file"]
    ]
    return fields.assign(galaxies=list(map(json.dumps, galaxies)), overlaps=bool(others))


def _outlines(rows: pd.DataFrame, entries: Sequence[Declared], study: Study) -> dict[str, Outline]:
    """SDSS's fields are left out: those of a run share only rows, and another run is another exposure."""
    found: dict[str, Outline] = {}
    reach_px = needed_px(study.survey.stamp_px, rotated=True) // 2
    for number, files in rows.groupby("entry")["file"]:
        unnamed = [url for url in files.unique() if not named_field(url)]
        found |= outlines(unnamed, entries[number], band=study.survey.band, reach_px=reach_px)
    return found
