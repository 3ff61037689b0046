"""Every statistic that is measured on the images and compared."""

from llrcore.columns import MORPHOLOGY
from llrcore.stats.likelihoods import LLR, LOGP_OBSERVED, LOGP_SERSIC
from llrcore.stats.statistic import Statistic

STATMORPH = Statistic("morphology", MORPHOLOGY)

STATISTICS: list[Statistic] = [LLR, LOGP_OBSERVED, LOGP_SERSIC, STATMORPH]
