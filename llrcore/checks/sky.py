"""Checks that the sky can be made like the galaxies' own, and that their cores can be scored."""

import math
from collections.abc import Iterator

import numpy as np

from llrcore.checks.inputs import CORE, CORRELATION, NOISE, PEAK, PSF, Inputs, Reading
from llrcore.columns import OBSERVED, SKY
from llrcore.findings import Finding
from llrcore.imaging.convolution import FWHM_PER_SIGMA
from llrcore.imaging.correlation import Correlation, pooled
from llrcore.imaging.pixels import CAP_PER_SOFTENING, softening_below_cap
from llrcore.observe.calibration import stated_softening_nmgy
from llrcore.observe.sky import MAX_NOISE_RATIO, can_match

_MOST_WIDENING = 0.03
"""How much resampling may widen the PSF of the average galaxy: no more than a measured width may be wrong."""
_NEARLY_ALL, _MOST_AVOIDABLE_WIDENING = 0.75, 0.01
"""Cutouts that were nearly all resampled came by one route, which can give sky too. They are allowed less."""
_SAME_SKY = "Give `sky` fields that were resampled as the cutouts were, or cut the galaxies from `fields`."


def noise_unlike_sky(inputs: Inputs) -> Iterator[Finding]:
    """Compare the levels of noise as they would be had the fields been resampled as the cutouts were."""
    sky, correlation = inputs.values(SKY, NOISE), pooled(_correlations(inputs.of(SKY)))
    for one in inputs.observed:
        own, noise = pooled(_correlations([one])), one.median(NOISE)
        if not can_match(own, correlation):
            continue
        level = noise * (own.or_white().gain / correlation.or_white().gain if own.differs(correlation) else 1)
        if (ratio := max(level / sky.max(), sky.min() / level)) > MAX_NOISE_RATIO:
            message = (
                f"the noise around its galaxies is {noise:.3g} nMgy, but that of the `sky` fields is "
                f"{sky.median():.3g}. Check `zero_point_mag` or `unit` of both."
            )
            # Other fields may be nearer. If none is, the run rejects these galaxies.
            certain = ratio > MAX_NOISE_RATIO**2 or all(field.read == field.count for field in inputs.of(SKY))
            yield one.found("noise_unlike_sky", "blocking" if certain else "warning", message)


def resampled_unlike_sky(inputs: Inputs) -> Iterator[Finding]:
    """Block where giving each sky patch its galaxy's correlation is impossible, or is not enough.

    Resampling also blurs the galaxies, which a PSF from the fields does not show. And a difference that is
    too small to be seen in one cutout, and so stays, can still bias the mean of many.
    """
    if not (inputs.observed and (fields := _correlations(inputs.of(SKY)))):
        return
    sky, scale = pooled(fields), inputs.survey.pixel_scale_arcsec
    widening, counts, unseen, resampled, read = [], [], list[Correlation](), 0, 0
    for one in inputs.observed:
        if not (own := _correlations([one])):
            continue
        unlike = [image for image in own if image.differs(sky)]
        unseen += [image for image in own if not image.differs(sky)]
        resampled, read = resampled + len(unlike), read + len(own)
        if sum(not can_match(image, sky) for image in unlike) > len(own) / 2:
            message = f"{_compared(own, sky)} No filter can make the two agree. {_SAME_SKY}"
            yield one.found("resampled_unlike_sky", "blocking", message)
            return
        blur_px2 = sum(image.blur_px2 - sky.or_white().blur_px2 for image in unlike) / len(own)
        widening.append(math.sqrt(max(1 + blur_px2 / (one.median(PSF) / scale / FWHM_PER_SIGMA) ** 2, 0)) - 1)
        counts.append(one.count)
    if not counts:
        return
    change = abs(float(np.average(widening, weights=counts)))
    limit = _MOST_AVOIDABLE_WIDENING if resampled > _NEARLY_ALL * read else _MOST_WIDENING
    if change > limit:
        message = (
            f"{_compared(_correlations(inputs.observed), sky)} So they were not resampled alike, which "
            f"changes the width of the galaxies' PSF by about {change:.1%}; the limit is "
            f"{limit:.0%}. {_SAME_SKY}"
        )
        yield Finding(OBSERVED, "resampled_unlike_sky", "blocking", f"{OBSERVED}: {message}")
    elif len(unseen) > read / 2 and pooled(unseen).differs(sky):
        message = f"{_compared(unseen, sky)} The cutouts are too small to fit the sky to each. {_SAME_SKY}"
        yield Finding(OBSERVED, "resampled_unlike_sky", "blocking", f"{OBSERVED}: {message}")
    elif resampled:
        message = (
            f"{OBSERVED}: in {resampled} of the {read} images read, the noise of adjacent pixels is "
            "correlated differently than in blank sky, as happens when an image is resampled. Nothing needs "
            "doing: the sky that is added to twins and simulated galaxies gets the same correlation."
        )
        yield Finding(OBSERVED, "resampled_images", "note", message)


def capped_cores(inputs: Inputs) -> Iterator[Finding]:
    """Block a stated softening under which the cap would flatten the observed galaxies' centres."""
    softening = stated_softening_nmgy(inputs.survey)
    if (
        inputs.observed
        and softening
        and inputs.values(OBSERVED, CORE).median() > CAP_PER_SOFTENING * softening
    ):
        message = (
            "Most observed galaxies have over a quarter of their light in pixels above the cap, where no "
            "structure is scored. Remove `softening_nmgy` from `survey`, or set "
            f"`softening_nmgy: {softening_below_cap(inputs.values(OBSERVED, PEAK)):g}`, which keeps nine "
            "in ten below it."
        )
        yield Finding(OBSERVED, "capped_cores", "blocking", message)


def _correlations(readings: list[Reading]) -> list[Correlation]:
    return [value for one in readings for value in one.facts[CORRELATION].dropna()]


def _compared(galaxies: list[Correlation], sky: Correlation) -> str:
    return (
        f"the noise of adjacent pixels has a correlation of {pooled(galaxies).mean:.2f} around its galaxies, "
        f"and of {sky.mean:.2f} in the `sky` fields."
    )
