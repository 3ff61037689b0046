"""The results in plain words. Every sentence follows from the comparison's tables or the provenance."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from llrcore.columns import AXIS_RATIO, MASS, OBSERVED
from llrcore.findings import Finding, blocking, findings_in
from llrcore.report.inputs import Results
from llrcore.report.text import listed, percent, separation, with_error
from llrcore.stats.comparison import Comparison
from llrcore.stats.galaxies import SSFR
from llrcore.stats.tolerance import SYSTEMATICS

TOY_SURVEY = "toy universe"
NO_RANK = "—"
VERDICTS = {
    "consistent": "is consistent with the observed galaxies",
    "too_smooth": "is too smooth",
    "too_structured": "is too structured",
    "different": "differs from the observed galaxies",
    "inconclusive": "cannot be judged",
}
AXIS_LABELS = {
    MASS: "log M★ [M☉]",
    SSFR: "log sSFR [yr⁻¹]",
    "re_arcsec": "Half-light radius [arcsec]",
    "sersic_n": "Sérsic index",
    "mag": "Magnitude",
    AXIS_RATIO: "Axis ratio",
    "radius_arcsec": "Radius [arcsec]",
}
KINDS = {"star_forming": "Star-forming", "quiescent": "Quiescent"}
_MASS_RANGES = {"low": "9.5–10", "middle": "10–10.5", "high": "> 10.5"}
SUBSET_TITLES = {
    **{"all": "All galaxies", **KINDS, "central": "Centrals", "satellite": "Satellites"},
    **{f"{at}_{kind}": f"{KINDS[kind]} {at}s" for at in ("central", "satellite") for kind in KINDS},
    **{f"{k}_{m}_mass": f"{KINDS[k]}, log M★ {_MASS_RANGES[m]}" for k in KINDS for m in _MASS_RANGES},
    **{f"discs_{kind}": f"{KINDS[kind]} discs (n < 2, Re > 2″)" for kind in KINDS},
}
_DETAIL = re.compile(r"Matched Δ|This matches no known|This resembles a general \w+ of structure\.")
_LIKELIHOOD = re.compile(r"(less typical|more predictable) [^;]*; ")
"""A difference in likelihood says less to a reader than the one that follows it."""
_STATISTICS = {
    "structure": "amount of structure",
    "oddness": "rms deviation",
    "llr_scaled": "standardised LLR",
    "llr_spread": "scatter in LLR",
    "logp_observed": "likelihood",
    "logp_observed_spread": "scatter in likelihood",
}
_GATES = ("twins_below_observed", "empty_sky", "training_matches_held_out", "closure")


class Origin:
    """Where the numbers come from, and the warnings that must go wherever they do.

    ``reference`` and its ``survey`` are the provenance's, and empty where only a table of scores was given.
    """

    def __init__(self, results: Results, labels: Mapping[str, str]) -> None:
        self._labels = labels
        self.reference: Mapping[str, Any] = (results.provenance or {}).get("reference") or {}
        self.survey: Mapping[str, Any] = self.reference.get("survey") or {}
        self.is_toy = self.survey.get("name") == TOY_SURVEY
        self.findings = findings_in(results.comparison.findings)
        gates = results.comparison.controls.query("gate")
        self.gates: list[str] = list(gates["control"])
        self.failed_gates: list[str] = list(gates["control"][~gates["passed"].fillna(False)])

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
    def void(self) -> str:
        """What denies every simulation a verdict, or nothing."""
        if self.failed_gates:
            return "A control failed"
        unsound = any(one.concerns(OBSERVED) for one in blocking(self.findings))
        return "The observed sample has a blocking problem" if unsound else ""

    @property
    def cautions(self) -> list[str]:
        """The blocking findings and warnings, as sentences for a manuscript."""
        alike: dict[tuple[str, str], list[Finding]] = {}
        for one in self.findings:
            alike.setdefault((one.severity, one.message), []).append(one)
        sentences = []
        for (severity, message), found in alike.items():
            names = listed((self._labels.get(one.dataset, one.dataset) for one in found), most=6)
            if severity == "blocking":
                subject = "any simulation" if found[0].concerns(OBSERVED) else names
                sentences.append(f"No verdict is given for {subject}. {message}")
            elif severity == "warning":
                sentences.append(message if found[0].text == message else f"{names}: {message}")
        return sentences

    @property
    def footnote(self) -> str:
        """The line at the foot of every figure."""
        warning = f"{self.void}: do not quote. " if self.void else ""
        return f"{warning}Compared with {self.baseline}."

    @property
    def controls_summary(self) -> str:
        """Which gates passed, failed or were not run."""
        if failed := self.failed_gates:
            text = (
                f"{len(failed)} of {len(self.gates)} required controls failed ({_names(failed)}), so no "
                "verdict is given and the numbers should not be quoted as measurements."
            )
        elif not self.gates:
            text = "No required control could be run."
        elif len(self.gates) == 1:
            text = f"The one required control that could be run ({_names(self.gates)}) passed."
        else:
            text = f"All {len(self.gates)} required controls that were run passed."
        if absent := [gate for gate in _GATES if gate not in self.gates]:
            text += f" Not run, for lack of their scores: {_names(absent)}."
        return text


def headline(comparison: Comparison, labels: Mapping[str, str], *, selected: bool = False) -> str:
    """Say which simulation is closest, and no more firmly than the errors and controls allow."""
    ranking, pairs = comparison.ranking, comparison.pairwise
    if ranking.empty:
        if selected:
            return "No simulation is shown, so there is nothing to rank."
        return "No simulation was scored, so there is nothing to rank. To score one, run llr evaluate."
    if (ranking["verdict"] == "inconclusive").all():
        return "No simulation that is shown can be judged." if selected else "The comparison is inconclusive."
    ranked = ranking[ranking["rankable"]]
    best, verdict = ranked[["dataset", "verdict"]].iloc[0]
    if len(ranked) == 1:
        text = f"{labels[best]} {VERDICTS[verdict]}."
    else:
        among = f"the {len(ranked)} shown" if selected else f"{len(ranked)} simulations"
        text = f"{labels[best]} ranks first of {among}, and {VERDICTS[verdict]}."
    rivals = pairs[(pairs["a"] == best) & pairs["b"].isin(ranked["dataset"])]
    if tied := [labels[name] for name in rivals.loc[~rivals["separable"], "b"]]:
        text += f" It cannot be separated from {listed(tied, most=3)}."
    if near := [labels[name] for name in rivals.loc[rivals["separable"] & rivals["below_systematics"], "b"]]:
        text += (
            f" Its lead over {listed(near, most=3)} is smaller than errors in the mock observation "
            "could cause."
        )
    consistent = [labels[name] for name in ranked["dataset"][ranked["verdict"] == "consistent"]]
    if len(ranked) > 1 and not consistent:
        text += f" None{' of these' * selected} is shown to be consistent with the observed galaxies."
    elif consistent and verdict != "consistent":
        text += f" Consistent with the observed galaxies: {listed(consistent, most=3)}."
    if unranked := [labels[name] for name in ranking.loc[~ranking["rankable"], "dataset"]]:
        text += f" {listed(unranked, most=3)} cannot be ranked."
    return text


def in_short(diagnosis: str) -> str:
    """Return the clearest difference of each subset in a diagnosis, with any cause that it resembles."""
    sentences = [one for one in re.split(r"(?<=\.) (?=[A-Z])", diagnosis) if not _DETAIL.match(one)]
    # Two subsets often resemble the same causes, in either order. The last mention then serves for both.
    words_of = [frozenset(re.findall(r"\w+", one)) for one in sentences]
    kept = [one for index, one in enumerate(sentences) if words_of[index] not in words_of[index + 1 :]]
    return " ".join(re.sub(r";.*", ".", _LIKELIHOOD.sub("", one)) for one in kept)


def pair_warnings(comparison: Comparison, origin: Origin, labels: Mapping[str, str]) -> list[str]:
    """Return sentences on the pairs of simulations whose order should not be trusted."""
    pairs = comparison.pairwise
    if pairs.empty:
        return []
    if origin.void:
        return [f"{origin.void}, so no pair of simulations can be separated."]

    def by_first(rows: pd.DataFrame) -> list[tuple[str, str]]:
        return [
            (labels[name], listed((labels[one] for one in rivals), most=5))
            for name, rivals in rows.groupby("a", sort=False)["b"]
        ]

    sentences = [f"{a} cannot be separated from {b}." for a, b in by_first(pairs[~pairs["separable"]])]
    sentences += [
        f"{a} beats {b}, but by less than errors in the mock observation could cause."
        for a, b in by_first(pairs[pairs["separable"] & pairs["below_systematics"]])
    ]
    if not comparison.controls["control"].isin(list(SYSTEMATICS)).any():
        sentences.append(
            "The shifts from errors in PSF, centring, sky and zero point were not measured, so any gap "
            "between simulations may be smaller than they are."
        )
    return sentences or [
        "Every pair can be separated, by more than any shift in the mock observation's controls."
    ]


def first_kind(table: pd.DataFrame, place: str) -> tuple[str, str]:
    """Return whether a figure of cells shows ``matched`` or ``raw`` values, and its caption's opening."""
    if table["delta_llr_matched"].notna().any():
        return "matched", (
            f"Δ⟨LLR⟩ against the observed galaxies of the same {place}, matched in magnitude, size and "
            "shape. What cannot be matched is not drawn. The table has raw values too."
        )
    return "raw", (
        f"Raw Δ⟨LLR⟩ against the observed galaxies of the same {place}. Nothing here could be matched, so a "
        "difference in brightness shows too."
    )


def ranking_cells(ranking: pd.DataFrame, labels: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the ranking as text, by heading, for the page and the manuscript alike."""
    columns = {
        "Rank": ranking["rank"].astype("str").where(ranking["rankable"], NO_RANK),
        "Simulation": ranking["dataset"].map(labels),
        "Verdict": words(ranking["verdict"]),
        "Separation": map(separation, ranking["separation"], ranking["separation_err"]),
        "Matched Δ⟨LLR⟩": measured(ranking, "delta_llr_matched"),
        "Raw Δ⟨LLR⟩": measured(ranking, "delta_llr_raw"),
        "Galaxies": ranking["n"].astype("str"),
        "Effective galaxies": [f"{value:.0f}" for value in ranking["n_effective"]],
        "Observed unmatched": ranking["observed_uncovered"].map(percent),
        "Simulated unmatched": ranking["simulation_uncovered"].map(percent),
    }
    return {heading: list(cells) for heading, cells in columns.items()}


def measured(table: pd.DataFrame, column: str, error: str = "", *, signed: bool = True) -> list[str]:
    """Return each value with its error, which is in ``<column>_err`` unless named."""
    pairs = zip(table[column], table[error or f"{column}_err"], strict=True)
    return [with_error(value, spread, signed=signed) for value, spread in pairs]


def words(column: pd.Series) -> pd.Series:
    """Return the program's own identifiers with spaces for underscores."""
    return column.astype("str").str.replace("_", " ")


def statistic_in_words(name: str) -> str:
    """Return the name of a row of ``tables/evidence`` in words."""
    return _STATISTICS.get(name) or name.replace("llr_trend_", "trend of LLR with ").replace("_", " ")


def _names(controls: list[str]) -> str:
    return listed(f"“{name.replace('_', ' ')}”" for name in controls)
