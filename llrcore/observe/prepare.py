"""The path of each kind of image through the three stages: observe, measure, pixelise.

Every draw follows from the pixeliser's seed and the image's ID. All raise `UnusableImageError` for a galaxy
that cannot be used.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from llrcore.columns import FLAGS
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import convolve
from llrcore.imaging.fit import FIT_FAILED
from llrcore.imaging.geometry import central
from llrcore.observe import controls
from llrcore.observe.conditions import Conditions
from llrcore.observe.measure import Parent, measure, measure_parent, unmeasured, without_sky
from llrcore.observe.observer import Observer
from llrcore.observe.pixelise import Pixeliser, Prepared
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import MAX_NOISE_RATIO
from llrcore.observe.twins import draw_twin
from llrcore.seeds import generator
from llrcore.simulations.already_observed import ObservedMock
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.observations import Observation
from llrcore.surveys.reading import GalaxyImage
from llrcore.surveys.units import magnitude

_MOST_DRAWS = 5
_SKY_ERROR_PER_RMS = 0.2
"""About one count in SDSS r."""
_ZERO_POINT_ERROR_MAG = 0.1
_FADED_SHARE = 0.75
_BLUR, _PSF_ERROR = 1.5, 1.05
"""Factors on the width of the PSF."""


def prepare_pair(
    parent: Parent, observer: Observer, pixeliser: Pixeliser, *, held_out: bool
) -> tuple[Prepared, Prepared]:
    """Return an observed galaxy and its twin. A held-out twin is fitted, as every scored image is."""
    exposure = observer.expose(parent.conditions, generator(pixeliser.seed, "twin", parent.id), test=held_out)
    seen = exposure.conditions
    image = exposure.of(draw_twin(parent.twin_profile, seen.psf, seen.shape))
    if not held_out:
        bare_twin = pixeliser.bare(parent.id, unmeasured(image, seen))
        return pixeliser.bare(parent.id, parent.stamp.image), bare_twin
    observed = pixeliser.measured(parent.id, parent)
    try:
        twin = pixeliser.measured(parent.id, measure(image, seen), outline=parent)
    except UnusableImageError:
        # A neighbour in the patch hides it. It keeps its parent company, but has no properties to match.
        bare = pixeliser.bare(parent.id, unmeasured(image, seen))
        twin = replace(bare, footprint=observed.footprint, measured={FLAGS: FIT_FAILED})
    return observed, twin


def prepare_controls(parent: Parent, observer: Observer, pixeliser: Pixeliser) -> dict[str, Prepared]:
    """Return the control images that are made from one held-out galaxy, by name.

    One whose fit would differ from its parent's is measured again, as a simulation with that fault would be.
    """
    rng, image, own = generator(pixeliser.seed, "controls", parent.id), parent.stamp.image, parent.conditions
    exposure, profile = observer.expose(own, rng, test=True), parent.fit.profile
    particles = controls.particle_sampled(parent.twin_profile, own.shape, rng)
    grainy = exposure.of(convolve(particles, exposure.conditions.psf, own.shape))
    blurred, widened = (controls.widen_psf(image, own, factor, rng) for factor in (_BLUR, _PSF_ERROR))
    softened = controls.soften_core(image, blurred, own, _BLUR, rng.spawn(1)[0])
    unfitted = {
        "empty_sky": without_sky(central(exposure.sky, own.shape), own).image,
        "centring": controls.shift(image, 0.5, rng),
        "sky_level": image + _SKY_ERROR_PER_RMS * own.sky_rms_nmgy,
    }
    found = {name: pixeliser.bare(parent.id, changed) for name, changed in unfitted.items()}
    dimmed = pixeliser.bare(parent.id, controls.dim(image, own, _ZERO_POINT_ERROR_MAG, rng))
    mag = magnitude(profile.flux_nmgy) + _ZERO_POINT_ERROR_MAG
    found["zero_point"] = replace(dimmed, measured={"mag": mag})

    fits = {
        "blurred": partial(parent.refitted, blurred),
        "psf_width": partial(parent.refitted, widened),
        "missing_cores": partial(parent.refitted, softened),
        "particle_sampled": partial(measure, grainy, exposure.conditions),
        "faded": partial(parent.faded, _FADED_SHARE, rng),
    }
    plain = replace(pixeliser, morphology=False)
    for name, fit in fits.items():
        with suppress(UnusableImageError):
            found[name] = plain.measured(parent.id, fit())
    return found


def prepare_closure(parent: Parent, observer: Observer, pixeliser: Pixeliser) -> dict[str, Prepared]:
    """Return the control ``closure``: a twin's profile, observed as a simulated galaxy. It may be lost."""
    mock = controls.as_simulated(parent.twin_profile, parent.conditions.shape, pixeliser.pixel_scale_arcsec)
    borrowed, plain = [replace(parent.conditions, field=None)], replace(pixeliser, morphology=False)
    with suppress(UnusableImageError):
        return {"closure": prepare_simulated(parent.id, mock, borrowed, observer, plain)[0]}
    return {}


def prepare_simulated(
    image_id: str,
    simulated: Mock | ObservedMock,
    held_out: Sequence[Conditions],
    observer: Observer,
    pixeliser: Pixeliser,
    *,
    repeat: bool = False,
) -> list[Prepared]:
    """Return a simulated galaxy and, with ``repeat``, a second image of it that is not measured.

    A noise-free galaxy is observed under the conditions of a random held-out one. If its patch's neighbours
    hide it, it is observed again, so that chance does not select.
    """
    if isinstance(simulated, ObservedMock):
        parent = _as_observed(image_id, simulated, held_out, pixeliser, observer.recipe)
        again = [pixeliser.turned(image_id, parent.stamp.image)] if repeat else []
        return [pixeliser.measured(image_id, parent), *again]

    def once(rng: np.random.Generator, purpose: str) -> Prepared:
        exposure = observer.expose(held_out[int(rng.integers(len(held_out)))], rng, test=True)
        image = observer.observe(simulated, exposure)
        if purpose == "repeat":
            return pixeliser.bare(image_id, unmeasured(image, exposure.conditions))
        return pixeliser.measured(image_id, measure(image, exposure.conditions))

    def until_usable(purpose: str) -> Prepared:
        rng = generator(pixeliser.seed, purpose, image_id)
        for _ in range(_MOST_DRAWS - 1):
            with suppress(UnusableImageError):
                return once(rng, purpose)
        return once(rng, purpose)

    return [until_usable("mock"), *([until_usable("repeat")] if repeat else [])]


def _as_observed(
    image_id: str,
    simulated: ObservedMock,
    held_out: Sequence[Conditions],
    pixeliser: Pixeliser,
    recipe: Recipe,
) -> Parent:
    """Measure an image that has its own sky as a held-out galaxy is, if its noise is like theirs."""
    gain = simulated.electrons_per_nmgy or float(np.median([one.electrons_per_nmgy for one in held_out]))
    galaxy = GalaxyImage(Observation(image=simulated.image, electrons_per_nmgy=gain), simulated.psf)
    parent = measure_parent(image_id, galaxy, pixeliser.transform, pixeliser.pixel_scale_arcsec, recipe)
    noise, noises = parent.conditions.sky_rms_nmgy, [one.sky_rms_nmgy for one in held_out]
    if not min(noises) / MAX_NOISE_RATIO <= noise <= max(noises) * MAX_NOISE_RATIO:
        raise UnusableImageError(
            f"its noise, {noise:.3g} nMgy, is far from that of the observed galaxies "
            f"({min(noises):.3g}–{max(noises):.3g}); check its unit, and that it is `already_observed`"
        )
    return parent
