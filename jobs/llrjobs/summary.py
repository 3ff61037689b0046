"""The few lines that a finished run prints."""

import math

from rich import box
from rich.console import Console
from rich.table import Table

from llrcore.columns import OBSERVED
from llrcore.store.manifest import Folder


def print_summary(out: str, console: Console) -> None:
    """Print each dataset's Δ⟨LLR⟩ and verdict, any failed gate, and where the results are."""
    tables = Folder(f"{out}/tables")
    deltas = tables.read_table("delta_llr").query("subset == 'all'").set_index(["dataset", "matched"])
    verdicts = tables.read_table("ranking").set_index("dataset")["verdict"]
    others = deltas.index.unique("dataset").drop([OBSERVED, *verdicts.index])

    table = Table("dataset", "n", "raw Δ⟨LLR⟩", "matched Δ⟨LLR⟩", "verdict", box=box.SIMPLE)
    for name in [*verdicts.index, *others]:
        raw, matched = deltas.loc[name, False], deltas.loc[name, True]
        values = (_with_error(row["delta_llr"], row["delta_llr_err"]) for row in (raw, matched))
        table.add_row(name, str(raw["n"]), *values, verdicts.get(name, ""))
    console.print(table)
    for gate in tables.read_table("controls").itertuples():
        if gate.gate and gate.passed is False:
            console.print(
                f"Failed control {gate.control}: {gate.value:.3g}, with a limit of {gate.limit:.3g}."
            )
    if "rejects.parquet" in tables.files and (count := len(tables.read_table("rejects"))):
        console.print(f"{count} files were not used: {out}/tables/rejects.csv")
    console.print(f"Report: {out}/report.html")


def _with_error(value: float, error: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:+.1f} ± {error:.1f}"
