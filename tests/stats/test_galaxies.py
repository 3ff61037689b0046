import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.stats.galaxies import checked_columns, per_image


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "dataset": ["observed", "observed", "sim"],
            "id": [2, 1, 1],
            "llr": [20.0, 10.0, 5.0],
            "mag": 16.0,
            "re_arcsec": 3.0,
            "sersic_n": 1.0,
        }
    )


def test_minimal_table_is_completed_and_left_unchanged(table):
    before = table.copy()
    images, _ = per_image(table)
    assert images["id"].tolist() == images["galaxy_id"].tolist() == ["1", "2", "1"]
    assert images["llr"].tolist() == [10, 20, 5]
    assert images[["logp_observed", "logp_sersic", "llr_outside", "llr_repeat"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(per_image(images)[0], images)


def test_likelihoods_are_averaged_over_seeds(table):
    first = table.assign(seed=0, logp_observed=-100.0)
    second = table.assign(seed=7, logp_observed=-110.0, llr=table["llr"] + 4)
    images, _ = per_image(pd.concat([second, first]))
    assert images["llr"].tolist() == [12, 22, 7]
    assert images["logp_observed"].tolist() == [-105] * 3


def test_zero_sfr_is_minus_infinity_and_missing_stays_missing(table):
    images, _ = per_image(table.assign(log_mstar_msun=10.0, sfr_msun_yr=[0.0, 0.1, None]))
    np.testing.assert_array_equal(images["log_ssfr_yr"], [-11, -np.inf, np.nan])


def test_twins_belong_to_their_parents_galaxies(table):
    twins = table[:2].assign(dataset="twins")
    images, _ = per_image(pd.concat([table.assign(galaxy_id="shared"), twins]))
    assert set(images["galaxy_id"]) == {"shared"}


def test_missing_measurements_keep_their_rows(table):
    assert len(per_image(table.assign(mag=[np.nan, 16, 16]))[0]) == 3


def test_nullable_and_categorical_columns_are_read(table):
    table = table.assign(is_central=pd.array([True, None, False], dtype="boolean")).convert_dtypes()
    images, _ = per_image(table.astype({"dataset": "category"}))
    np.testing.assert_array_equal(images["is_central"], [np.nan, 1, 0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns=["mag", "llr"]), "lacks the columns llr, mag"),
        (lambda t: t[2:], "named 'observed'; it has: sim"),
        (lambda t: t[:0], "named 'observed'; it has: none"),
        (lambda t: pd.concat([t, t[:1]]), "id is '2' at dataset 'observed': the row is repeated"),
        (lambda t: pd.concat([t, t["llr"]], axis=1), "two columns named 'llr'"),
        (
            lambda t: pd.concat([t.assign(seed=0), t[:2].assign(seed=1)]),
            "'sim': it lacks some of the table's 2",
        ),
        (lambda t: t.assign(seed=[0, 0, 1]), "lacks some of the table's 2 seeds"),
        (lambda t: t.assign(id=["a", None, "b"]), "no id in 1 rows, first in row 2"),
        (lambda t: t.assign(llr=[1, "high", 2]), "llr is 'high' at dataset 'observed', id '1'"),
        (lambda t: t.assign(llr=[1, np.nan, 2]), "every image needs an LLR"),
        (lambda t: t.assign(llr=[1, -np.inf, 2]), "expected a finite number"),
        (lambda t: t.assign(mag=-99), "and 2 more: expected a magnitude"),
        (lambda t: t.assign(re_arcsec=0), "positive radius"),
        (lambda t: t.assign(sfr_msun_yr=-1.2), "linear rate"),
        (lambda t: t.assign(log_mstar_msun=3e10), "log10 of a mass"),
        (lambda t: t.assign(is_central=2), "1 for a central"),
    ],
)
def test_bad_tables_are_refused_with_the_place_and_remedy(table, spoil, message):
    with pytest.raises(InputError, match=message):
        per_image(spoil(table))


def test_a_catalogue_can_be_checked_on_its_own():
    with pytest.raises(InputError, match=r"sfr_msun_yr is '-99\.0' at row 2"):
        checked_columns(pd.DataFrame({"sfr_msun_yr": [1, -99]}))
