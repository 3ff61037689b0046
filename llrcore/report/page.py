"""The self-contained HTML page. Jinja escapes every value, and the page has no scripts."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
import pandas as pd

from llrcore.columns import MORPHOLOGY
from llrcore.report import paper, wording
from llrcore.report.contents import Contents, Plate
from llrcore.report.figures import Entry
from llrcore.report.text import MISSING, number, percent, with_error
from llrcore.stats.comparison import Comparison
from llrcore.stats.peers import OUTLIER_SIGMA

_MOST_ROWS = 60
_MOST_TESTS = 5
_UNITS = {"nats": "nats", "sigma": "σ"}


@dataclass(frozen=True)
class _Table:
    """Cells as text, by heading. Columns of ``prose`` are set left and the others right."""

    columns: Mapping[str, Sequence[str]]
    prose: Sequence[str]
    omitted: int = 0

    @property
    def rows(self) -> list[dict[str, str]]:
        rows = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, cells, strict=True)) for cells in rows]


def render_page(
    data: Contents,
    drawn: Sequence[tuple[Entry, Plate, bytes]],
    left_out: Sequence[tuple[Entry, str]],
    outliers: pd.DataFrame | str,
) -> str:
    """Return the page, given each figure's PNG or the reason why it is left out.

    ``outliers`` is their table, or the reason why there is none.
    """
    results, comparison, origin = data.results, data.results.comparison, data.origin
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("llrcore.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda png: base64.b64encode(png).decode(), "cells": _as_it_is}
    as_json = partial(json.dumps, indent=2, ensure_ascii=False, default=str)
    return environment.get_template("report.html").render(
        results=results,
        origin=origin,
        counts={name: sample.n for name, sample in data.samples.items()},
        headline=wording.headline(comparison),
        verdicts=list(comparison.ranking.itertuples()),
        verdict_words=wording.VERDICTS,
        pair_warnings=wording.pair_warnings(comparison, origin),
        **_control_tables(comparison.controls),
        **_ranking_tables(comparison),
        second_opinion=_second_opinion(comparison.second_opinion),
        drawn=drawn,
        left_out=left_out,
        outliers=outliers,
        outlier_sigma=OUTLIER_SIGMA,
        methods=paper.methods(data),
        provenance={key: as_json(value) for key, value in (results.provenance or {}).items()},
    )


def _as_it_is(table: pd.DataFrame, limit: int = _MOST_ROWS) -> _Table:
    """Return a table's first rows under its own column names."""
    columns, prose = {}, []
    for name, values in table.head(limit).items():
        written = _five_figures if pd.api.types.is_float_dtype(values) else str
        columns[name] = [MISSING if pd.isna(value) else written(value) for value in values]
        if not pd.api.types.is_numeric_dtype(values):
            prose.append(name)
    return _Table(columns, prose, max(0, len(table) - limit))


def _five_figures(value: float) -> str:
    return f"{value:.5g}".replace("-", "−")


def _control_tables(controls: pd.DataFrame) -> dict[str, _Table]:
    def value(row: Any) -> str:
        if row.unit == "share":
            return f"{with_error(100 * row.value, 100 * row.error, signed=False)} %"
        return f"{with_error(row.value, row.error)} {_UNITS[row.unit]}"

    gates, others = controls[controls["gate"]], controls[~controls["gate"]]
    gating = {
        "Control": wording.words(gates["control"]),
        "Result": ["passed" if passed else "FAILED" for passed in gates["passed"].fillna(False)],
        "Value": list(map(value, gates.itertuples())),
        "Limit": [f"{number(row.limit)} {_UNITS[row.unit]}" for row in gates.itertuples()],
        "What it measures": gates["description"],
    }
    reported = {
        "Control": wording.words(others["control"]),
        "Value": list(map(value, others.itertuples())),
        "What it measures": others["description"],
    }
    prose = ("Control", "Result", "What it measures")
    return {"gates": _Table(gating, prose), "reported": _Table(reported, prose)}


def _ranking_tables(comparison: Comparison) -> dict[str, _Table]:
    ranking, budget, pairs = comparison.ranking, comparison.error_budget, comparison.pairwise
    redraw, errors = comparison.redraw, budget.pivot(index="dataset", columns="source", values="error")
    prose = (
        "Simulation",
        "Dataset",
        "Verdict",
        "Source",
        "Note",
        "A",
        "B",
        "Separable",
        "Galaxies in",
        "Statistic",
        "Differs",
    )
    by_source = {
        source.replace("_", " ").capitalize(): errors[source].loc[ranking["dataset"]].map(number)
        for source in budget["source"].unique()
    }
    columns = {
        "ranking": wording.ranking_cells(ranking),
        "evidence": _clearest(comparison),
        "budget": {"Simulation": ranking["dataset"], **by_source},
        "budget_notes": {
            "Simulation": budget["dataset"],
            "Source": wording.words(budget["source"]),
            "Note": budget["note"],
        },
        "pairs": {
            "A": pairs["a"],
            "B": pairs["b"],
            "Probability that A beats B": pairs["probability_a_beats_b"].clip(0.001, 0.999).map(percent),
            "Gap in separation": pairs["gap"].map(number),
            "Separable": ["yes" if separable else "no" for separable in pairs["separable"]],
        },
        "redraw": {
            "Dataset": redraw["dataset"],
            "Galaxies drawn": redraw["n"],
            "Raw Δ⟨LLR⟩": wording.measured(redraw, "delta_llr"),
            "Error without replacement": redraw["delta_llr_err_paper"].map(number),
        },
    }
    return {name: _Table(cells, prose) for name, cells in columns.items()}


def _clearest(comparison: Comparison) -> dict[str, Sequence[str]]:
    """Return each simulation's few tests that are nearest to their limits, or farthest beyond them."""
    rows = comparison.evidence.merge(comparison.ranking[["dataset", "rank"]])
    rows["excess"] = -rows["value"].abs() / rows["limit"]
    rows = rows.sort_values(["rank", "excess"]).groupby("rank").head(_MOST_TESTS)
    units = rows["unit"].map(_UNITS)
    return {
        "Simulation": rows["dataset"],
        "Galaxies in": wording.words(rows["subset"]),
        "Statistic": wording.words(rows["statistic"]),
        "Difference": [
            " ".join(parts) for parts in zip(wording.measured(rows, "value", "error"), units, strict=True)
        ],
        "Tolerance": rows["tolerance"].map(number),
        "Limit": rows["limit"].map(number),
        "Differs": ["yes" if differs else "no" for differs in rows["differs"]],
    }


def _second_opinion(table: pd.DataFrame) -> _Table:
    def shift(value: float) -> str:
        return number(round(value, 2), signed=True)

    columns = {
        "Rank": table["rank"],
        "Simulation": table["dataset"],
        "Main rank": table["llr_rank"],
        "Distance": wording.measured(table, "distance", signed=False),
        **{f"Shift in {name}": table[f"{name}_shift"].map(shift) for name in MORPHOLOGY},
        "Unmeasured": table["unmeasured"].map(percent),
    }
    return _Table(columns, ("Simulation",))
