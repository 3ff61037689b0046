"""One simulation's judgement: its evidence, verdict, diagnosis and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from llrcore.columns import MAP_PIXEL
from llrcore.findings import Finding
from llrcore.stats import untested
from llrcore.stats.assessment import assess
from llrcore.stats.baseline import Baselines, Content
from llrcore.stats.budget import error_budget
from llrcore.stats.controls import Controls
from llrcore.stats.diagnosis import diagnose
from llrcore.stats.evidence import gather_evidence
from llrcore.stats.matching import FEWEST_EFFECTIVE, Matching, unmatched
from llrcore.stats.population import doubtful_fits, population_findings
from llrcore.stats.ranking import Standing
from llrcore.stats.registry import LLR
from llrcore.stats.rendering import Renderings
from llrcore.stats.repeats import repeats_noted
from llrcore.stats.subsets import ALL
from llrcore.stats.tables import EVIDENCE
from llrcore.stats.verdict import obstacles, unjudged_subsets, verdict


@dataclass(frozen=True)
class Judgement:
    """Its place in the ranking, its rows of the tables, and its own findings."""

    standing: Standing
    evidence: pd.DataFrame
    budget: list[tuple[str, str, float, str]]
    findings: list[Finding]
    rendering: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class Judge:
    """Holds what all simulations are judged by. ``known`` are the findings on the inputs and the controls."""

    baselines: Baselines
    controls: Controls
    known: Sequence[Finding]
    seed: int

    def __call__(self, matchings: Mapping[str, Matching]) -> Judgement:
        """Judge a simulation, given the weights of all its galaxies and of any star-formation subsets."""
        matching = matchings[ALL]
        observed, simulation = matching.sides
        (plain,), (llr,) = assess(LLR, unmatched(observed, simulation)), assess(LLR, matching, binned=True)
        content = Content.shared(observed, simulation)
        complete = matching.having(content.columns)
        incomplete = untested.incomplete(simulation, content.columns)
        of_sample = obstacles(matching) or ([] if incomplete else obstacles(complete))
        findings = list(of_sample or incomplete)
        findings += [*population_findings(observed, simulation), *repeats_noted(simulation.rows)]
        findings += doubtful_fits(observed, simulation)
        cells: dict[str, Any] = matching.coverage | {"margin": self.controls.margin}
        for name, one in (("delta_llr_raw", plain), ("delta_llr_matched", llr)):
            cells |= {name: one.value, f"{name}_err": one.error}
        cells["share_of_gap"] = llr.value / self.controls.gap if self.controls.gap > 0 else np.nan
        if distance := llr.distance(self.seed):
            cells |= {"distance": distance.value, "distance_err": distance.error}
            cells |= {"distance_upper": distance.upper, "p_value": distance.p_value}
        budget = error_budget(llr if matching.possible else plain)

        evidence = gather_evidence(matchings, self.baselines, seed=self.seed)
        standing = Standing(simulation.name, None, [*self.known, *findings], cells)
        cells |= {"verdict": "inconclusive", "reason": standing.why_blocked, "diagnosis": ""}
        if not (evidence and distance):
            return Judgement(standing, EVIDENCE.of(), budget, findings)
        table = EVIDENCE.of(evidence.table.assign(dataset=simulation.name))
        renderings = Renderings.of(evidence, matchings)
        pixel_arcsec = observed.mean(MAP_PIXEL) if observed.has(MAP_PIXEL) else np.nan
        diagnosis = " ".join([*renderings.diagnosis(), diagnose(evidence, pixel_arcsec)])
        if not standing.blocked:
            unjudged = unjudged_subsets(matchings, evidence)
            as_rendered = verdict(evidence, llr, distance, self.controls.margin, unjudged)
            cells["verdict"], cells["reason"] = renderings.verdict(*as_rendered)
            cells["diagnosis"] = diagnosis
        elif evidence.differs and standing.blocked == of_sample and not incomplete:
            cells["diagnosis"] = f"The galaxies that can be compared differ. {diagnosis}"
        if complete.fewest_effective < FEWEST_EFFECTIVE:
            return Judgement(standing, table, budget, findings)
        separation = evidence.separation
        cells |= {"separation": separation.value, "separation_err": separation.error}
        tested = frozenset(product(evidence.contrasts, content.columns))
        findings += untested.of_simulation(observed, simulation, evidence)
        findings += renderings.findings()
        standing = Standing(
            simulation.name, separation, standing.findings, cells, evidence.tolerance.joint, tested
        )
        return Judgement(standing, table, budget, findings, list(renderings.rows()))
