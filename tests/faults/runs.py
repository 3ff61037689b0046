"""One study, run a step at a time as a scheduler does, and compared with its undisturbed run."""

import json
import time
from dataclasses import dataclass, field

import fsspec

from faults.process import Llr
from faults.scope import STEPS_TRIED, counts
from llrcore.io import urls
from llrcore.io.manifest import Folder, checksum
from llrjobs.pipeline.graph import SELECT
from llrjobs.pipeline.plan import Plan

_PLACES = {"reference": ("reference/",), "compare": ("tables/",), "report": ("figures/", "paper/", "report.")}
_DATED = ("provenance.json", "report.html", "methods.tex", "methods.txt", "ranking.tex")


def written_by(step, name):
    return name.startswith(_PLACES.get(step, f"work/{step}/"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    requests: int
    writes: int


@dataclass
class Baseline:
    """The undisturbed run: its ``files`` by name, and each step's `Run.results` and `Cost`."""

    files: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)
    costs: dict = field(default_factory=dict)


class Run:
    """The study in one output folder. Its commands reach MinIO through the relay."""

    def __init__(self, study, out, *, relay, variables, logs, baseline):
        self.study, self.out, self.relay, self.baseline = study, out, relay, baseline
        self.variables, self._logs, self.plan, self._selecting = variables, logs, None, []
        self._fs, self._root = fsspec.url_to_fs(out, use_listings_cache=False)

    def arguments(self, step):
        if step == SELECT:
            return ["step", step, self.study, "--out", self.out, *self._selecting]
        return ["step", step, "--plan", self.plan.url, "--task", f"0-{len(self.plan.tasks[step]) - 1}"]

    def llr(self, *arguments, variables=None, **options):
        return Llr(arguments, self.variables | (variables or {}), self._logs, **options)

    def start(self, step, **options):
        """Start all of a step's tasks, as one range."""
        return self.llr(*self.arguments(step), **options)

    def finish(self, step):
        """Run a step undisturbed, and return its output."""
        self.relay.watch()
        if step != SELECT and not self.plan.tasks[step]:
            return ""
        (command := self.start(step)).wait(0)
        if step == SELECT:
            self.plan = Plan.load(json.loads(command.output.splitlines()[-1])["plan"])
        return command.output

    def evaluate(self, study, reference, until="report"):
        """Score another study against a reference, a step at a time."""
        self.study, self._selecting = study, ["--reference", reference]
        for step in STEPS_TRIED[: STEPS_TRIED.index(until) + 1]:
            self.finish(step)

    def record_baseline(self):
        for step in STEPS_TRIED:
            if step == "train":
                self.llr("step", step, "--plan", self.plan.url, "--task", 1).wait(0)
            started = time.monotonic()
            self.finish(step)
            seconds = time.monotonic() - started
            self.baseline.costs[step] = Cost(seconds, next(self.relay.requests), next(self.relay.writes))
            self.baseline.results[step] = self.results(step)
        self.baseline.files = self.files()

    def skip_to(self, step):
        """Plan the study, and take the results of the steps before one from the undisturbed run."""
        if step != SELECT:
            self.finish(SELECT)
        for earlier in STEPS_TRIED[1 : STEPS_TRIED.index(step)]:
            self.restore(earlier)
        self.undo(step)

    def restore(self, step, key=""):
        for name, content in self.baseline.files.items():
            if written_by(step, name) and key in name:
                self.write(name, content)

    def undo(self, step):
        """Leave a step still to do. Of the two networks, one is enough to put through faults."""
        self.remove(*(name for name in self.names() if written_by(step, name)))
        if step == "train":
            self.restore(step, self.plan.tasks[step][1].key)

    def results(self, step):
        """Return the checksums of a step's files, all of which are read. A date may differ between runs."""
        if step == SELECT:
            return {name: [task.key for task in tasks] for name, tasks in self.plan.tasks.items()}
        if step == "reference":
            folders = [self.plan.saved().folder]
        else:
            folders = [Folder(task.folder, task.manifest) for task in self.plan.tasks[step]]
        for folder in folders:
            folder.check_contents()
        return [
            {name: name.endswith(_DATED) or entry["sha256"] for name, entry in folder.files.items()}
            for folder in folders
        ]

    def assert_undisturbed(self, step):
        self.assert_same(self.results(step), self.baseline.results[step])

    def assert_same(self, ours, undisturbed):
        counts["results", "compared with the undisturbed run"] += 1
        counts["results", "lost or changed"] += ours != undisturbed
        assert ours == undisturbed

    def assert_nothing_partial(self, step):
        """Whatever counts as done must be right."""
        if step != SELECT:
            for task, expected in zip(self.plan.tasks[step], self.baseline.results[step], strict=True):
                if task.is_done():
                    task.results().check_contents()
                    assert task.results().files.keys() == expected.keys()

    def recover(self, step):
        """Run a step again after a fault, and compare its results."""
        self.assert_nothing_partial(step)
        self.finish(step)
        self.assert_undisturbed(step)

    def names(self):
        return [path.removeprefix(f"{self._root}/") for path in self._fs.find(self._root)]

    def files(self):
        return {name: self.read(name) for name in self.names()}

    def checksums(self):
        """Sum up every file but the journals, which record how the others came to be."""
        files = self.files().items()
        return {name: checksum(content) for name, content in files if "work/outputs/" not in name}

    def reset(self, files):
        """Make the folder hold just these."""
        present = self.files()
        self.remove(*present.keys() - files.keys())
        for name, content in files.items() - present.items():
            self.write(name, content)

    def read(self, name):
        return self._fs.cat_file(f"{self._root}/{name}")

    def write(self, name, content):
        urls.write(f"{self.out}/{name}", content)

    def remove(self, *names):
        for name in names:
            urls.remove(f"{self.out}/{name}")
