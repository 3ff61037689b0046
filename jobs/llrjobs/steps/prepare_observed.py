"""Measure a shard of the observed galaxies, and make their twins and the controls."""

from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.mock.conditions import conditions_row
from llrcore.mock.prepare import Galaxy, Preparation, Sample
from llrcore.mock.sky import SkyLibrary
from llrcore.store.manifest import FolderWriter
from llrcore.store.tables import stack
from llrcore.survey.catalog import PROFILE
from llrcore.survey.observations import read_observation
from llrcore.survey.psf import read_psf
from llrjobs.plan import Plan, Task
from llrjobs.rejects import Rejects, stopped
from llrjobs.shards import REPEAT, ShardWriter
from llrjobs.steps import Advance
from llrjobs.study import SKY

_GALAXY_COLUMNS = ["id", "source", "split", "fingerprint", "sky_rms_nmgy"]


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, method, sky = plan.study, plan.method, SkyLibrary(plan.sky())
    if set(sky.index["split"]) != {"train", "test"}:
        unusable = stack(part.read_table("rejects") for part in plan.sky())
        raise stopped("No `sky` field is usable.", unusable, SKY, plan.out)
    preparation = Preparation(
        survey=method.survey,
        recipe=method.pixel_recipe,
        sky=sky,
        seed=method.seed,
        morphology=method.second_opinion,
    )
    shards = {name: ShardWriter() for name in ("train-observed", "train-sersic", "scored")}
    rejects, galaxies, donors = Rejects(OBSERVED), [], []
    for row in plan.files(task).itertuples():
        entry = study.observed[row.entry]
        with rejects.catching(row.source):
            galaxy = preparation.measure(
                row.id,
                read_observation(row.source, entry, method.survey),
                read_psf(entry, method.survey, row.id),
                held_out=row.split == "test",
                catalog={name: getattr(row, name) for name in PROFILE} if entry.twins == "catalog" else None,
            )
            for shard, dataset, role, sample in _samples(preparation, galaxy, row):
                shards[shard].add(
                    sample, dataset=dataset, image_id=row.id, galaxy_id=row.galaxy_id, role=role
                )
            galaxies.append(
                (row.id, row.source, row.split, galaxy.fingerprint, galaxy.conditions.sky_rms_nmgy)
            )
            if galaxy.held_out and row.sampled:
                donors.append({"id": row.id, **conditions_row(galaxy.conditions)})
        advance(1)
    for name, shard_writer in shards.items():
        shard_writer.write(writer, name)
    writer.write_table("galaxies", pd.DataFrame(galaxies, columns=_GALAXY_COLUMNS))
    writer.write_table("conditions", pd.DataFrame(donors))
    writer.write_table("rejects", rejects.table())


def _samples(preparation: Preparation, galaxy: Galaxy, row: Any) -> list[tuple[str, str, str, Sample]]:
    """Return the shard, dataset, role and sample of every image that one galaxy gives: all, or an error."""
    observed, twin = preparation.observed(galaxy), preparation.twin(galaxy)
    if galaxy.held_out:
        samples = [("scored", OBSERVED, "", observed), ("scored", TWINS, "", twin)]
        extras = {REPEAT: preparation.repeat(galaxy), **preparation.controls(galaxy)} if row.sampled else {}
    else:
        samples = [("train-observed", OBSERVED, "", observed), ("train-sersic", TWINS, "", twin)]
        extras = {"training": observed} if row.sampled and row.split == "train" else {}
    return samples + [("scored", OBSERVED, role, sample) for role, sample in extras.items()]
