"""Checks of what the images can show: their losses, and any conditions of their own."""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from llrcore.checks.inputs import NOISE, PSF, Inputs
from llrcore.columns import OBSERVED, SKY
from llrcore.findings import Finding

_CONDITIONS = {PSF: ("PSF", "″", 0.05), NOISE: ("noise", " nMgy", 0.1)}
"""How far each may differ: by what the controls `psf_width` and `zero_point` allow for."""
_SURE = 0.01


def already_observed(inputs: Inputs) -> Iterator[Finding]:
    """Say that a simulation has its own conditions, and deny it a verdict if they are not the survey's."""
    for one in inputs.readings:
        if not (one.declared and one.declared.already_observed):
            continue
        message = "its images came with their own seeing, sky and noise, which no control covers."
        yield one.found("already_observed", "warning", message)
        for name, (label, unit, limit) in _CONDITIONS.items():
            ours, theirs = (
                np.log(values.dropna().astype("float64"))
                for values in (inputs.values(OBSERVED, name), one.facts[name])
            )
            error = np.hypot(*np.nan_to_num([ours.sem(), theirs.sem()]))
            if abs(theirs.mean() - ours.mean()) > np.log1p(limit) + 2 * error:
                message = (
                    f"its {label} is {np.exp(theirs.mean()):.3g}{unit}, against the observed galaxies' "
                    f"{np.exp(ours.mean()):.3g}{unit}; over {limit:.0%} passes for structure. Give "
                    "noise-free images, or observe them as the survey does."
                )
                yield one.found("conditions_unlike_observed", "blocking", message)


def losses(inputs: Inputs) -> Iterator[Finding]:
    for dataset in dict.fromkeys(one.dataset for one in inputs.readings):
        readings = inputs.of(dataset)
        unusable = [reason for one in readings for reason in one.unusable]
        read, count = sum(one.read for one in readings), sum(one.count for one in readings)
        # Few fields are read, and any one that is usable makes a library.
        if unusable and len(unusable) == read and (dataset != SKY or read == count):
            message = f"{dataset}: none of the {read} images read is usable. {unusable[0]}."
            yield Finding(dataset, "no_usable_image", "blocking", message)
        elif len(unusable) > (limit := inputs.max_reject_fraction) * read:
            message = f"{dataset}: {len(unusable)} of the {read} images read are unusable"
            if dataset != SKY and (read == count or bdtrc(len(unusable) - 1, read, limit) < _SURE):
                message += f"; `max_reject_fraction` allows {limit:.0%}. {unusable[0]}."
                yield Finding(dataset, "too_many_rejects", "blocking", message)
            else:
                message += "." if dataset == SKY else "; a run stops if `max_reject_fraction` of all are."
                yield Finding(dataset, "unusable_images", "warning", message)
