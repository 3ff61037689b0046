"""The few lines that a finished run prints."""

import math
import shlex

from rich.console import Console
from rich.table import Column, Table

from llrcore.columns import TWINS
from llrcore.findings import FINDINGS, blocking, findings_in
from llrcore.io.manifest import Folder

_TABLE_COLUMNS = 100


def print_summary(out: str, console: Console) -> None:
    """Print each dataset's Δ⟨LLR⟩, verdict and diagnosis, each suite's best values, and the findings."""
    tables = Folder(f"{out}/tables")
    headings = (
        Column("dataset", overflow="fold"),
        "n",
        "raw Δ⟨LLR⟩",
        "matched Δ⟨LLR⟩",
        "separation",
        "verdict",
    )
    table = Table(*headings, box=None)
    ranking = tables.read_table("ranking")
    for row in ranking.itertuples():
        raw = _with_error(row.delta_llr_raw, row.delta_llr_raw_err)
        matched = _with_error(row.delta_llr_matched, row.delta_llr_matched_err)
        separation = (
            "undefined" if math.isnan(row.separation) else f"{row.separation:.2f} ± {row.separation_err:.2f}"
        )
        table.add_row(row.dataset, str(row.n), raw, matched, separation, row.verdict)
    twins = tables.read_table("delta_llr").query(f"dataset == '{TWINS}' and subset == 'all'")
    if len(twins := twins.sort_values("matched")):
        deltas = map(_with_error, twins["delta_llr"], twins["delta_llr_err"])
        table.add_row(TWINS, str(twins["n"].iloc[0]), *deltas)
    console.width = max(console.width, _TABLE_COLUMNS)
    console.print(table)
    for row in ranking[ranking["verdict"] != "consistent"].itertuples():
        # One that cannot be ranked has its reason among the findings, but may have a diagnosis too.
        if text := row.reason if row.verdict == "inconclusive" and row.rankable else row.diagnosis:
            console.print(f"{row.dataset}: {text}")
    for row in tables.read_table("trends").drop_duplicates(["suite", "parameter"]).itertuples():
        console.print(f"Suite {row.suite}: {row.summary}")
    findings = findings_in(FINDINGS.read(tables))
    for one in findings:
        if one.severity != "note":
            console.print(str(one))
    if notes := sum(one.severity == "note" for one in findings):
        console.print(f"Notes: {notes}, in {out}/tables/findings.csv")
    if "rejects.parquet" in tables.files and (count := len(tables.read_table("rejects"))):
        console.print(f"{count} files were not used: {out}/tables/rejects.csv")
    console.print(f"Report: {out}/report.html")
    if ranking.empty and not blocking(findings) and Folder.find(f"{out}/reference"):
        reference = shlex.quote(f"{out}/reference")
        console.print(
            "The reference is ready. To score a simulation against it:\n"
            f"  llr init simulation FILE… --reference {reference}\n"
            f"  llr evaluate study.yaml --reference {reference} --out out/mine"
        )


def _with_error(value: float, error: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:+.1f}" + (", error unknown" if math.isnan(error) else f" ± {error:.1f}")
