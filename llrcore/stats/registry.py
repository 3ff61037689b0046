"""Every statistic that is measured on the images and compared. Likelihoods and their ratio are in nats."""

from llrcore.arrays import Array
from llrcore.columns import MORPHOLOGY
from llrcore.stats.statistic import Statistic


def _total(maps: Array) -> Array:
    summed: Array = maps.sum(axis=(1, 2), dtype="float64")
    return summed[:, None]


LLR = Statistic("llr", ("llr",), lambda maps: _total(maps.llr))
LOGP_OBSERVED = Statistic("logp_observed", ("logp_observed",), lambda maps: _total(maps.logp_observed))
LOGP_SERSIC = Statistic("logp_sersic", ("logp_sersic",), lambda maps: _total(maps.logp_sersic))
STATMORPH = Statistic("morphology", MORPHOLOGY)

STATISTICS: list[Statistic] = [LLR, LOGP_OBSERVED, LOGP_SERSIC, STATMORPH]
