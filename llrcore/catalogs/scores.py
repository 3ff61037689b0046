"""A user's table of scores."""

import pandas as pd

from llrcore import columns
from llrcore.catalogs.quantities import convert
from llrcore.catalogs.settings import Column
from llrcore.io.tables.reading import read_table

# An LLR of −99 is an ordinary one.
_LLR_SENTINELS = (-999, -9999, -99999)


def read_scores(url: str, *, measured: bool) -> pd.DataFrame:
    """Read rows of ``dataset``, ``id`` and ``llr``, and of `columns.MEASURED` if ``measured``.

    Sentinels become missing, and the datasets ``observed`` and ``twins`` may be in any letter case.
    """
    required = ["dataset", "id", "llr", *(columns.MEASURED if measured else ())]
    scores = read_table(url, required=required, numeric=["llr", *columns.COMPARED], flags=[columns.CENTRAL])
    units, labels, prefix = scores.attrs.pop("units"), scores.attrs.pop("labels"), columns.PARAMETER
    spelt = {name: prefix + label[len(prefix) :] for name, label in labels.items() if name.startswith(prefix)}
    scores = scores.rename(columns=spelt)
    scores = scores.dropna(how="all", ignore_index=True)
    for name in scores.columns.intersection(columns.COMPARED):
        scores[name] = convert(scores[name], name, Column(name=name), units.get(name, ""), url)
    lower = scores["dataset"].str.lower()
    return scores.assign(
        dataset=scores["dataset"].mask(lower.isin([columns.OBSERVED, columns.TWINS]), lower),
        llr=scores["llr"].mask(scores["llr"].isin(_LLR_SENTINELS)),
    )
