"""Checks of what the images can show: their losses, sky, pixels and cap."""

import math
from collections.abc import Iterator

from llrcore.checks.inputs import CORE, NOISE, PEAK, PIXEL, PSF, Inputs
from llrcore.columns import OBSERVED, SKY
from llrcore.findings import Finding
from llrcore.imaging.pixels import softening_for
from llrcore.io import urls
from llrcore.model.spec import CAP

_COARSER = 1.05


def already_observed(inputs: Inputs) -> Iterator[Finding]:
    noise, psf = (inputs.values(OBSERVED, name).median() for name in (NOISE, PSF))
    for one in inputs.readings:
        if one.declared and one.declared.already_observed:
            message = (
                "its images came with their own seeing, sky and noise. Any difference from the survey's "
                "passes for structure, and no matching or control covers it."
            )
            if len(one.facts) and noise > 0:
                message += (
                    f" Its noise is {one.median(NOISE):.3g} nMgy and its PSF {one.median(PSF):.2f}″, against "
                    f"the observed galaxies' {noise:.3g} and {psf:.2f}″."
                )
            yield one.found("already_observed", "warning", message)


def losses(inputs: Inputs) -> Iterator[Finding]:
    for dataset in dict.fromkeys(one.dataset for one in inputs.readings):
        readings = inputs.of(dataset)
        unusable = [reason for one in readings for reason in one.unusable]
        read, count = sum(one.read for one in readings), sum(one.count for one in readings)
        # Few fields are read, and any one that is usable makes a library.
        if unusable and len(unusable) == read and (dataset != SKY or read == count):
            message = f"{dataset}: none of the {read} images read is usable. {unusable[0]}."
            yield Finding(dataset, "no_usable_image", "blocking", message)
        elif len(unusable) > inputs.max_reject_fraction * read:
            limit = "" if dataset == SKY else "; a run stops if `max_reject_fraction` of all are"
            message = f"{dataset}: {len(unusable)} of the {read} images read are unusable{limit}."
            yield Finding(dataset, "unusable_images", "warning", message)


def overlapping_fields(inputs: Inputs) -> Iterator[Finding]:
    if inputs.overlapping_fields:
        message = (
            f"The fields {' and '.join(map(urls.name, inputs.overlapping_fields))} overlap by more than a "
            "tenth, so the networks may train on sky that is then used to test them. Give fields that do "
            "not, or trim them."
        )
        yield Finding(SKY, "overlapping_fields", "warning", message)


def capped_cores(inputs: Inputs) -> Iterator[Finding]:
    """Warn where the pixel transform's cap would flatten the observed galaxies' centres."""
    if not inputs.observed:
        return
    softening = inputs.survey.softening_nmgy or softening_for(inputs.values(OBSERVED, NOISE))
    if inputs.values(OBSERVED, CORE).median() > math.sinh(CAP) * softening:
        enough = inputs.values(OBSERVED, PEAK).quantile(0.9) / math.sinh(CAP)
        message = (
            "Most observed galaxies have over a quarter of their light in pixels above the cap, where no "
            f"structure is scored. `softening_nmgy: {float(f'{enough:.2g}'):g}` under `survey` would keep "
            "nine in ten below it."
        )
        yield Finding(OBSERVED, "capped_cores", "warning", message)


def coarse_pixels(inputs: Inputs) -> Iterator[Finding]:
    scale = inputs.survey.pixel_scale_arcsec
    for one in inputs.simulated if inputs.of(OBSERVED) else ():
        if (pixel := one.median(PIXEL)) > _COARSER * scale:
            message = (
                f"its pixels are {pixel:.3g}″, coarser than the survey's {scale:g}″, so it will look "
                "smoother than it is."
            )
            yield one.found("coarse_pixels", "warning", message)
