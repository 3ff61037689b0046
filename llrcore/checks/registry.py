"""Every check of a study's inputs."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from llrcore.checks import coverage, images, photometry, recipes, sky
from llrcore.checks.inputs import Inputs
from llrcore.columns import OBSERVED, SKY
from llrcore.findings import Finding, blocking

CHECKS: list[Callable[[Inputs], Iterator[Finding]]] = [
    photometry.impossible,
    photometry.unlike_catalog,
    sky.noise_unlike_sky,
    sky.resampled_unlike_sky,
    sky.capped_cores,
    photometry.unlike_observed,
    photometry.noise_unlike_observed,
    photometry.stated_unit,
    coverage.poor_overlap,
    images.already_observed,
    images.losses,
    recipes.in_sample,
]
"""In order. A dataset that one check blocks is hidden from the rest, which would only repeat its fault."""


def run_checks(inputs: Inputs) -> list[Finding]:
    findings: list[Finding] = []
    for check in CHECKS:
        blocked = {one.dataset for one in blocking(findings)}
        readings = [one for one in inputs.readings if one.dataset not in blocked]
        findings += check(replace(inputs, readings=readings))
    return [replace(one, dataset=OBSERVED) if one.dataset == SKY else one for one in findings]
