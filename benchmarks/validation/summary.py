"""One universe's results as Markdown, each beside its target."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from benchmarks.validation.kinds import TRUTHS
from benchmarks.validation.late import LATE
from benchmarks.validation.sensitivity import ALARM_SIZES, SIZES
from benchmarks.validation.trials import IMPOSTORS

_SHARE_OF_DRAWS, _SHARE_OF_GALAXIES = 0.9, 0.5
_EXPECTED = dict.fromkeys([*TRUTHS, "pooled"], "consistent") | {"structure_80": "too_smooth"}


def verdicts(rankings: pd.DataFrame) -> tuple[str, bool]:
    """Count the right verdicts of the sets that are drawn many times."""
    rows, met = [], bool(rankings["gates_passed"].all())
    for kind, expected in _EXPECTED.items():
        own = rankings[rankings["kind"] == kind]
        right = own["verdict"] == expected
        others = ", ".join(f"{count} {word}" for word, count in own["verdict"][~right].value_counts().items())
        met &= (enough := bool(right.mean() >= _SHARE_OF_DRAWS))
        name = f"truth, {own['n'].median():,.0f} galaxies" if kind == "pooled" else kind
        spread = f"{own['separation'].median():.2f} (up to {own['separation'].max():.2f})"
        rows.append([name, expected, f"{right.sum()} of {len(own)}", others, spread, _mark(enough)])
    gates = f"Every reference passed its gates: {_mark(bool(rankings['gates_passed'].all()))}."
    return f"{_table(['Set', 'Expected', 'Right', 'Otherwise', 'Separation', 'Met'], rows)}\n\n{gates}", met


def impostors(ranking: pd.DataFrame) -> tuple[str, bool]:
    """List the impostors of one reference. Each must be tuned, caught, and ranked below every true draw."""
    rows, met, last_truth = [], True, ranking["rank"][ranking["kind"] == "truth"].max()
    for one in ranking.set_index("kind").loc[list(IMPOSTORS)].itertuples():
        tuned = abs(one.delta_llr_matched) <= one.delta_llr_matched_err
        met &= (caught := bool(tuned and one.verdict != "consistent" and one.rank > last_truth))
        delta = f"{one.delta_llr_matched:+.1f} ± {one.delta_llr_matched_err:.1f}"
        separation = f"{one.separation:.2f} ± {one.separation_err:.2f}"
        written = "after" if one.Index in LATE else "before"
        rows.append([one.Index, written, delta, separation, one.verdict, _mark(caught)])
    return _table(["Impostor", "Written", "Matched Δ⟨LLR⟩", "Separation", "Verdict", "Met"], rows), met


def sensitivity(needed: pd.DataFrame) -> tuple[str, bool]:
    """Compare the galaxies needed: a row for each kind and size of false alarm, with our method first.

    A rival that never detects is credited with the largest size tried, and we are charged twice that.
    """
    defects, most = needed.drop(ALARM_SIZES), SIZES[-1]
    ours, best = defects.iloc[:, 0].clip(upper=2 * most), defects.iloc[:, 1:].min(axis=1).clip(upper=most)
    ratio = float(np.exp(np.log(ours / best).mean()))
    rows = [
        [kind, *(f"{count:.0f}" if count <= most else f"over {most}" for count in counts)]
        for kind, counts in defects.iterrows()
    ]
    for size in ALARM_SIZES:
        rows.append(
            [f"False alarms on {size} true galaxies", *(f"{share:.0%}" for share in needed.loc[size])]
        )
    met = ratio <= _SHARE_OF_GALAXIES
    conclusion = f"Ours over the best rival's, in the geometric mean: {ratio:.2f}. Met: {_mark(met)}."
    return f"{_table(['Galaxies needed', *needed.columns], rows)}\n\n{conclusion}", met


def _mark(met: bool) -> str:
    return "yes" if met else "**no**"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))
