import sys
import warnings

import numpy as np
import pytest

from llrcore.columns import MORPHOLOGY
from llrcore.errors import InputError
from llrcore.imaging import morphology
from llrcore.imaging.morphology import measure_morphology

SIZE = 96
CENTRE = (47.5, 47.5)
NOTHING = np.zeros((SIZE, SIZE), dtype=bool)


def blob(x0, y0, sigma, peak):
    y, x = np.indices((SIZE, SIZE))
    return peak * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * sigma**2))


def sky():
    return np.random.default_rng(0).normal(size=(SIZE, SIZE))


def galaxy():
    return blob(*CENTRE, 6, 300) + sky()


def measure(image, mask=NOTHING):
    return measure_morphology(image, mask, sky_rms=1.0, gain=4.7, centre_xy=CENTRE)


def test_a_gaussian_has_its_analytic_values():
    values = measure(galaxy())
    assert tuple(values) == MORPHOLOGY
    assert values["concentration"] == pytest.approx(2.5 * np.log10(np.log(0.2) / np.log(0.8)), abs=0.03)
    # The brightest fifth of the light lies within u = r² / 2σ² and holds 1 − (1 + u) exp(−u) of the moment.
    # statmorph stops at the Petrosian radius, which raises M20 a little.
    assert values["m20"] == pytest.approx(np.log10(1 - (1 - np.log(0.8)) * 0.8), abs=0.1)
    assert values["asymmetry"] == pytest.approx(0, abs=0.02)


def test_skipped_work_changes_no_value():
    import statmorph

    image = galaxy() + blob(55, 44, 1.5, 200)
    segment = morphology._segment(image, NOTHING, 1.0, CENTRE).astype(int)
    with warnings.catch_warnings(action="ignore"):
        full = statmorph.SourceMorphology(image, segment, 1, mask=NOTHING, gain=4.7)
    assert measure(image) == pytest.approx({name: full[name] for name in MORPHOLOGY})


def test_a_clump_is_asymmetric_and_a_masked_neighbour_is_not():
    plain = measure(galaxy())
    assert measure(galaxy() + blob(56, 47, 1.5, 400))["asymmetry"] > plain["asymmetry"] + 0.05
    neighbour = blob(72, 60, 1.5, 2000)
    image = np.where(neighbour > 1500, np.nan, galaxy() + neighbour)
    assert measure(image, neighbour > 0.1) == pytest.approx(plain, abs=0.02)


@pytest.mark.parametrize(
    ("image", "mask"),
    [(sky(), NOTHING), (galaxy(), ~NOTHING), (galaxy() + 20, NOTHING), (galaxy(), blob(*CENTRE, 1, 1) > 0.3)],
    ids=["empty sky", "all masked", "no sky left", "centre masked"],
)
def test_what_cannot_be_measured_is_nan(image, mask):
    assert np.isnan(list(measure(image, mask).values())).all()


def test_without_statmorph_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "statmorph", None)
    morphology._source_morphology.cache_clear()
    with pytest.raises(InputError, match="'morphology' extra"):
        measure(galaxy())
