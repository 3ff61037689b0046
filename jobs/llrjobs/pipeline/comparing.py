"""Comparing tables of scores outside a run, for ``llr compare`` and the API alike."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from llrcore import columns
from llrcore.checks import recipes
from llrcore.checks.listing import views_in_table
from llrcore.checks.scored import TableChecks, without_superseded_blocks
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.io.frames import stack
from llrcore.reference import SavedReference
from llrcore.report.inputs import Analysis, Results
from llrcore.stats.comparison import compare, in_subsets
from llrcore.stats.members import with_descriptions
from llrjobs.pipeline.versions import package_versions
from llrjobs.study.settings import Study

_BASELINE = [columns.OBSERVED, columns.TWINS]
_SAME_LLR_NATS = 0.05
_UNSIGNED = "Its scores do not name their reference. If it was another one, the verdict means nothing."


def compared(
    scores: pd.DataFrame,
    control_scores: pd.DataFrame | None,
    study: Study,
    findings: Sequence[Finding] = (),
    **provenance: Any,
) -> Results:
    """Compare the datasets of a table that has its own ``observed`` rows.

    The study gives the ``name``, ``analysis`` and ``seed``, and any simulation's suite, parameters and label.
    """
    if {"dataset", "id"} <= set(scores):  # otherwise `compare` says what it lacks
        scores = with_descriptions(scores, study.simulations)
        findings = [*findings, *views_in_table(scores), *recipes.in_table(scores)]
    comparison = compare(
        scores,
        control_scores=control_scores,
        subsets=study.analysis.subsets,
        seed=study.seed,
        findings=findings,
        order=[*study.simulations, *map(str, pd.Series(scores.get("dataset")).unique())],
    )
    settings = study.model_dump(mode="json", include={"seed", "analysis"})
    provenance = {"study": settings, "packages": package_versions(), **provenance}
    return Results(
        study.name, scores, comparison, study.analysis, study.seed, control_scores, provenance=provenance
    )


def analysed(results: Results, analysis: Analysis) -> Results:
    """Return results under another analysis."""
    comparison = results.comparison
    if analysis.subsets != results.analysis.subsets:
        comparison = in_subsets(comparison, results.scores, analysis.subsets, seed=results.seed)
    provenance = dict(results.provenance or {})
    provenance["study"] = provenance.get("study", {}) | {"analysis": analysis.model_dump(mode="json")}
    return replace(results, comparison=comparison, analysis=analysis, provenance=provenance)


class Baseline:
    """Compares tables with a reference's held-out galaxies, and reads each of its parts only once."""

    def __init__(self, reference: SavedReference) -> None:
        self._reference = reference

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of the held-out galaxies and their twins."""
        scores = self._reference.signed(self._reference.held_out().scores())
        return scores.merge(self._reference.catalog(), how="left", on="id")

    @cached_property
    def checks(self) -> TableChecks:
        return TableChecks(self._reference)

    @cached_property
    def _control_scores(self) -> pd.DataFrame:
        return self._reference.signed(self._reference.held_out().control_scores())

    def compared(self, tables: Sequence[pd.DataFrame], study: Study, *, check: bool) -> Results:
        """Check and compare the simulations in some tables. The seed is by default the reference's.

        Raises `InputError` for scores of another reference.
        """
        for table in tables:
            self._require_same_baseline(table)
        given = stack([self.scores[:0], *tables])
        given = given[~given["dataset"].isin(_BASELINE)] if "dataset" in given else given
        findings = [*self._reference.findings(), *self.checks(given, study.max_reject_fraction, refuse=check)]
        scores = stack([self.scores, without_superseded_blocks(given, refuse=check)])
        for name, rows in scores[~scores["dataset"].isin(_BASELINE)].groupby("dataset"):
            if rows[columns.REFERENCE].isna().any():
                findings.append(Finding(name, "reference_unknown", "warning", _UNSIGNED))
            if rows.reindex(columns=columns.MORPHOLOGY).isna().all(axis=None):
                scores = scores.drop(columns=list(columns.MORPHOLOGY), errors="ignore")
        if "seed" not in study.model_fields_set:
            study = study.model_copy(update={"seed": self._reference.method.seed})
        controls = self._control_scores.copy()
        return compared(scores, controls, study, findings, reference=self._reference.provenance())

    def _require_same_baseline(self, table: pd.DataFrame) -> None:
        """Refuse a run's table whose observed rows are not the reference's, even if it names no reference."""
        if {"dataset", "id", "llr"} <= set(table) and len(
            theirs := table[table["dataset"] == columns.OBSERVED]
        ):
            ours = self.scores[self.scores["dataset"] == columns.OBSERVED].groupby("id")["llr"].mean()
            given = theirs["llr"].groupby(theirs["id"].astype("str")).mean()
            if not (given - ours).abs().max() < _SAME_LLR_NATS:
                raise InputError(
                    "A table's `observed` rows are not this reference's, so it comes from another."
                )
