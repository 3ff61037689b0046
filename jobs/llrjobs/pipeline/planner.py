"""Turning a study into a plan.

A task's key hashes everything that its results depend on, and names its folder under ``work/``. So a rerun
finds finished work, and changed inputs lead to new folders. What follows from a whole dataset is keyed by
the dataset and not by its shards, so resharding trains nothing again.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, SKY
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.io import urls
from llrcore.io.frames import stack
from llrcore.io.manifest import FORMAT_VERSION, Folder, FolderWriter, digest
from llrcore.model.spec import network_spec
from llrcore.observe.calibration import measure_softening_nmgy
from llrcore.observe.recipes import METHOD_VERSION
from llrcore.reference import CATALOG, NETWORKS, Method
from llrcore.rejects import REJECTS
from llrcore.seeds import stable_fraction, stable_hash
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.inputs.psfs import MEASURED_COLUMNS
from llrjobs.pipeline.inputs.records import encoded, records_of
from llrjobs.pipeline.inputs.selection import Selection
from llrjobs.pipeline.losses import check_losses
from llrjobs.pipeline.plan import REPORT_MANIFEST, Plan, Task, require_replaceable
from llrjobs.study.settings import Study, load_study

_MOST_SAMPLED = 1024
_REPEATED_FRACTION = 0.25
_FIELDS_PER_SHARD, _MOST_SKY_SHARDS = 4, 64
_RENDERED_PER_SHARD, _RENDERED_SHARDS = 16, 16
"""Rendering is slow, so even a few dozen galaxies of particles are shared among the workers."""


def select(
    study: str,
    out: str,
    reference: str | None = None,
    *,
    data_root: str | None = None,
    replace_reference: bool = False,
    check: bool = True,
) -> Plan:
    """Plan a whole study or, with ``reference``, the evaluation of its simulations."""
    planner = Planner(load_study(study, data_root=data_root), urls.resolve(out), reference, check=check)
    return planner.plan(replace_reference=replace_reference)


def result_tasks(key: str, out: str, *, tables: Sequence[str]) -> dict[str, Task]:
    """Return the tasks of `compare` and `report`. Refuse now a user's file named as the page or a table."""
    compare = Task(key=key, folder=f"{out}/tables", out=out)
    report = Task(key=key, folder=out, manifest=REPORT_MANIFEST, out=out)
    compare.output().require_room(f"{name}.csv" for name in tables)
    report.output().require_room(["report.html"])
    return {"compare": compare, "report": report}


class Planner:
    """Builds the plan of one study or, with a ``reference``, of its simulations. Call `plan`, once.

    With ``check``, a blocking finding stops it before anything is written. Without, that is a warning.
    """

    def __init__(self, study: Study, out: str, reference: str | None = None, *, check: bool) -> None:
        if not (reference or study.observed):
            raise InputError("A study needs `observed`. To use a saved reference, run `llr evaluate`.")
        self._examination = Examination(study, reference)
        self._study, self._out, self._check = self._examination.study, out, check
        self._tasks: dict[str, list[Task]] = {step: [] for step in STEPS}
        self._records: dict[str, bytes] = {}
        self._inputs: dict[str, dict[str, int | str]] = {}
        self._findings: list[Finding] = []

    def plan(self, *, replace_reference: bool = False) -> Plan:
        """If ``--out`` already has a study's reference, only the simulations are planned."""
        if reference := self._examination.reference:
            if Folder.find(f"{self._out}/reference"):
                raise InputError(
                    f"{self._out} holds the results of a run, which this would replace. Choose another --out."
                )
            reference.folder.check_contents()
        self._findings = self._examination.findings(refuse=self._check)
        if reference:
            # Trained again on a GPU, a reference has other networks under the same keys.
            url, content = reference.url_for(self._out), reference.folder.checksum
            return self._finish(reference.method, url, reference.key, networks_key=content)
        return self._train(f"{self._out}/reference", replace_reference)

    def _train(self, url: str, replace_reference: bool) -> Plan:
        observed = self._select(OBSERVED)
        method = self._plan_observed(observed, self._plan_sky())
        key = digest(method.described(), observed.catalog, observed.rejects)
        reference = Task(key=key, folder=url, out=self._out, replace=replace_reference)
        if reference.is_done(warn=True):
            self._tasks = {step: [] for step in STEPS}
        else:
            require_replaceable(reference)
            reference.output().require_room()
            self._tasks["reference"].append(reference)
        return self._finish(method, url, key, networks_key=method.networks_key)

    def _plan_sky(self) -> str:
        study, fields = self._study, self._examination.sky
        settings = (METHOD_VERSION, study.survey.model_dump(exclude={"name"}), study.seed, study.recipe)
        self._fan_out("sky", SKY, fields, max(_FIELDS_PER_SHARD, len(fields) / _MOST_SKY_SHARDS), settings)
        self._inputs[SKY] = {"files": len(fields), "digest": digest(fields)}
        return digest(settings, fields)

    def _plan_observed(self, observed: Selection, sky_key: str) -> Method:
        study, files = self._study, observed.files
        softening_nmgy = measure_softening_nmgy(records_of(OBSERVED, files, study), study.reader())
        # Controls use a sample of each split. Its rate moves in halves, so one more image rarely changes it.
        rate = 1 / files.groupby("split")["id"].transform(lambda ids: _power_of_two(len(ids) / _MOST_SAMPLED))
        files = files.assign(sampled=_fractions(files, "sampled") < rate)

        recipe, budget = self._examination.recipe, study.schedule(len(files))
        seeds = tuple(range(study.seed, study.seed + study.pairs))
        pixels_key = digest(sky_key, softening_nmgy, _keyed(files))
        network = (pixels_key, asdict(network_spec(recipe.likelihood, study.size, sky_rms=0)), asdict(budget))
        method = Method(
            version=METHOD_VERSION,
            recipe=recipe,
            size=study.size,
            survey=study.survey,
            softening_nmgy=softening_nmgy,
            seed=study.seed,
            training_seeds=seeds,
            schedule=budget,
            second_opinion=study.analysis.second_opinion,
            pixels_key=pixels_key,
            networks_key=digest(network, seeds),
        )
        settings = (FORMAT_VERSION, sky_key, softening_nmgy, method.second_opinion)
        self._fan_out("prepare-observed", OBSERVED, files, study.shard_size, settings)
        self._add("calibrate", (pixels_key, observed.rejects, study.max_reject_fraction))
        for seed in seeds:
            for name in NETWORKS:
                self._add("train", (network, name, seed), network=name, seed=seed, work=budget.steps)
        return method

    def _finish(self, method: Method, reference: str, reference_key: str, *, networks_key: str) -> Plan:
        study = self._study
        for name in study.simulations:
            files = self._select(name).files
            files = files.assign(repeated=_fractions(files, "repeated") < _REPEATED_FRACTION)
            settings = (
                METHOD_VERSION,
                method.version,
                method.pixels_key,
                study.seed,
                study.analysis.second_opinion,
                name,
            )
            size: float = study.shard_size
            if any(part.render for part in study.simulations[name].parts.values()):
                size = min(size, max(_RENDERED_PER_SHARD, len(files) / _RENDERED_SHARDS))
            self._fan_out("prepare-simulations", name, files, size, (FORMAT_VERSION, settings))
        for task in self._tasks["prepare-observed"] + self._tasks["prepare-simulations"]:
            details = {"dataset": task.dataset, "prepared": task.folder, "work": task.work}
            self._add("score", (task.key, networks_key), **details)

        selections = self._examination.selections
        simulated = [task.key for task in self._tasks["score"] if task.dataset != OBSERVED]
        described = (
            study.model_dump(mode="json", exclude={"fetch"}),
            list(study.simulations),  # the tables keep their order
            [(one.catalog, one.rejects) for one in selections.values()],
            # A warning quotes measurements, whose last digit may differ between the machines that plan a run.
            [one.message if one.severity == "note" else (one.dataset, one.finding) for one in self._findings],
        )
        key = digest(version("galaxy-llr"), FORMAT_VERSION, reference_key, simulated, described)
        for step, task in result_tasks(key, self._out, tables=("scores", "ranking")).items():
            self._tasks[step].append(task)
            if self._tasks["reference"]:  # built again, it may not have the networks that gave these results
                task.output().withdraw()

        key = digest(reference, [task.model_dump() for tasks in self._tasks.values() for task in tasks])
        plan = Plan(
            url=f"{self._out}/work/select/{key}",
            out=self._out,
            reference_url=reference,
            reference_key=reference_key,
            study=study,
            method=method,
            inputs=self._inputs,
            findings=tuple(self._findings),
            tasks={step: tuple(tasks) for step, tasks in self._tasks.items()},
        )
        if not Task(key=key, folder=plan.url, out=self._out).is_done(warn=True):  # `out` has it read in full
            writer = FolderWriter(plan.url, key)
            for task_key, records in self._records.items():
                writer.write(f"records/{task_key}.json", records)
            for name, one in selections.items():
                writer.write_table(f"{digest(name)}/{CATALOG.name}", CATALOG.of(one.catalog))
            REJECTS.write(writer, stack(one.rejects for one in selections.values()))
            writer.write_json("plan", plan.model_dump(mode="json"))
            writer.finish()
        return plan

    def _select(self, dataset: str) -> Selection:
        selection = self._examination.select(dataset)
        self._inputs[dataset] = {"files": selection.count, "digest": digest(_keyed(selection.files))}
        check_losses(selection.rejects, {dataset: selection.count}, self._study, self._out)
        return selection

    def _fan_out(self, step: str, dataset: str, files: pd.DataFrame, size: float, settings: object) -> None:
        """Share a dataset among tasks that have on average at most ``size`` of its files."""
        count = _power_of_two(len(files) / size)
        for _, rows in files.groupby(files["shard"].map(lambda name: stable_hash("shard", name) % count)):
            task = self._add(step, (settings, _keyed(rows)), dataset=dataset, work=len(rows))
            self._records[task.key] = encoded(records_of(dataset, rows, self._study))

    def _add(self, step: str, depends_on: object, **details: Any) -> Task:
        key = digest(step, depends_on)
        self._tasks[step].append(Task(key=key, folder=f"{self._out}/work/{step}/{key}", **details))
        return self._tasks[step][-1]


def _keyed(files: pd.DataFrame) -> pd.DataFrame:
    return files.drop(columns=MEASURED_COLUMNS, errors="ignore")


def _power_of_two(at_least: float) -> int:
    return 1 << math.ceil(math.log2(max(at_least, 1)))


def _fractions(files: pd.DataFrame, purpose: str) -> pd.Series:
    return pd.Series([stable_fraction(purpose, name) for name in files["galaxy_id"]], files.index, "float64")
