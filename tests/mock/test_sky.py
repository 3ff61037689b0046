import numpy as np
import pytest

from builders import sky_library
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.mock.sky import cut_patches
from llrcore.survey.observations import Observation, read_observation
from llrcore.survey.settings import DeclaredObservation, Survey


def patches_of(path):
    field = read_observation(str(path), DeclaredObservation(zero_point_mag=28.24), Survey())
    return field, *cut_patches(field, None, source="", most=1000, rng=np.random.default_rng(0))


def test_a_real_field_gives_separate_training_and_test_sky_with_local_psfs(data):
    field, index, records = patches_of(data / "fields/complete/fpC-001356-r2-0031.fits.bz2")
    train, test = (index[index["split"] == split] for split in ("train", "test"))
    assert len(train) > 300 > len(test) > 80
    assert test["x_px"].min() - train["x_px"].max() >= 128
    assert index["x_px"].between(204, 1844).all()
    assert index["y_px"].between(148, 1341).all()
    assert index["sky_rms_nmgy"].median() == pytest.approx(5.8 / 197.7, rel=0.05)
    assert np.abs(records["pixels"][:, 63:66, 63:66].mean(axis=(1, 2))).max() < 3 * 5.8 / 197.7
    for row, record in zip(index[:5].itertuples(), records[:5], strict=True):
        np.testing.assert_array_equal(
            record["psf"], field.psfield.at(row=row.y_px + 0.5, column=row.x_px + 0.5)
        )
    assert np.ptp([effective_fwhm_px(psf) for psf in records["psf"]]) > 0.05


@pytest.mark.parametrize(
    ("name", "reason"), [("frame-r-002583-2-0136", "crowded"), ("frame-g-000094-1-0012", "g band")]
)
def test_a_globular_cluster_and_another_band_never_become_sky(data, name, reason):
    with pytest.raises(UnusableImageError, match=reason):
        patches_of(data / f"fields/unusable/{name}.fits.bz2")


@pytest.mark.parametrize(("stars", "size", "reason"), [(2500, 600, "crowded"), (0, 300, "at least 512")])
def test_an_evenly_crowded_or_small_field_is_unusable(stars, size, reason):
    rng = np.random.default_rng(0)
    image = rng.normal(0, 1, (size, size))
    for y, x in rng.integers(size, size=(stars, 2)):
        image[y : y + 3, x : x + 3] += 50
    with pytest.raises(UnusableImageError, match=reason):
        cut_patches(Observation(image=image, electrons_per_nmgy=1), None, source="", most=10, rng=rng)


def test_patches_are_drawn_at_the_noise_level_and_from_the_field_asked_for(tmp_path):
    library, rng = sky_library(tmp_path, {"dark": 0.02, "bright": 0.05}), np.random.default_rng(1)
    for wanted in (0.018, 0.03, 0.06):
        patch = library.draw(rng, test=False, like_rms_nmgy=wanted)
        assert patch.pixels.std() == pytest.approx(wanted, rel=0.02)
        assert abs(patch.pixels.mean()) < 0.05 * wanted
    for asked in ({"like_rms_nmgy": 0.2}, {"like_rms_nmgy": 0.02, "field": "bright"}):
        with pytest.raises(UnusableImageError, match="zero points"):
            library.draw(rng, test=True, **asked)
