"""Findings that name what a verdict could not test, for lack of columns, controls or galaxies."""

from collections.abc import Iterator, Mapping, Sequence

from llrcore.columns import AXIS_RATIO, BLOCKED_BY, OBSERVED, TWINS
from llrcore.findings import Finding, blocking_codes
from llrcore.stats import registry
from llrcore.stats.datasets import Datasets
from llrcore.stats.evidence import Evidence
from llrcore.stats.sample import Sample
from llrcore.stats.structure import ROUNDNESS
from llrcore.stats.subsets import BY_STAR_FORMATION
from llrcore.stats.tolerance import SYSTEMATICS

_MOST_INCOMPLETE = 0.05
_REMAKE = "A reference that this release makes, with `llr run` into a new folder, has all of this."


def of_baseline(observed: Sample, copies: Mapping[str, Sample]) -> Iterator[Finding]:
    """Yield what no simulation can be tested in. ``copies`` are the twins and the controls."""
    lacking = _lacking(observed, observed)
    measured = [copies[name] for name in SYSTEMATICS if name in copies]
    if not measured:
        lacking.append("systematic errors, so every tolerance is an assumed one")
    elif any(observed.has(name) and not measured[0].has(name) for name in registry.judged_columns()):
        lacking.append("systematic errors in structure by radius and scale, so that tolerance is assumed")
    if "closure" not in copies or TWINS not in copies:
        lacking.append("closure of the mock observation")
    if lacking:
        message = f"Not tested, for lack of their scores: {'; '.join(lacking)}. {_REMAKE}"
        yield Finding(OBSERVED, "not_tested", "warning", message)
    if observed.of_each_seed("llr").shape[1] < 2:
        message = (
            "The scores come from one pair of networks, so the scatter between trainings is unknown and is "
            "in no error. `training.pairs` measures it."
        )
        yield Finding(OBSERVED, "training_scatter_unknown", "note", message)


def of_simulation(observed: Sample, simulation: Sample, evidence: Evidence) -> Iterator[Finding]:
    """Yield what the observed galaxies could test, and this simulation could not."""
    if lacking := [one for one in _lacking(observed, simulation) if one not in _lacking(observed, observed)]:
        message = (
            f"Not tested, for lack of its scores: {'; '.join(lacking)}. Score it again with this release."
        )
        yield Finding(simulation.name, "not_tested", "warning", message)
    if subsets := [name.replace("_", "-") for name in BY_STAR_FORMATION if name not in evidence.contrasts]:
        message = (
            f"Its {' and '.join(subsets)} galaxies were not tested apart. That needs masses and SFRs, "
            "and enough comparable galaxies, on both sides. Its separation may be the lower for it."
        )
        yield Finding(simulation.name, "subsets_not_tested", "note", message)


def incomplete(simulation: Sample, columns: Sequence[str]) -> list[Finding]:
    """Deny a verdict if many images lack a statistic that others have: they may be the wrong ones."""
    share = 1 - len(simulation.having(columns).rows) / len(simulation.rows)
    if share <= _MOST_INCOMPLETE:
        return []
    column = max(columns, key=lambda name: simulation.rows[name].isna().sum())
    message = f"{share:.0%} of its images lack a statistic, such as {column}. Score them again."
    return [Finding(simulation.name, "incomplete_scores", "blocking", message)]


def blocked_when_scored(data: Datasets, given: Sequence[Finding]) -> list[Finding]:
    """Return a finding for each simulation whose scores record a block that is not among those given."""
    found = []
    for name in data.simulations:
        if (sample := data.samples[name]).has(BLOCKED_BY) and not blocking_codes(given, name):
            codes = ", ".join(
                sorted(set(" ".join(map(str, sample.rows[BLOCKED_BY].dropna().unique())).split()))
            )
            message = (
                f"It had a blocking finding when it was scored ({codes}). Correct that, and score it again."
            )
            found += [Finding(name, "blocked_when_scored", "blocking", message)] * bool(codes)
    return found


def _lacking(observed: Sample, other: Sample) -> list[str]:
    def shared(*columns: str) -> bool:
        return observed.has(*columns) and other.has(*columns)

    lacking = [
        one.title or one.name for one in registry.STATISTICS if one.judged and not shared(*one.columns)
    ]
    if not shared(AXIS_RATIO):
        rough = shared(*ROUNDNESS.columns)
        lacking.append(
            "the fitted axis ratio, so second moments were matched instead" if rough else "the axis ratio"
        )
    return lacking
