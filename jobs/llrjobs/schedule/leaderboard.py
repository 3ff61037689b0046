"""The leaderboard: every scored simulation of one reference, as a table and a page."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import jinja2
import pandas as pd

from llrcore.findings import FINDINGS, findings_in
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder, digest
from llrcore.reference import SavedReference
from llrcore.report.text import with_error
from llrjobs.pipeline.plan import Task
from llrjobs.schedule.discover import Standing, State, Watch, plans
from llrjobs.telemetry.metrics import schedule_finished

_COLUMNS = [
    *("release", "dataset", "n", "distance", "distance_err", "delta_llr_matched", "delta_llr_matched_err"),
    *("delta_llr_raw", "delta_llr_raw_err", "verdict", "reason"),
    *("separation", "separation_err", "diagnosis"),
]
_MANIFEST = "leaderboard.manifest.json"


def publish(watch: Watch, entries: Sequence[Standing]) -> None:
    """Write the leaderboard, if it has changed, in the reference's own folder and at the top; report it."""
    scored = {release.name: plan.out for release, plan in plans(entries, "scored").items()}
    tables = {name: Folder(f"{out}/tables") for name, out in scored.items()}
    rankings = {name: folder.read_table("ranking") for name, folder in tables.items()}
    table = rank_together(rankings).assign(reference=watch.reference.key)
    findings = {name: findings_in(FINDINGS.read(folder)) for name, folder in tables.items()}
    own = [[one for one in findings[row.release] if one.concerns(row.dataset)] for row in table.itertuples()]
    table["already_observed"] = [any(one.finding == "already_observed" for one in found) for found in own]
    table["findings"] = [" ".join(one.message for one in found if one.severity != "note") for found in own]
    rows = [row | {"findings": found} for row, found in zip(table.to_dict("records"), own, strict=True)]
    states = [(entry.release.name, entry.state, entry.reason) for entry in entries]
    releases = pd.DataFrame(states, columns=["release", "state", "reason"], dtype="str")
    for folder, links in ((watch.folder, "releases"), (watch.out, f"{watch.reference.key}/releases")):
        page = _page(rows, releases, watch.reference, links)
        task = Task(key=digest(table, releases, page), folder=folder, manifest=_MANIFEST, out=watch.out)
        if not task.is_done():
            writer = task.writer()
            writer.write_table("leaderboard", table, csv=True)
            writer.write_table("releases", releases, csv=True)
            writer.write("leaderboard.html", page.encode())
            writer.finish()
    counts = {state: sum(entry.state == state for entry in entries) for state in get_args(State)}
    schedule_finished(watch.out, scored, counts)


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


def _page(rows: list[dict[str, Any]], releases: pd.DataFrame, reference: SavedReference, links: str) -> str:
    loader = jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, ("llrjobs.schedule", "llrcore.report"))))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template("leaderboard.html").render(
        rows=rows,
        others=releases[releases["state"] != "scored"].to_dict("records"),
        reference=reference.provenance(),
        links=links,
        with_error=with_error,
    )
