"""One measurement with its baseline and target, and the Markdown that shows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Result:
    """One line of the table.

    Attributes
    ----------
    work
        What was measured.
    ours, baseline, unit
        The two measurements and their unit. NaN means that it could not be measured, and meets no target.
    higher_is_better
        True for a rate, False for a cost.
    baseline_stopped
        The baseline was stopped before it had finished, so its cost and the ratio are lower bounds.
    min_ratio, limit
        The targets, if any: the least `ratio`, and the worst value of ``ours``.
    note
        The method, or further tables, as Markdown to print below the table.
    """

    work: str
    ours: float
    unit: str
    baseline: float | None = None
    higher_is_better: bool = False
    baseline_stopped: bool = False
    min_ratio: float | None = None
    limit: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better ours is than the baseline."""
        if self.baseline is None:
            return None
        better, worse = (self.ours, self.baseline) if self.higher_is_better else (self.baseline, self.ours)
        return better / worse if worse else float("nan")

    @property
    def met(self) -> bool | None:
        """Whether every target holds, or None if there is none."""
        checks = []
        if self.min_ratio is not None:
            checks.append(self.ratio is not None and self.ratio >= self.min_ratio)
        if self.limit is not None:
            checks.append(self.ours >= self.limit if self.higher_is_better else self.ours <= self.limit)
        return all(checks) if checks else None

    def cells(self) -> list[str]:
        """Return its line of the table."""
        bound, targets = "> " if self.baseline_stopped else "", []
        if self.limit is not None:
            targets.append(f"{'≥' if self.higher_is_better else '≤'} {self._quantity(self.limit)}")
        if self.min_ratio is not None:
            targets.append(f"≥ {figure(self.min_ratio)}×")
        return [
            self.work,
            self._quantity(self.ours),
            "" if self.baseline is None else bound + self._quantity(self.baseline),
            "" if self.ratio is None else f"{bound}{figure(self.ratio)}×",
            ", ".join(targets),
            {True: "met", False: "**missed**", None: ""}[self.met],
        ]

    def _quantity(self, value: float) -> str:
        return f"{figure(value)} {self.unit}".strip()


def figure(value: float) -> str:
    """Write a number to three significant figures, or whole if it is larger."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    """Join cells into a Markdown table."""
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines))


def report(results: Sequence[Result]) -> str:
    """Return the table of results, followed by their notes."""
    header = ("Work", "Ours", "Baseline", "Ratio", "Target", "Outcome")
    notes = [f"**{result.work}.** {result.note}" for result in results if result.note]
    return "\n\n".join([markdown_table(header, (result.cells() for result in results)), *notes])
