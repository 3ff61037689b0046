import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.stats.subsets import PAPER_SUBSETS, passes, subsets_for

ROWS = pd.DataFrame(
    {
        "log_ssfr_yr": [-np.inf, -11.5, -11.0, np.nan],
        "is_central": [1, 0, np.nan, 1],
        "kind": ["disc", None, "disc", "merger"],
        "barred": [True, False, None, True],
    }
)


@pytest.mark.parametrize(
    ("subset", "kept"),
    [
        ({}, [0, 1, 2, 3]),
        (PAPER_SUBSETS["quiescent"], [0, 1]),
        (PAPER_SUBSETS["star_forming"], [2]),
        (PAPER_SUBSETS["satellite"], [1]),
        (PAPER_SUBSETS["central_quiescent"], [0]),
        ({"log_ssfr_yr": (None, None)}, [0, 1, 2]),
        ({"log_ssfr_yr": (-11.5, -11)}, [1]),
        ({"kind": "disc"}, [0, 2]),
        ({"barred": False}, [1]),
        ({"is_central": True}, [0, 3]),
    ],
)
def test_ranges_are_half_open_and_missing_values_pass_nothing(subset, kept):
    assert ROWS[passes(ROWS, subset)].index.tolist() == kept


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"mine": {"colour": (0, 1)}}, "'colour', which is not a column"),
        ({"mine": {"kind": (0, 1)}}, "holds text"),
        ({"mine": {"is_central": "yes"}}, "holds numbers"),
        ({"mine": {"log_ssfr_yr": (-9, -10)}}, "is empty"),
        ({"quiescent": {"kind": "disc"}}, "built in"),
    ],
)
def test_bad_subsets_are_refused(own, message):
    with pytest.raises(InputError, match=message):
        subsets_for(ROWS, own)


def test_only_the_papers_subsets_with_columns_are_used():
    assert list(subsets_for(ROWS[["is_central"]], {"mine": {}})) == ["all", "central", "satellite", "mine"]
