import numpy as np
import sep

from llrcore.imaging.background import DETECTION_KERNEL
from llrcore.imaging.detection import source_pixels
from llrcore.mock import toy_galaxy


def test_source_pixels_are_those_that_sep_finds():
    rng = np.random.default_rng(0)
    image = toy_galaxy.random_night(rng).field((500, 700), rng).astype("float32")
    image -= np.median(image)
    rms = np.broadcast_to(np.linspace(3, 7, 700, dtype="float32"), image.shape).copy()
    missing = np.zeros(image.shape, bool)
    missing[100:300, 200:260] = True
    sep.set_extract_pixstack(image.size)
    labels = sep.extract(
        image,
        1.0,
        err=rms,
        mask=missing,
        filter_kernel=DETECTION_KERNEL,
        filter_type="conv",
        deblend_cont=1.0,
        clean=False,
        segmentation_map=True,
    )[1]
    marked = source_pixels(np.where(missing, np.nan, image), rms, missing)
    assert marked.sum() > 2000
    # Only rounding at the threshold may differ.
    assert (marked != (labels > 0)).sum() <= 2
