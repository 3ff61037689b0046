"""Measure a shard of the observed galaxies, and make their twins and the controls."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, SKY, TWINS
from llrcore.errors import UnusableImageError
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrcore.observe.conditions import conditions_row
from llrcore.observe.own_sky import OwnSky
from llrcore.observe.prepare import Galaxy, Preparation, Sample
from llrcore.observe.sky import Layout
from llrcore.surveys.observations import SurveyImage
from llrjobs.pipeline.inputs.reading import galaxy_in, layout_of, open_file
from llrjobs.pipeline.plan import Plan, Task
from llrjobs.pipeline.rejects import Rejects, stopped
from llrjobs.pipeline.shards import REPEAT, ShardWriter
from llrjobs.pipeline.steps import Advance
from llrjobs.study.settings import Study

_GALAXY_COLUMNS = [
    *("id", "source", "entry", "split", "fingerprint", "sky_rms_nmgy"),
    *("own_sky", "twin_mag_offset", "twin_angle_offset_deg"),
]


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, method, sky = plan.study, plan.method, plan.sky_library
    if lacking := {"train", "test"} - set(sky.index["split"]):
        unusable = stack(part.read_table("rejects") for part in plan.sky())
        problem = f"No field gives {' or '.join(sorted(lacking))} sky. List other fields under `sky`."
        raise stopped(problem, unusable, SKY, plan.out)
    preparation = Preparation(
        survey=method.survey,
        recipe=method.pixel_recipe,
        sky=sky,
        seed=method.seed,
        morphology=method.second_opinion,
    )
    shards = {name: ShardWriter(footprints=False) for name in ("train-observed", "train-sersic")}
    shards["scored"] = ShardWriter()
    rejects, galaxies, donors = Rejects(OBSERVED), [], []
    for row, image, layout in _opened(plan.files(task), study, rejects, advance):
        with rejects.catching(row.source):
            cutout = galaxy_in(image, row, study)
            galaxy = preparation.measure(
                row.id, cutout.observation, cutout.psf, held_out=row.split == "test", catalog=cutout.profile
            )
            own = layout and OwnSky(image=image, layout=layout, psf=cutout.psf, library=sky)
            for shard, dataset, role, sample in _samples(replace(preparation, sky=own or sky), galaxy, row):
                shards[shard].add(
                    sample, dataset=dataset, image_id=row.id, galaxy_id=row.galaxy_id, role=role
                )
            found = (galaxy.fingerprint, galaxy.conditions.sky_rms_nmgy, bool(own and not own.borrowed))
            galaxies.append((row.id, row.source, row.entry, row.split, *found, *galaxy.twin_offsets))
            if galaxy.held_out and row.sampled:
                donors.append({"id": row.id, **conditions_row(galaxy.conditions)})
    for name, shard_writer in shards.items():
        shard_writer.write(writer, name)
    writer.write_table("galaxies", pd.DataFrame(galaxies, columns=_GALAXY_COLUMNS))
    writer.write_table("conditions", pd.DataFrame(donors))
    writer.write_table("rejects", rejects.table())


def _opened(
    files: pd.DataFrame, study: Study, rejects: Rejects, advance: Advance
) -> Iterator[tuple[Any, SurveyImage, Layout | None]]:
    """Yield each row with its file, which is read once, and the layout of its sky if it is a field."""
    for (number, url), rows in files.groupby(["entry", "file"]):
        entry = study.observed[number]
        try:
            image = open_file(next(rows.itertuples()), entry, study)
            layout = layout_of(image, files[files["file"] == url], study) if entry.fields else None
        except UnusableImageError as error:
            for source in rows["source"]:
                rejects.add(source, str(error))
            advance(len(rows))
            continue
        for row in rows.itertuples():
            yield row, image, layout
            advance(1)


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
