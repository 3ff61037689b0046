"""Measure rows beside their baselines, and print a Markdown table. Exits with 1 if a row fails or misses."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from benchmarks import ROWS, hardware
from benchmarks.result import Result, report

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


def main(arguments: Sequence[str]) -> int:
    """Run each row in a fresh process, so that none inherits another's caches, threads or memory."""
    defaults = [name for name, row in ROWS.items() if row.default]
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        usage="%(prog)s [ROW ...] | ROW [--OPTION VALUE ...]",
        description=__doc__,
        epilog=f"By default: {', '.join(defaults)}. Also: {', '.join(sorted(ROWS.keys() - defaults))}.",
    )
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    if len(names) != 1:
        parser.parse_args(options)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")

    measured = {name: _measure(name, options) for name in names or defaults}
    results = [result for found in measured.values() for result in found or []]
    print(f"Measured on {hardware.describe()}.\n\n{report(results)}")
    if failed := [name for name, found in measured.items() if found is None]:
        print(f"\n**Not measured, because they failed:** {', '.join(failed)}.")
    return int(bool(failed) or any(result.met is False for result in results))


def _measure(name: str, options: Sequence[str]) -> list[Result] | None:
    """Return a row's results, or None if it failed. What it prints goes to standard error."""
    print(f"Measuring {name} ...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "results.json")
        subprocess.run(
            [sys.executable, "-m", "benchmarks.row", name, path, *options],
            env=os.environ | (_ONE_THREAD if ROWS[name].one_thread else {}),
            stdout=sys.stderr,
            check=False,
        )
        return [Result(**values) for values in json.loads(path.read_text())] if path.exists() else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
