"""Every statistic that is measured on the images and compared. Likelihoods and their ratio are in nats."""

from llrcore.arrays import Array
from llrcore.columns import MORPHOLOGY
from llrcore.stats.statistic import Place, Statistic
from llrcore.stats.structure import DETAIL, LLR_BY_RADIUS, LOGP_BY_RADIUS, RESIDUAL, ROUNDNESS


def _total(maps: Array) -> Array:
    summed: Array = maps.sum(axis=(1, 2), dtype="float64")
    return summed[:, None]


LLR = Statistic.of(
    "llr",
    "the LLR",
    {"llr": Place(more="more structure", less="less structure")},
    lambda maps: _total(maps.llr),
)
LOGP_OBSERVED = Statistic.of(
    "logp_observed",
    "the likelihood under the observed network",
    {"logp_observed": Place(more="more predictable images", less="less typical images")},
    lambda maps: _total(maps.logp_observed),
)
LOGP_SERSIC = Statistic("logp_sersic", ("logp_sersic",), lambda maps: _total(maps.logp_sersic), judged=False)
STATMORPH = Statistic("morphology", MORPHOLOGY, judged=False)

STATISTICS: list[Statistic] = [
    LLR,
    LOGP_OBSERVED,
    LOGP_SERSIC,
    LLR_BY_RADIUS,
    LOGP_BY_RADIUS,
    DETAIL,
    RESIDUAL,
    ROUNDNESS,
    STATMORPH,
]


def judged_columns() -> list[str]:
    """Return the columns that a verdict rests on, the LLR first."""
    return [column for statistic in STATISTICS if statistic.judged for column in statistic.columns]
