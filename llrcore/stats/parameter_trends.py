"""The table ``trends``: realism against each parameter of each suite, and in words where it is best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from llrcore.io.frames import stack
from llrcore.stats.best_value import Best, Sweep
from llrcore.stats.distance import SIGNIFICANCE
from llrcore.stats.evidence import JOINT
from llrcore.stats.members import suites_of
from llrcore.stats.ranking import Standing
from llrcore.stats.subsets import ALL, BY_STAR_FORMATION
from llrcore.stats.suites import Member
from llrcore.stats.tables import TRENDS


@dataclass(frozen=True)
class _Line:
    """The members that test one parameter, the best ranked first, with their ``values`` of it.

    Other parameters are ``tied`` to it or ``held``. Where they are neither, it has no members.
    """

    parameter: str
    values: pd.Series
    tied: list[str]
    held: Mapping[str, float]
    free: list[str]


def trends_table(members: Mapping[str, Member], ranked: Sequence[Standing]) -> pd.DataFrame:
    """Return a row for each member, parameter that varies in its suite, and subset that was judged."""
    standings, tables = {one.dataset: one for one in ranked}, [TRENDS.of()]
    for suite, names in suites_of({name: members[name].description for name in standings}).items():
        parameters = pd.DataFrame([members[name].description.parameters for name in names], names)
        for parameter in sorted(parameters.columns[parameters.nunique() > 1]):
            given = parameters.dropna(subset=parameter)
            judged = [name for name in given.index if members[name].offsets and not standings[name].blocked]
            baselines = [members[name].offsets[ALL].baseline for name in judged]
            line = _line(given.loc[judged][[one is baselines[0] for one in baselines]], parameter)
            for rows in _trends(line, given[parameter], members, standings):
                tables.append(rows.assign(suite=suite, parameter=parameter))
    table = TRENDS.of(stack(tables))
    return table.sort_values("suite", kind="stable", ignore_index=True)


def _line(parameters: pd.DataFrame, parameter: str) -> _Line:
    """Choose, among the lines along which only this parameter changes, the one nearest to the best member."""
    if parameters.empty or (own := parameters[parameter]).nunique() < 2:
        return _Line(parameter, pd.Series(dtype="float64"), [], {}, [])
    others = parameters.drop(columns=parameter).sort_index(axis=1)
    others = others.loc[:, others.nunique(dropna=False) > 1]
    tied = [name for name in others if any(others[name].rank().equals(one.rank()) for one in (own, -own))]
    rest = others.drop(columns=tied)
    for _, settings in rest.iterrows():
        same = (rest.eq(settings) | (rest.isna() & settings.isna())).all(axis=1)
        if own[same].nunique() > 1:
            return _Line(parameter, own[same], tied, settings.dropna().to_dict(), [])
    return _Line(parameter, own[:0], tied, {}, list(rest))


def _trends(
    line: _Line, values: pd.Series, members: Mapping[str, Member], standings: Mapping[str, Standing]
) -> Iterator[pd.DataFrame]:
    """Yield one parameter's rows for each subset."""
    on_line = [members[name] for name in line.values.index]
    offsets = {
        subset: [one.offsets[subset] for one in on_line]
        for subset in BY_STAR_FORMATION
        if all(subset in one.offsets for one in on_line)
    }
    consistent = [name for name in line.values.index if standings[name].cells["verdict"] == "consistent"]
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
        summary = whose + " ".join(_sentences(line, best, consistent, ruled_out))
        rows = rows.assign(
            value=values, subset=subset, fitted=rows.index.isin(line.values.index), summary=summary
        )
        rows = rows.assign(**asdict(best), varies_with=", ".join(line.tied + line.free))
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


def _sentences(line: _Line, best: Best, consistent: Sequence[str], ruled_out: bool) -> Iterator[str]:
    name, values = line.parameter, line.values
    if best.status == "confounded":
        yield f"No best value of {name} is given, because no two members differ in it alone:"
        yield f"{', '.join(line.free)} changes too. Vary one parameter at a time."
        return
    if values.empty:
        yield f"No best value of {name} is given, because fewer than two of its values could be judged."
        return
    tried = f"the range tried, {values.min():.4g} to {values.max():.4g}"
    value, low, high = _rounded(best, values)
    level = f"{1 - SIGNIFICANCE:.0%}"
    if best.status == "unconstrained":
        yield f"The images do not constrain {name}: it changes them too little over {tried}."
    elif best.status == "no_consistent_value":
        yield f"No value of {name} in {tried}, is consistent with the observed galaxies."
        yield (
            f"The nearest is {value}, but" if np.isfinite(best.best) else "So"
        ) + " something else must change."
    elif best.status != "within_range":
        side, bound = (
            ("below", f"at most {high}") if best.status == "below_range" else ("above", f"at least {low}")
        )
        yield f"The best value of {name} lies {side} {tried}: it is {bound} at {level} confidence."
    else:
        interval = f"{low} to {high}"
        if np.isinf([best.best_low, best.best_high]).any():
            ends = [
                "below the range tried" if low == "-inf" else low,
                "above the range tried" if high == "inf" else high,
            ]
            interval = "from {} to {}".format(*ends)
        yield f"The best value of {name} is {value} ({level} interval: {interval})."
    if consistent:
        yield f"{consistent[0]}, at {values[consistent[0]]:.4g}, is consistent with the observed galaxies."
    elif ruled_out and best.status != "no_consistent_value":
        yield "No value in that range is consistent with the observed galaxies."
    elif best.status == "within_range":
        yield "No member has the verdict consistent; run that value to test it."
    if line.tied:
        yield f"It varies together with {', '.join(line.tied)}, so the effect may belong to either."
    if line.held:
        yield f"This is with {', '.join(f'{other} = {one:.4g}' for other, one in line.held.items())}."


def _rounded(best: Best, values: pd.Series) -> list[str]:
    """Write the best value and its limits to two figures of the interval's width, or else of the spacing."""
    numbers = np.array([best.best, best.best_low, best.best_high])
    finite = np.abs(numbers[np.isfinite(numbers)])
    width = np.ptp(numbers[np.isfinite(numbers)]) if len(finite) > 1 else np.diff(np.unique(values)).min()
    digits = (
        2 + np.floor(np.log10(max(finite.max(initial=0), width))) - np.floor(np.log10(width)) if width else 4
    )
    return [f"{one:.{int(digits)}g}" for one in numbers]
