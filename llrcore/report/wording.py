"""The results in plain words. Every sentence follows from the comparison's tables or the provenance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from llrcore.report.inputs import Results
from llrcore.report.text import listed, number, with_error
from llrcore.stats.comparison import Comparison
from llrcore.stats.controls import SYSTEMATICS

TOY_SURVEY = "toy universe"
VERDICTS = {
    "consistent": "is consistent with the observed galaxies",
    "too_smooth": "is too smooth",
    "too_structured": "is too structured",
    "different": "differs from the observed galaxies",
    "inconclusive": "cannot be judged",
}
_GATES = ("halves_agree", "twins_below_observed", "empty_sky", "training_matches_held_out")


@dataclass(frozen=True)
class Origin:
    """Where the numbers come from, and the warning that must go wherever they do."""

    reference: Mapping[str, Any]
    """The provenance's ``reference``; empty where only a table of scores was given."""
    failed_gates: list[str]
    already_observed: list[str]
    """The simulations that came with their own seeing and noise."""

    @classmethod
    def of(cls, results: Results) -> Self:
        """Return the origin of these results."""
        controls = results.comparison.controls
        failed = controls.loc[controls["gate"] & ~controls["passed"].fillna(False), "control"]
        provenance = results.provenance or {}
        simulations = provenance.get("study", {}).get("simulations", {})
        observed = [name for name, entry in simulations.items() if entry.get("already_observed")]
        return cls(provenance.get("reference") or {}, list(failed), observed)

    @property
    def survey(self) -> Mapping[str, Any]:
        """The survey's settings; empty if unknown."""
        return self.reference.get("survey") or {}

    @property
    def is_toy(self) -> bool:
        """Whether the observed galaxies are synthetic."""
        return self.survey.get("name") == TOY_SURVEY

    @property
    def baseline(self) -> str:
        """A name for the observed galaxies, to follow "against"."""
        if self.is_toy:
            return "the synthetic galaxies of the toy universe"
        if not self.survey.get("name"):
            return "the observed galaxies of a table of scores"
        band = f" {self.survey['band']}-band" if self.survey.get("band") else ""
        return f"{self.survey['name']}{band} galaxies"

    @property
    def uncontrolled(self) -> str:
        """The warning for simulations that were already observed, or nothing."""
        if not self.already_observed:
            return ""
        return (
            f"The images of {listed(self.already_observed)} came with their own seeing, sky and noise. Any "
            "difference from the survey's counts as structure, and no matching or control covers it."
        )

    @property
    def footnote(self) -> str:
        """The line at the foot of every figure."""
        warning = "A control failed: do not quote. " if self.failed_gates else ""
        return f"{warning}Baseline: {self.baseline}."


def controls_summary(comparison: Comparison, origin: Origin) -> str:
    """Say which gates passed, failed or were not run."""
    gates = list(comparison.controls.loc[comparison.controls["gate"], "control"])
    if origin.failed_gates:
        text = (
            f"{len(origin.failed_gates)} of {len(gates)} gating controls failed "
            f"({_names(origin.failed_gates)}), so no verdict is given and the numbers should not be quoted "
            "as measurements."
        )
    elif len(gates) == 1:
        text = f"The one gating control that could be run ({_names(gates)}) passed."
    else:
        text = f"All {len(gates)} gating controls that were run passed."
    if absent := [gate for gate in _GATES if gate not in gates]:
        text += f" Not run, for lack of their scores: {_names(absent)}."
    return text


def headline(comparison: Comparison, origin: Origin) -> str:
    """Say which simulation is closest, and no more firmly than the errors and controls allow."""
    ranking, pairs = comparison.ranking, comparison.pairwise
    if ranking.empty:
        return "No simulation was scored, so there is nothing to rank."
    if origin.failed_gates or (ranking["verdict"] == "inconclusive").all():
        return "The comparison is inconclusive."
    best = ranking["dataset"].iloc[0]
    if len(ranking) == 1:
        return f"{best} {VERDICTS[ranking['verdict'].iloc[0]]}."
    rivals = pairs[pairs["a"] == best]
    text = f"{best} ranks first of {len(ranking)}"
    if tied := list(rivals.loc[~rivals["separable"], "b"]):
        text += f", but cannot be separated from {listed(tied)}"
    text += "."
    if near := list(rivals.loc[rivals["separable"] & rivals["below_systematics"], "b"]):
        text += f" Its lead over {listed(near)} is smaller than errors in the mock observation could cause."
    if not (ranking["verdict"] == "consistent").any():
        text += " None is shown to be consistent with the observed galaxies."
    return text


def pair_warnings(comparison: Comparison, origin: Origin) -> list[str]:
    """Return a sentence for each pair of simulations whose order should not be trusted."""
    pairs = comparison.pairwise
    if pairs.empty:
        return []
    if origin.failed_gates:
        return ["A control failed, so no pair of simulations can be separated."]
    shifts = comparison.controls[comparison.controls["control"].isin(list(SYSTEMATICS))].dropna(
        subset="value"
    )
    sentences = [
        f"{name} cannot be separated from {listed(tied['b'])}."
        for name, tied in pairs[~pairs["separable"]].groupby("a", sort=False)
    ]
    for pair in pairs[pairs["separable"] & pairs["below_systematics"]].itertuples():
        largest = shifts.loc[shifts["value"].abs().idxmax()]
        sentences.append(
            f"{pair.a} beats {pair.b}, but by {number(pair.gap)} nats, which is less than the shift of "
            f"{with_error(largest['value'], largest['error'])} in the control {_names([largest['control']])}."
        )
    if shifts.empty:
        sentences.append(
            "The shifts from errors in PSF, centring, sky and zero point were not measured, so any gap "
            "between simulations may be smaller than they are."
        )
    return sentences or [
        "Every pair can be separated, by more than any shift in the mock observation's controls."
    ]


def words(column: pd.Series) -> pd.Series:
    """Return the program's own identifiers with spaces for underscores."""
    return column.astype("str").str.replace("_", " ")


def _names(controls: list[str]) -> str:
    return listed(f"“{name.replace('_', ' ')}”" for name in controls)
