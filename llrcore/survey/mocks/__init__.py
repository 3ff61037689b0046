"""Simulated images: a reader for each format, and the calibration and placing that they share."""

from llrcore.survey.mocks.already_observed import ObservedMock
from llrcore.survey.mocks.formats import find_source
from llrcore.survey.mocks.noise_free import Mock, mock_from
from llrcore.survey.mocks.reading import describe_mock, read_simulated, simulated_from

__all__ = [
    "Mock",
    "ObservedMock",
    "describe_mock",
    "find_source",
    "mock_from",
    "read_simulated",
    "simulated_from",
]
