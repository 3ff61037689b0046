"""The toy universe at the paper's volume and at a tenth of it, one step at a time, as a cluster runs it.

Each size has a folder with its toy files, which are kept, and ``figures.json``, which grows as each step
ends. An interrupted run continues from the start of the step it was in. After a finished one, every step is
measured again. The paper's volume needs about 7 GB of disk.
"""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import yaml

from benchmarks.result import Result, figure, markdown_table
from benchmarks.timing import Usage, run_llr
from benchmarks.toy import toy_study
from llrjobs.pipeline.graph import SELECT, STEPS

_OBSERVED, _SIMULATED = 44_000, 27_000
_LIMITED = ("sky", "prepare-observed", "prepare-simulations", "score")
"""The steps whose workers must stay within 2 GB."""


@dataclass(frozen=True)
class Figures:
    """One step. ``peak_gb`` is its largest worker's memory, and ``stored_mb`` what it added to the output."""

    tasks: int
    wall_s: float
    cpu_s: float
    peak_gb: float
    stored_mb: float


class Volume:
    """One size of the study, with the figures measured so far."""

    def __init__(self, root: Path, fraction: float, training_steps: int, workers: int) -> None:
        self.observed, self.simulated = round(_OBSERVED * fraction), round(_SIMULATED * fraction)
        self._training_steps, self._workers = training_steps, workers
        self._folder = root / f"{self.observed}-{self.simulated}"
        self._out = self._folder / f"steps-{training_steps}-workers-{workers}"
        self._saved = self._out / "figures.json"
        saved = json.loads(self._saved.read_text()) if self._saved.exists() else {}
        self.figures = {step: Figures(**values) for step, values in saved.items()}

    @property
    def finished(self) -> bool:
        return self.figures.keys() == {SELECT, *STEPS}

    def forget(self) -> None:
        """Remove the figures and the run's output, but not the toy files."""
        shutil.rmtree(self._out, ignore_errors=True)
        self.figures = {}

    def measure(self) -> None:
        """Run the steps that have no figures yet."""
        selected = self._out / "selected.json"
        if SELECT not in self.figures:
            self.forget()
            selection = run_llr(*self._selecting())
            selected.write_text(selection.output)
            self._record(SELECT, 1, selection.wall_s, [selection])
        plan = json.loads(selected.read_text())
        for step in (step for step in STEPS if step not in self.figures):
            # Finished tasks would be skipped, and the step would seem quicker than it is.
            shutil.rmtree(self._out / "run" / "work" / step, ignore_errors=True)
            tasks, started = plan["tasks"][step], time.perf_counter()
            usages = self._run_shares(step, plan["plan"], tasks)
            self._record(step, tasks, time.perf_counter() - started, usages)

    def _selecting(self) -> list[object]:
        """Write the toy files and the study, and return the arguments that plan it."""
        data, path = self._folder / "toy", self._out / "study.yaml"
        study = toy_study(str(data), observed=self.observed, simulated=self.simulated, workers=self._workers)
        if self._training_steps:
            study["training"] = {"steps": self._training_steps}
        self._out.mkdir()
        path.write_text(yaml.safe_dump(study, sort_keys=False))
        return ["step", SELECT, path, "--data-root", data, "--out", self._out / "run"]

    def _run_shares(self, step: str, plan: str, tasks: int) -> list[Usage]:
        """Give each worker a range of the tasks."""
        edges = sorted({tasks * worker // self._workers for worker in range(self._workers + 1)})
        with ThreadPoolExecutor(self._workers) as waiters:
            shares = [
                waiters.submit(run_llr, "step", step, "--plan", plan, "--task", f"{first}-{end - 1}")
                for first, end in pairwise(edges)
            ]
            return [share.result() for share in shares]

    def _record(self, step: str, tasks: int, wall_s: float, usages: list[Usage]) -> None:
        stored_mb = (
            sum(path.stat().st_size for path in (self._out / "run").rglob("*") if path.is_file()) / 1e6
        )
        self.figures[step] = Figures(
            tasks=tasks,
            wall_s=wall_s,
            cpu_s=sum(usage.cpu_s for usage in usages),
            peak_gb=max(usage.peak_gb for usage in usages),
            stored_mb=stored_mb - sum(earlier.stored_mb for earlier in self.figures.values()),
        )
        self._saved.write_text(
            json.dumps({name: asdict(one) for name, one in self.figures.items()}, indent=1)
        )
        print(f"{self.observed:,} observed, {step}: {self.figures[step]}", flush=True)

    def table(self) -> str:
        """Return its figures as Markdown."""
        header = ("Step", "Tasks", "Wall, s", "Processor, s", "Largest worker, GB", "Stored, MB")
        lines = ([step, *map(figure, asdict(one).values())] for step, one in self.figures.items())
        return (
            f"{self.observed:,} observed and {self.simulated:,} simulated:\n\n{markdown_table(header, lines)}"
        )


def run(
    fraction: float = 1.0, folder: str = "out/scale", training_steps: int = 0, workers: int = 2
) -> list[Result]:
    """Measure ``fraction`` of the paper's volume, and a tenth of that. 0 steps is the small network's own."""
    root = Path(folder).resolve()
    small, large = (Volume(root, share, training_steps, workers) for share in (fraction / 10, fraction))
    if small.finished and large.finished:
        small.forget()
        large.forget()
    earlier = len(small.figures) + len(large.figures)
    small.measure()
    large.measure()

    growth = {step: one.cpu_s / small.figures[step].cpu_s for step, one in large.figures.items()}
    steepest = max(growth, key=growth.__getitem__)
    peak_gb, largest = max((one.figures[step].peak_gb, step) for one in (small, large) for step in _LIMITED)
    note = (
        f"Each step's tasks are shared among {workers} `llr step` processes, whose start is counted. Both "
        f"sizes have the same sky fields and train for {training_steps or 'the default number of'} steps."
        + (f" {earlier} of the steps were measured by an earlier run." if earlier else "")
        + f"\n\n{large.table()}\n\n{small.table()}"
    )
    return [
        Result(
            work=f"{large.observed:,} observed and {large.simulated:,} simulated galaxies",
            ours=sum(one.wall_s for one in large.figures.values()),
            unit="s",
            note=note,
        ),
        Result(
            work=f"Processor time for ten times the galaxies, steepest step ({steepest})",
            ours=growth[steepest],
            unit="times",
            limit=10,
        ),
        Result(work=f"Largest preparing or scoring worker ({largest})", ours=peak_gb, unit="GB", limit=2),
    ]
