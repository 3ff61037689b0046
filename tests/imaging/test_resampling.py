import numpy as np
import pytest

from llrcore.imaging.geometry import central
from llrcore.imaging.resampling import resample


@pytest.mark.parametrize(("shape", "ratio"), [((200, 151), 1.0), ((256, 256), 3.66), ((40, 31), 0.3)])
@pytest.mark.parametrize("within", [(50, 45), (500, 500)])
def test_resampling_only_the_middle_changes_none_of_it(shape, ratio, within):
    image = np.random.default_rng(0).random(shape)
    whole, part = resample(image, ratio), resample(image, ratio, within=within)
    assert whole.sum() == pytest.approx(image.sum(), rel=1e-5)
    assert [size % 2 for size in part.shape] == [size % 2 for size in whole.shape]
    np.testing.assert_allclose(central(part, within), central(whole, within), atol=1e-6 * whole.max())
