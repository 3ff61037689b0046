"""How the API's objects are shown: as a few lines of text, and as HTML in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from llrcore.columns import MEASURED
from llrcore.findings import findings_in
from llrcore.report import markup
from llrcore.report.inputs import Results
from llrcore.report.text import listed, number, plural
from llrcore.report.wording import Origin, in_short, ranking_cells

_MOST_ROWS, _MOST_FINDINGS, _FIRST_IMAGES = 12, 5, 5
_WIDEST_CELL, _WIDEST_LINE = 30, 400
_EARLIER = "Release 0.1.0 gave these verdicts, by the LLR alone."


@dataclass(frozen=True)
class Summary:
    """A title, a table as text by heading, and sentences to follow it. ``wide`` columns are only for HTML."""

    title: str
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[str]
    wide: Sequence[str] = ()

    def text(self) -> str:
        cells = [
            [_printable(cell, _WIDEST_CELL) for cell in (heading, *column)]
            for heading, column in self.columns.items()
            if column and heading not in self.wide
        ]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in cells]
        rows = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
        return "\n".join(_printable(line, _WIDEST_LINE) for line in (self.title, *rows, *self.lines))

    def html(self) -> str:
        rows = list(zip(*self.columns.values(), strict=True))
        return markup.environment("llrjobs.api").get_template("summary.html").render(summary=self, rows=rows)


def of_comparison(title: str, results: Results, *, is_current: bool) -> Summary:
    """The best of the ranking, and the findings."""
    comparison = results.comparison
    best, count = comparison.ranking[:_MOST_ROWS], len(comparison.ranking)
    labels = dict(zip(best["dataset"], best["dataset"], strict=True))
    cells = ranking_cells(
        best if is_current else best.assign(separation=np.nan, separation_err=np.nan), labels
    )
    shown = ["Rank", "Simulation", "Verdict", *["Separation"] * is_current, "Matched Δ⟨LLR⟩", "Galaxies"]
    says = [
        row.reason if row.verdict == "inconclusive" or not is_current else in_short(row.diagnosis)
        for row in best.itertuples()
    ]
    origin = Origin(results, labels)
    lines = [f"… and {count - len(best):,} more, in .ranking."] * (count > len(best))
    lines += [f"{origin.void}: do not quote these numbers."] * bool(origin.void)
    return Summary(
        f"{title}: {plural(count, 'simulation')} against {origin.baseline}",
        {heading: cells[heading] for heading in shown} | {"Diagnosis": says},
        [*lines, *[_EARLIER] * (not is_current), *_findings(comparison.findings)],
        wide=["Diagnosis"],
    )


def of_scores(table: pd.DataFrame, rejected: int, findings: pd.DataFrame) -> Summary:
    """The first images, and the findings."""
    images = table.groupby("id", sort=False)[["llr", *MEASURED]].mean()
    names, first = listed(map(repr, table["dataset"].unique()), most=3), images[:_FIRST_IMAGES]
    return Summary(
        f"Scored {names}: {plural(len(images), 'image')}, {rejected:,} rejected, "
        f"mean LLR {number(images['llr'].mean())} nats",
        {"id": list(map(str, first.index))} | {name: list(map(number, first[name])) for name in first},
        [f"… and {len(images) - len(first):,} more, in .table."] * (len(images) > len(first))
        + _findings(findings),
    )


def _findings(table: pd.DataFrame) -> list[str]:
    grave = findings_in(table[table["severity"] != "note"][:_MOST_FINDINGS])
    rest = len(table) - len(grave)
    return [
        *map(str, grave),
        *[f"{plural(rest, 'more finding' if grave else 'note')}, in .findings."] * bool(rest),
    ]


def _printable(text: str, limit: int) -> str:
    """Keep a user's text on one short line, and any escape sequence in it from the terminal."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
