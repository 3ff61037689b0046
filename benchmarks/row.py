"""Run one row in this process: ``python -m benchmarks.row ROW RESULTS.json [OPTION ...]``."""

import argparse
import inspect
import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks import ROWS


def main(name: str, results: str, *options: str) -> None:
    """Turn options into the keywords of the row's ``run``, typed as their defaults are, and call it."""
    run = import_module(ROWS[name].module).run
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}")
    for keyword, parameter in inspect.signature(run).parameters.items():
        parser.add_argument(
            f"--{keyword.replace('_', '-')}", type=type(parameter.default), default=parameter.default
        )
    measured = run(**vars(parser.parse_args(options)))
    Path(results).write_text(json.dumps([asdict(result) for result in measured], default=float))


if __name__ == "__main__":
    main(*sys.argv[1:])
