"""The page's tables, as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from llrcore.columns import MORPHOLOGY
from llrcore.report import wording
from llrcore.report.contents import Contents
from llrcore.report.text import MISSING, number, percent, with_error

_MOST_ROWS = 60
_UNITS = {"nats": "nats", "sigma": "σ"}


@dataclass(frozen=True)
class Table:
    """Cells as text, by heading. Columns of ``prose`` are set left and the others right."""

    columns: Mapping[str, Sequence[str]]
    prose: Sequence[str]
    omitted: int = 0

    @property
    def rows(self) -> list[dict[str, str]]:
        rows = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, cells, strict=True)) for cells in rows]


def as_it_is(table: pd.DataFrame, limit: int = _MOST_ROWS) -> Table:
    """Return a table's first rows under its own column names."""
    columns, prose = {}, []
    for name, values in table.head(limit).items():
        written = _five_figures if pd.api.types.is_float_dtype(values) else str
        columns[name] = [MISSING if pd.isna(value) else written(value) for value in values]
        if not pd.api.types.is_numeric_dtype(values):
            prose.append(name)
    return Table(columns, prose, max(0, len(table) - limit))


def _five_figures(value: float) -> str:
    return f"{value:.5g}".replace("-", "−")


def control_tables(controls: pd.DataFrame) -> dict[str, Table]:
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
    return {"gates": Table(gating, prose), "reported": Table(reported, prose)}


def ranking_tables(data: Contents) -> dict[str, Table]:
    ranking, budget, redraw = data.comparison.ranking, data.comparison.error_budget, data.comparison.redraw
    errors = budget.pivot(index="dataset", columns="source", values="error")
    by_source = {
        source.replace("_", " ").capitalize(): errors[source].loc[ranking["dataset"]].map(number)
        for source in budget["source"].unique()
    }
    notes = budget.groupby(["source", "note"], sort=False)["dataset"].agg(list)
    notes = notes[notes.index.get_level_values("note") != ""]
    redraw = redraw[redraw["dataset"].isin(list(data.samples))]
    columns = {
        "ranking": wording.ranking_cells(ranking, data.labels),
        "budget": {"Simulation": ranking["dataset"].map(data.labels), **by_source},
        "budget_notes": {
            "Source": [source.replace("_", " ") for source, _ in notes.index],
            "Simulations": ["all" if len(names) == len(ranking) else data.named(names) for names in notes],
            "Note": [note for _, note in notes.index],
        },
        "redraw": {
            "Dataset": redraw["dataset"].map(data.labels),
            "Galaxies drawn": redraw["n"],
            "Raw Δ⟨LLR⟩": wording.measured(redraw, "delta_llr"),
            "Error without replacement": redraw["delta_llr_err_paper"].map(number),
        },
    }
    prose = ("Simulation", "Simulations", "Dataset", "Verdict", "Source", "Note")
    tables = {name: Table(cells, prose) for name, cells in columns.items()}
    return tables | {"pairs": neighbours(data, list(ranking["dataset"]))}


def neighbours(data: Contents, names: Sequence[str]) -> Table:
    """Return the pair that each simulation makes with the next, the better ranked first."""
    pairs = data.comparison.pairwise
    place = {name: index for index, name in enumerate(names)}
    a, b = (pairs[side].map(place).astype(float) for side in "ab")
    pairs = pairs.loc[(a + b)[(a - b).abs() == 1].sort_values().index]
    columns = {
        "A": pairs["a"].map(data.labels),
        "B": pairs["b"].map(data.labels),
        "A beats B": pairs["probability_a_beats_b"].clip(0.001, 0.999).map(percent),
        "Gap in separation": wording.measured(pairs, "gap", signed=False),
        "Separable": ["yes" if separable else "no" for separable in pairs["separable"]],
        "Δ⟨LLR⟩, A − B": wording.measured(pairs, "delta_llr"),
    }
    if pairs["paired"].any():
        columns["Shared galaxies"] = pairs["n_shared"].astype("str")
        columns["They differ at"] = [
            MISSING if pd.isna(one) else f"{one:.1f}σ" for one in pairs["difference_sigma"]
        ]
    return Table(columns, ("A", "B", "Separable"))


def second_opinion(data: Contents) -> Table:
    table = data.comparison.second_opinion

    def shift(value: float) -> str:
        return number(round(value, 2), signed=True)

    columns = {
        "Rank": table["rank"],
        "Simulation": table["dataset"].map(data.labels),
        "Main rank": table["llr_rank"],
        "Distance": wording.measured(table, "distance", signed=False),
        **{f"Shift in {name}": table[f"{name}_shift"].map(shift) for name in MORPHOLOGY},
        "Unmeasured": table["unmeasured"].map(percent),
    }
    return Table(columns, ("Simulation",))
