"""The table ``trends``: realism against each parameter of each suite."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from llrcore.io.frames import stack
from llrcore.stats.best_value import Best, Sweep
from llrcore.stats.evidence import JOINT
from llrcore.stats.lines import Line
from llrcore.stats.members import suites_of
from llrcore.stats.ranking import Standing
from llrcore.stats.subsets import ALL
from llrcore.stats.suites import Member
from llrcore.stats.tables import TRENDS


def trends_table(members: Mapping[str, Member], ranked: Sequence[Standing]) -> pd.DataFrame:
    """Return a row for each member, parameter that varies in its suite, and subset that was judged."""
    standings, tables = {one.dataset: one for one in ranked}, [TRENDS.of()]
    for suite, names in suites_of({name: members[name].description for name in standings}).items():
        parameters = pd.DataFrame([members[name].description.parameters for name in names], names)
        for parameter in sorted(parameters.columns[parameters.nunique() > 1]):
            given = parameters.dropna(subset=parameter)
            judged = [name for name in given.index if members[name].offsets and not standings[name].blocked]
            baselines = {name: members[name].offsets[ALL].baseline for name in judged}
            # One that lacks some statistics has another baseline, and its offsets are on another scale.
            alike = [name for name in judged if baselines[name] is baselines[judged[0]]]
            line = Line.among(given.loc[alike], parameter)
            whole, *parts = _trends(line, given[parameter], members, standings)
            if whole["status"].iloc[0] == "unconstrained":  # it may act on one kind of galaxy
                told = [one["summary"].iloc[0] for one in parts if one["status"].iloc[0] != "unconstrained"]
                whole["summary"] = " ".join([whole["summary"].iloc[0], *told])
            for rows in (whole, *parts):
                tables.append(TRENDS.of(rows.assign(suite=suite, parameter=parameter)))
    return stack(tables).sort_values("suite", kind="stable", ignore_index=True)


def _trends(
    line: Line, values: pd.Series, members: Mapping[str, Member], standings: Mapping[str, Standing]
) -> Iterator[pd.DataFrame]:
    """Yield one parameter's rows for each subset."""
    on_line = [members[name] for name in line.values.index]
    offsets = {
        subset: [one.offsets[subset] for one in on_line]
        for subset in (on_line[0].offsets if on_line else ())
        if all(subset in one.offsets for one in on_line)
    }
    consistent = {
        members[name].description.label or name: value
        for name, value in line.values.items()
        if standings[name].cells["verdict"] == "consistent"
    }
    for subset in offsets if on_line else [ALL]:
        rows = pd.DataFrame(
            [_point(members[name], standings[name], subset) for name in values.index], values.index
        )
        best, ruled_out = Best("confounded" if line.free else "unconstrained"), False
        if on_line:
            sweep = Sweep(line.values.to_numpy(), offsets[subset])
            if (points := sweep.offsets()) is not None:
                best, rows = sweep.best(points), rows.join(points.set_axis(line.values.index))
            evidence = [one.evidence[(one.evidence["subset"] == subset) | (subset == ALL)] for one in on_line]
            if ruled_out := not consistent and sweep.is_ruled_out(evidence, offsets):
                best = best.without_a_match()
        ruled_out |= best.status == "no_consistent_value"
        whose = "" if subset == ALL else f"For {subset.replace('_', '-')} galaxies alone: "
        summary = whose + " ".join(line.sentences(best, consistent, ruled_out=ruled_out, whole=subset == ALL))
        rows = rows.assign(
            value=values, subset=subset, fitted=rows.index.isin(line.values.index), summary=summary
        )
        rows = rows.assign(**asdict(best), varies_with=", ".join([*line.tied, *line.free]))
        rows["consistent"] = bool(consistent) if consistent or ruled_out else None
        yield rows.rename_axis("dataset").reset_index().sort_values(["value", "dataset"])


def _point(member: Member, standing: Standing, subset: str) -> dict[str, float]:
    """Return a member's realism, as ``ranking`` or, for a subset, ``evidence`` has it."""
    if subset == ALL:
        names = {"separation": "separation", "delta_llr": "delta_llr_matched"}
        return {
            ours + end: standing.cells.get(name + end, np.nan)
            for ours, name in names.items()
            for end in ("", "_err")
        }
    if subset not in member.offsets:
        return {}
    rows = member.evidence[member.evidence["subset"] == subset].set_index("statistic")
    ends = {"": "value", "_err": "error"}
    names = {"separation": JOINT, "delta_llr": "llr"}
    return {ours + end: rows[column][name] for ours, name in names.items() for end, column in ends.items()}
