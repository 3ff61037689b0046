"""A simulated galaxy's way onto the one path, whether it is noise-free or already observed."""

from collections.abc import Sequence

import numpy as np

from llrcore.errors import UnusableImageError
from llrcore.observe.conditions import Conditions
from llrcore.observe.prepare import Preparation, Sample
from llrcore.observe.sky import MAX_NOISE_RATIO
from llrcore.simulations import Mock, ObservedMock
from llrcore.surveys.observations import Observation


def simulated_samples(
    preparation: Preparation,
    image_id: str,
    simulated: Mock | ObservedMock,
    donors: Sequence[Conditions],
    *,
    repeat: bool = False,
) -> list[Sample]:
    """Return a simulated galaxy's sample and, with ``repeat``, a second one.

    A noise-free galaxy is observed under the conditions of one of the ``donors``. One that is already
    observed gets nothing added, and is treated as a held-out galaxy is.

    Raises
    ------
    UnusableImageError
        If it cannot be measured, holds an undeclared sky, or its own noise is far from every donor's.
    """
    if isinstance(simulated, Mock):
        if simulated.level_noise_nmgy:
            noise = float(np.median([one.sky_rms_nmgy for one in donors]))
            simulated.refuse_sky(noise / preparation.survey.pixel_scale_arcsec)
        draws = (False, True) if repeat else (False,)
        return [preparation.simulated(image_id, simulated, donors, repeat=again) for again in draws]

    gain = simulated.electrons_per_nmgy or float(np.median([one.electrons_per_nmgy for one in donors]))
    observation = Observation(image=simulated.image, electrons_per_nmgy=gain)
    galaxy = preparation.measure(image_id, observation, simulated.psf, held_out=True)
    noise, noises = galaxy.conditions.sky_rms_nmgy, [one.sky_rms_nmgy for one in donors]
    if not min(noises) / MAX_NOISE_RATIO <= noise <= max(noises) * MAX_NOISE_RATIO:
        raise UnusableImageError(
            f"its noise, {noise:.3g} nMgy, is far from that of the observed galaxies "
            f"({min(noises):.3g}–{max(noises):.3g}); check its unit, and that it is `already_observed`"
        )
    return [preparation.observed(galaxy), *([preparation.repeat(galaxy)] if repeat else [])]
