"""How much the suite tries, and its counts. `make test` stops short of the steps that need networks."""

import os
from collections import Counter

from llrjobs.pipeline.graph import SELECT, STEPS

THOROUGH = os.environ.get("LLR_FAULTS") == "all"
STEPS_TRIED = [SELECT, *STEPS][: None if THOROUGH else list(STEPS).index("train") + 1]

counts = Counter()
"""By heading and item."""
