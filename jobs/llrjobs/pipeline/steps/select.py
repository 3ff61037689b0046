"""List a study's inputs and write its plan."""

from llrcore.io import urls
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import Planner
from llrjobs.study.settings import load_study


def select(
    study: str,
    *,
    out: str,
    reference: str | None = None,
    data_root: str | None = None,
    replace_reference: bool = False,
    check: bool = True,
) -> Plan:
    """Plan a whole study or, with ``reference``, the evaluation of its simulations."""
    planner = Planner(load_study(study, data_root=data_root), urls.resolve(out), reference, check=check)
    return planner.plan(replace_reference=replace_reference)
