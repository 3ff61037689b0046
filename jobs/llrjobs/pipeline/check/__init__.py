"""A look at a study before any work is done. Nothing here writes, or loads TensorFlow."""

from collections.abc import Callable

from llrcore.errors import InputError
from llrjobs.pipeline.check.judging import Judgement, judge
from llrjobs.pipeline.check.sampling import Findings, sample_study
from llrjobs.study.settings import Study

_GLANCE, _CLOSE_LOOK = 6, 32
"""How many galaxies of each dataset are read."""


def check(study: Study, *, reference: str | None) -> tuple[Findings, Judgement]:
    """Read a sample of every input and judge it. With ``reference``, only the simulations are read."""
    findings = sample_study(study, reference, _CLOSE_LOOK)
    return findings, judge(findings)


def preflight(study: Study, *, reference: str | None, say: Callable[[str], None]) -> None:
    """Stop a study that `check` refuses, and ``say`` the cautions that a few files are enough to show.

    Raises
    ------
    InputError
        If an input is missing or unreadable, or its magnitudes or noise betray a wrong unit.
    """
    findings = sample_study(study, reference, _GLANCE)
    judgement = judge(findings)
    if (judgement.errors or judgement.cautions) and any(part.read < part.count for part in findings.parts):
        # A few files may be unusual ones.
        judgement = check(study, reference=reference)[1]
    if judgement.errors:
        raise InputError("\n".join(judgement.errors))
    for caution in judgement.cautions:
        say(caution)
