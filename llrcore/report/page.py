"""The self-contained HTML page."""

import json
from collections.abc import Mapping, Sequence

import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.report import markup, page_tables, paper, suites, tiles, wording
from llrcore.report.contents import MOST_DRAWN, Contents
from llrcore.report.differences import WHOLE, Grid
from llrcore.report.figures import Entry
from llrcore.report.sections import Section
from llrcore.report.standings import separation_span, standing, with_tolerances
from llrcore.report.text import number, plural


def render_page(
    data: Contents,
    sections: Mapping[str, Section],
    drawn: Sequence[tuple[Entry, str, bytes]],
    left_out: Sequence[tuple[Entry, str]],
    outliers: pd.DataFrame,
) -> str:
    """Return the page, given each figure's caption and PNG, or the reason why it is left out."""
    results, comparison, origin = data.results, data.comparison, data.origin
    ranking = with_tolerances(comparison.ranking, comparison.evidence)
    span = separation_span(ranking)
    standings = [
        (standing(row, span, label=one.label, link=f"#{one.anchor}", colour=one.colour), one)
        for row in ranking.itertuples()
        for one in [sections[row.dataset]]
    ]
    # A row of the first screen gives its own simulation's blocking findings.
    in_rows = set(ranking["dataset"][:MOST_DRAWN])
    environment = markup.environment()
    environment.filters |= {"cells": page_tables.as_it_is, "number": number, "plural": plural}
    return environment.get_template("report.html").render(
        results=results,
        origin=origin,
        labels=data.labels,
        counts={data.labels[name]: sample.n for name, sample in data.samples.items()},
        held_out=data.observed.n,
        hidden=data.hidden,
        headline=wording.headline(comparison, data.labels, selected=bool(data.hidden)),
        standings=standings,
        first_rows=MOST_DRAWN,
        ticks=span.ticks(5),
        blocking=[
            one for one in origin.findings if one.severity == "blocking" and one.dataset not in in_rows
        ],
        general=[one for one in origin.findings if one.dataset not in sections],
        fits=suites.fits(data),
        suites={name: page_tables.neighbours(data, names) for name, names in suites.members(data).items()},
        sections=list(sections.values()),
        grid=Grid.of(data),
        whole=WHOLE,
        scale_bar=tiles.scale_bar(data.pixel_arcsec),
        observed_label=data.labels[OBSERVED],
        lost_images=data.named([name for name in data.samples if name in results.without_maps]),
        pair_warnings=wording.pair_warnings(comparison, origin, data.labels),
        **page_tables.control_tables(comparison.controls),
        **page_tables.ranking_tables(data),
        second_opinion=page_tables.second_opinion(data),
        drawn=drawn,
        left_out=left_out,
        outliers=outliers,
        methods=paper.methods(data),
        provenance={
            key: json.dumps(value, indent=2, ensure_ascii=False, default=str)
            for key, value in (results.provenance or {}).items()
        },
    )
