"""Simulated images: a reader for each format, and the calibration and placing that they share."""

from llrcore.simulations.already_observed import ObservedMock
from llrcore.simulations.formats import find_source
from llrcore.simulations.noise_free import Mock, mock_from
from llrcore.simulations.reading import read_simulated, simulated_from

__all__ = [
    "Mock",
    "ObservedMock",
    "find_source",
    "mock_from",
    "read_simulated",
    "simulated_from",
]
