"""What a user says of each simulation: its label, its suite and its parameters."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, Field, ValidationError

from llrcore.columns import LABEL, PARAMETER, SUITE
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.settings import Settings
from llrcore.stats.sample import Sample
from llrcore.stats.tables import SIMULATIONS


def _is_a_name(name: str) -> str:
    if not (name.isprintable() and name == name.strip() and 0 < len(name) <= 63):
        raise ValueError(f"{name[:80]!r} must be 1–63 printable characters")
    return name


Name = Annotated[str, AfterValidator(_is_a_name)]


class Description(Settings):
    """A simulation's label, suite and parameters."""

    label: Name | None = None
    """The simulation's name in figures. Tables keep the name of its entry."""
    suite: Name | None = None
    """The name of its suite. Members of one suite have the same galaxies under the same IDs, and are compared
    galaxy by galaxy."""
    parameters: Annotated[dict[Name, float], Field(max_length=100)] = Field(default_factory=dict)
    """Numbers that describe the run, as in `{wind_energy: 0.5}`. A suite gets a best value of each."""

    def cells(self) -> dict[str, Any]:
        """Return the columns by which a table of scores says as much."""
        named = {column: text for column, text in ((LABEL, self.label), (SUITE, self.suite)) if text}
        return named | {PARAMETER + name: value for name, value in self.parameters.items()}


def description_of(sample: Sample) -> Description:
    """Read a simulation's description from its rows. Raises `InputError` if they disagree."""
    cells: dict[str, Any] = {}
    for column in (name for name in sample.rows if name in (LABEL, SUITE) or str(name).startswith(PARAMETER)):
        values = [one for one in sample.rows[column].dropna().unique().tolist() if one != ""]
        if len(values) > 1:
            raise InputError(
                f"{column} describes a whole simulation, but {sample.name} has both {values[0]} and "
                f"{values[1]}. Give each run its own `dataset`, or rename that column."
            )
        cells |= {column: values[0]} if values else {}
    named = {"label": cells.pop(LABEL, None), "suite": cells.pop(SUITE, None)}
    try:
        return Description(
            **named, parameters={name.removeprefix(PARAMETER): one for name, one in cells.items()}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{sample.name}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None


def simulations_table(described: Mapping[str, Description]) -> pd.DataFrame:
    """Return a row for each simulation. Raises `InputError` if two would be shown under one name."""
    rows = pd.DataFrame([{"dataset": name, LABEL: name} | one.cells() for name, one in described.items()])
    table = SIMULATIONS.of(rows.rename(columns={LABEL: "label"}))
    if len(again := table["label"][table["label"].duplicated()]):
        raise InputError(f"Two simulations would be shown as {again.iloc[0]!r}; give each its own {LABEL}.")
    return table


def with_descriptions(scores: pd.DataFrame, described: Mapping[str, Description]) -> pd.DataFrame:
    """Return a table of scores with these descriptions of its simulations, which come before its own."""
    cells = pd.DataFrame([one.cells() for one in described.values()], list(described))
    columns = {name: scores["dataset"].map(cells[name]) for name in cells}
    return scores.assign(**{name: own.fillna(scores.get(name, own)) for name, own in columns.items()})


def suites_of(described: Mapping[str, Description]) -> dict[str, list[str]]:
    """Return the members of each suite."""
    suites: dict[str, list[str]] = {}
    for name, one in described.items():
        if one.suite:
            suites.setdefault(one.suite, []).append(name)
    return suites


def membership_findings(
    described: Mapping[str, Description], galaxy_ids: Mapping[str, Collection[str]]
) -> Iterator[Finding]:
    """Yield what keeps a simulation from being paired, as far as names alone show it."""
    for name, one in described.items():
        if one.parameters and not one.suite:
            message = f"{name}: it has `parameters` but no `suite`, so it is in no trend."
            yield Finding(name, "parameters_without_suite", "warning", message)
    for suite, members in suites_of(described).items():
        if len(members) == 1:
            message = f"{members[0]}: it is the only member of the suite {suite}."
            yield Finding(members[0], "alone_in_suite", "note", message)
            continue
        ids = {name: set(galaxy_ids[name]) for name in members if name in galaxy_ids}
        sharing = {name for a, b in combinations(ids, 2) if not ids[a].isdisjoint(ids[b]) for name in (a, b)}
        for name in (name for name in ids if name not in sharing and len(ids) > 1):
            message = (
                f"{name}: it shares no galaxy ID with the rest of the suite {suite}, so it is compared "
                "unpaired. Give a galaxy one ID in every member, with `id_pattern` or a `galaxy_id` column."
            )
            yield Finding(name, "no_shared_galaxies", "warning", message)
