"""The leaderboard: every scored simulation of one reference, as a table and a page."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import cycle
from typing import get_args
from urllib.parse import quote

import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.findings import FINDINGS, Finding, findings_in
from llrcore.io import urls
from llrcore.io.frames import stack
from llrcore.io.manifest import digest
from llrcore.reference import SavedReference
from llrcore.report import canvas, markup
from llrcore.report.releases import over_releases
from llrcore.report.standings import separation_span, standing, with_tolerances
from llrcore.report.wording import TOY_SURVEY
from llrjobs.pipeline.plan import Task
from llrjobs.schedule.discover import Standing, State, Watch, plans
from llrjobs.schedule.releases import MARKER, Release
from llrjobs.telemetry.metrics import schedule_finished

_COLUMNS = [
    *("release", "dataset", "n", "distance", "distance_err", "delta_llr_matched", "delta_llr_matched_err"),
    *("delta_llr_raw", "delta_llr_raw_err", "verdict", "reason"),
    *("separation", "separation_err", "diagnosis"),
]
_MANIFEST = "leaderboard.manifest.json"


def publish(watch: Watch, entries: Sequence[Standing]) -> None:
    """Write the leaderboard, if it has changed, in the reference's own folder and at the top; report it."""
    scored = plans(entries, "scored")
    tables = {
        release.name: scored[release].tasks["compare"][0].results() for release in sorted(scored, key=_age)
    }
    rankings = {name: folder.read_table("ranking") for name, folder in tables.items()}
    table = rank_together(rankings).assign(reference=watch.reference.key)
    findings = {name: findings_in(FINDINGS.read(folder)) for name, folder in tables.items()}
    own = [[one for one in findings[row.release] if one.concerns(row.dataset)] for row in table.itertuples()]
    table["already_observed"] = [any(one.finding == "already_observed" for one in found) for found in own]
    table["findings"] = [" ".join(one.message for one in found if one.severity != "note") for found in own]
    tolerances = {
        (name, row.dataset): row.separation_tolerance
        for name, folder in tables.items()
        for row in with_tolerances(rankings[name], folder.read_table("evidence")).itertuples()
    }
    board = table.astype({"separation": float, "separation_err": float}).assign(
        rankable=table["rank"].notna(),
        separation_tolerance=[tolerances[row.release, row.dataset] for row in table.itertuples()],
    )
    states = [(entry.release.name, entry.state, entry.reason) for entry in entries]
    releases = pd.DataFrame(states, columns=["release", "state", "reason"], dtype="str")
    page_with = _page(board, own, list(tables), releases, watch.reference)
    for folder, links in ((watch.folder, "releases"), (watch.out, f"{watch.reference.key}/releases")):
        page = page_with(links)
        task = Task(key=digest(table, releases, page), folder=folder, manifest=_MANIFEST, out=watch.out)
        if not task.is_done():
            writer = task.writer()
            writer.write_table("leaderboard", table, csv=True)
            writer.write_table("releases", releases, csv=True)
            writer.write("leaderboard.html", page.encode())
            writer.finish()
    counts = {state: sum(entry.state == state for entry in entries) for state in get_args(State)}
    schedule_finished(watch.out, {release.name: plan.out for release, plan in scored.items()}, counts)


def rank_together(rankings: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Order the rows of each release's ``ranking`` by separation.

    A simulation whose sample cannot support a verdict, or whose controls failed, comes last and has no
    rank: none gains by lacking galaxies. Equal separations share a rank.
    """
    names = [*_COLUMNS, "rankable"]
    parts = [ranking.assign(release=name)[names] for name, ranking in rankings.items()]
    table = stack(parts or [pd.DataFrame(columns=names, dtype="str")])
    separations = table["separation"].astype(float).where(table.pop("rankable").astype(bool))
    table.insert(0, "rank", separations.rank(method="min").astype("Int64"))
    return table.sort_values(["rank", "release", "dataset"], ignore_index=True)


def _age(release: Release) -> tuple[date, list[str]]:
    """Order releases by the day of their marker, and then by name, with v9 before v10."""
    parts = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", release.name)]
    return urls.modified(f"{release.url}/{MARKER}").date(), parts


def _page(
    board: pd.DataFrame,
    findings: Sequence[Sequence[Finding]],
    order: list[str],
    releases: pd.DataFrame,
    reference: SavedReference,
) -> Callable[[str], str]:
    """Return what writes the page, given the path from it to the releases' folders."""
    provenance, span = reference.provenance(), separation_span(board)
    names = board.sort_values("release", key=lambda column: column.map(order.index), kind="stable")["dataset"]
    colours = dict(zip(names.unique(), cycle(canvas.palette()[1]), strict=False))
    survey = provenance["survey"]["name"]
    figure = None
    if board.dropna(subset="separation")["release"].nunique() > 1:
        figure = over_releases(board, order, colours, f"Compared with {survey}.")
    template = markup.environment("llrjobs.schedule").get_template("leaderboard.html")

    def page(links: str) -> str:
        rows = [
            (
                standing(
                    row, span, label=f"{row.release} / {row.dataset}", link=link, colour=colours[row.dataset]
                ),
                found,
            )
            for row, found in zip(board.itertuples(), findings, strict=True)
            for link in [f"{links}/{quote(row.release)}/report.html"]
        ]
        return template.render(
            rows=rows,
            ticks=span.ticks(5),
            figure=figure,
            general=list(
                dict.fromkeys(one for found in findings for one in found if one.dataset == OBSERVED)
            ),
            others=releases[releases["state"] != "scored"].to_dict("records"),
            reference=provenance,
            is_toy=survey == TOY_SURVEY,
        )

    return page
