"""The self-contained HTML page. Jinja escapes every value, and the page has no scripts."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2
import pandas as pd

from llrcore.columns import MORPHOLOGY
from llrcore.report import wording
from llrcore.report.datasets import Datasets
from llrcore.report.galleries import OUTLIER_SIGMA
from llrcore.report.text import MISSING, number, percent, with_error
from llrcore.stats.comparison import Comparison
from llrcore.stats.controls import DEGRADED, SYSTEMATICS

_MOST_ROWS = 60
_MOST_OUTLIERS = 20


@dataclass(frozen=True)
class Exhibit:
    """A figure as the page shows it. One that is left out has no image, and the reason for its caption."""

    name: str
    title: str
    caption: str
    png: bytes | None = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class _Table:
    """Cells as text, by heading. Columns of ``prose`` are set left and the others right."""

    columns: Mapping[str, Sequence[str]]
    prose: Sequence[str]
    omitted: int = 0

    @property
    def rows(self) -> list[dict[str, str]]:
        return [
            dict(zip(self.columns, cells, strict=True)) for cells in zip(*self.columns.values(), strict=True)
        ]


def render_page(
    data: Datasets,
    origin: wording.Origin,
    exhibits: Sequence[Exhibit],
    outliers: pd.DataFrame | str,
    methods: str,
) -> str:
    """Return the page. ``outliers`` is their table, or the reason why there is none."""
    results, comparison = data.results, data.results.comparison
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("llrcore.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda png: base64.b64encode(png).decode(), "cells": _as_it_is}
    provenance = results.provenance or {}
    return environment.get_template("report.html").render(
        name=results.name,
        seed=results.seed,
        origin=origin,
        counts={name: sample.n for name, sample in data.whole.items()},
        controls_summary=wording.controls_summary(comparison, origin),
        headline=wording.headline(comparison, origin),
        verdicts=list(comparison.ranking.itertuples()),
        verdict_words=wording.VERDICTS,
        pair_warnings=wording.pair_warnings(comparison, origin),
        **_control_tables(comparison.controls),
        **_ranking_tables(comparison),
        second_opinion=_second_opinion(comparison.second_opinion),
        second_opinion_notes=[row for row in comparison.second_opinion.itertuples() if row.note],
        second_opinion_asked=results.analysis.second_opinion,
        exhibits=exhibits,
        outliers=outliers
        if isinstance(outliers, str)
        else _as_it_is(outliers.dropna(axis=1, how="all"), _MOST_OUTLIERS),
        outlier_sigma=OUTLIER_SIGMA,
        rejects=results.rejects,
        rejects_by_dataset={}
        if results.rejects is None or results.rejects.empty
        else results.rejects["dataset"].value_counts().to_dict(),
        methods=methods,
        provenance={
            key: json.dumps(value, indent=2, ensure_ascii=False, default=str)
            for key, value in provenance.items()
        },
    )


def _as_it_is(table: pd.DataFrame, limit: int = _MOST_ROWS) -> _Table:
    """Return a table's first rows under its own column names."""
    columns, prose = {}, []
    for name, values in table.head(limit).items():
        if pd.api.types.is_float_dtype(values):
            columns[name] = [
                MISSING if pd.isna(value) else f"{value:.5g}".replace("-", "−") for value in values
            ]
        else:
            columns[name] = [MISSING if pd.isna(value) else str(value) for value in values]
        if not pd.api.types.is_numeric_dtype(values):
            prose.append(name)
    return _Table(columns, prose, max(0, len(table) - limit))


def _measured(table: pd.DataFrame, column: str, error: str = "", *, signed: bool = True) -> list[str]:
    pairs = zip(table[column], table[error or f"{column}_err"], strict=True)
    return [with_error(float(value), float(spread), signed=signed) for value, spread in pairs]


def _numbers(column: pd.Series) -> list[str]:
    return [number(float(value)) for value in column]


def _control_tables(controls: pd.DataFrame) -> dict[str, _Table]:
    gates, others = controls[controls["gate"]], controls[~controls["gate"]]
    prose = ("Control", "Result", "What it measures")
    return {
        "gates": _Table(
            {
                "Control": wording.words(gates["control"]),
                "Result": ["passed" if passed else "FAILED" for passed in gates["passed"].fillna(False)],
                "Value [nats]": _measured(gates, "value", "error"),
                "Limit [nats]": _numbers(gates["limit"]),
                "What it measures": gates["description"],
            },
            prose,
        ),
        "reported": _Table(
            {
                "Control": wording.words(others["control"]),
                "Value": [
                    f"{with_error(row.value, row.error)} nats"
                    if row.control in DEGRADED | SYSTEMATICS
                    else f"{with_error(100 * row.value, 100 * row.error, signed=False)} %"
                    for row in others.itertuples()
                ],
                "What it measures": others["description"],
            },
            prose,
        ),
    }


def _ranking_tables(comparison: Comparison) -> dict[str, _Table]:
    ranking, budget, pairs = comparison.ranking, comparison.error_budget, comparison.pairwise
    redraw = comparison.redraw
    prose = ("Simulation", "Dataset", "Verdict", "Source", "Note", "A", "B", "Separable")
    columns = {
        "ranking": {
            "Rank": ranking["rank"],
            "Simulation": ranking["dataset"],
            "Verdict": wording.words(ranking["verdict"]),
            "Distance": _measured(ranking, "distance", signed=False),
            "Matched Δ⟨LLR⟩": _measured(ranking, "delta_llr_matched"),
            "Raw Δ⟨LLR⟩": _measured(ranking, "delta_llr_raw"),
            "Galaxies": ranking["n"],
            "Effective galaxies": [f"{value:.0f}" for value in ranking["n_effective"]],
            "Observed uncovered": [percent(share) for share in ranking["observed_uncovered"]],
            "Simulation uncovered": [percent(share) for share in ranking["simulation_uncovered"]],
        },
        "budget": {
            "Simulation": ranking["dataset"],
            **{
                source.replace("_", " ").capitalize(): _numbers(
                    rows.set_index("dataset").loc[ranking["dataset"], "error"]
                )
                for source, rows in budget.groupby("source", sort=False)
            },
        },
        "budget_notes": {
            "Simulation": budget["dataset"],
            "Source": wording.words(budget["source"]),
            "Note": budget["note"],
        },
        "pairs": {
            "A": pairs["a"],
            "B": pairs["b"],
            "Probability that A beats B": [
                percent(share) for share in pairs["probability_a_beats_b"].clip(0.001, 0.999)
            ],
            "Gap in distance [nats]": _numbers(pairs["gap"]),
            "Separable": ["yes" if separable else "no" for separable in pairs["separable"]],
        },
        "redraw": {
            "Dataset": redraw["dataset"],
            "Galaxies drawn": redraw["n"],
            "Raw Δ⟨LLR⟩": _measured(redraw, "delta_llr"),
            "Error without replacement": _numbers(redraw["delta_llr_err_paper"]),
        },
    }
    return {name: _Table(cells, prose) for name, cells in columns.items()}


def _second_opinion(table: pd.DataFrame) -> _Table:
    columns = {
        "Rank": table["rank"],
        "Simulation": table["dataset"],
        "Rank by LLR": table["llr_rank"],
        "Distance": _measured(table, "distance", signed=False),
        **{
            f"Shift in {name}": [
                number(round(float(shift), 2), signed=True) for shift in table[f"{name}_shift"]
            ]
            for name in MORPHOLOGY
        },
        "Unmeasured": [percent(share) for share in table["unmeasured"]],
    }
    return _Table(columns, ("Simulation",))
