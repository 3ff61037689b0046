import numpy as np
import pandas as pd
import pytest

from llrcore.imaging.fingerprint import pixel_fingerprint
from llrcore.imaging.geometry import turned
from llrcore.stats.comparison import compare
from stats.populations import scores


@pytest.mark.parametrize("observed_again", [False, True])
def test_thirty_galaxies_under_ten_names_are_thirty(observed_again):
    table = scores(np.random.default_rng(0), 500, sim={"n": 30})
    own, once = table[table["dataset"] == "sim"], compare(table).ranking.iloc[0]
    copies = pd.concat(
        own.assign(id=f"{number}-" + own["id"], image_fingerprint=own["id"]) for number in range(10)
    )
    if observed_again:
        copies["llr"] += np.random.default_rng(1).normal(0, 1, len(copies))
    else:
        copies = copies.drop(columns="image_fingerprint")
    result = compare(pd.concat([table.drop(own.index), copies]))
    row = result.ranking.iloc[0]
    assert (row["n"], row["verdict"]) == (30, "inconclusive")
    assert row["delta_llr_raw_err"] == pytest.approx(once["delta_llr_raw_err"], rel=0.01)
    assert "270 of its 300 images repeat another" in " ".join(result.findings["message"])


def test_galaxies_that_share_one_view_are_one():
    table = scores(np.random.default_rng(0), 50, sim={"n": 6})
    table["galaxy_id"] = [None] * 100 + list("aabbcc")
    table["image_fingerprint"] = [None] * 100 + list("122345")
    assert compare(table).ranking["n"].item() == 2


@pytest.mark.parametrize("shape", [(40, 41), (300, 301)])
def test_a_fingerprint_survives_turns_and_no_other_change(shape):
    image = np.random.default_rng(0).random(shape)
    assert len({pixel_fingerprint(turned(image, code)) for code in range(8)}) == 1
    assert pixel_fingerprint(image) != pixel_fingerprint(image + 1e-3)
