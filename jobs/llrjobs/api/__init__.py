"""galaxy-llr in a notebook or a script: run a study, score arrays, compare, and draw the figures.

Bad input raises `llrcore.errors.InputError`, with the message that the command would print. A failure that a
retry may cure raises `llrcore.errors.TemporaryError`. Both derive from `llrcore.errors.LlrError`.
"""

from llrcore.model.maps import Maps
from llrjobs.api.comparison import Comparison, compare
from llrjobs.api.reference import Reference
from llrjobs.api.running import evaluate, run
from llrjobs.api.runs import Run, load
from llrjobs.api.scored import Scored

__all__ = ["Comparison", "Maps", "Reference", "Run", "Scored", "compare", "evaluate", "load", "run"]
