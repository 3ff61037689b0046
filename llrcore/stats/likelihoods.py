"""An image's log-likelihood under each network, and their ratio, in nats."""

from llrcore.arrays import Array
from llrcore.stats.statistic import Statistic


def _total(maps: Array) -> Array:
    summed: Array = maps.sum(axis=(1, 2), dtype="float64")
    return summed[:, None]


LLR = Statistic("llr", ("llr",), lambda maps: _total(maps.llr))
LOGP_OBSERVED = Statistic("logp_observed", ("logp_observed",), lambda maps: _total(maps.logp_observed))
LOGP_SERSIC = Statistic("logp_sersic", ("logp_sersic",), lambda maps: _total(maps.logp_sersic))
