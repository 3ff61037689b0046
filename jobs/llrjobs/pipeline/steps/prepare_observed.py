"""Measure a shard of the observed galaxies, and make their twins and the controls."""

from collections.abc import Iterator
from dataclasses import replace

from llrcore.columns import ENTRY, FIELD, OBSERVED, PSF_ERROR, PSF_SOURCE, SKY, TWINS
from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrcore.observe.calibration import PARENTS, parent_row
from llrcore.observe.conditions import CONDITIONS, conditions_row
from llrcore.observe.field_sky import OwnSky, layout_of
from llrcore.observe.measure import Parent, measure_parent
from llrcore.observe.observer import Observer
from llrcore.observe.pixelise import Pixeliser, Prepared
from llrcore.observe.prepare import prepare_closure, prepare_controls, prepare_pair
from llrcore.observe.sky import Layout
from llrcore.rejects import REJECTS, Rejects
from llrcore.shards import REPEAT, PreparedShard
from llrcore.surveys.observations import SurveyImage
from llrcore.surveys.psf import PsfOrigin
from llrcore.surveys.reading import SurveyReader, by_file
from llrcore.surveys.records import FieldGalaxy, ObservedGalaxy
from llrjobs.pipeline.losses import stopped
from llrjobs.pipeline.plan import Advance, Plan, Task


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    method, reader, reference = plan.method, plan.study.reader(), plan.reference
    if lacking := {"train", "test"} - set(reference.sky.index["split"]):
        unusable = stack(map(REJECTS.read, reference.parts("sky").values()))
        problem = f"No field gives {' or '.join(sorted(lacking))} sky. List other fields under `sky`."
        raise stopped(problem, unusable, SKY, plan.out)
    pixeliser = method.pixeliser(method.seed, morphology=method.second_opinion)
    shards = {name: PreparedShard(footprints=False) for name in ("train-observed", "train-sersic")}
    shards["scored"] = PreparedShard()
    rejects, parents, conditions = Rejects(OBSERVED), [], []
    for galaxy, image, layout in _opened(plan.records(task, ObservedGalaxy), reader, rejects, advance):
        with rejects.catching(galaxy.source):
            cut = reader.cut(image, galaxy)
            parent = measure_parent(
                galaxy.id, cut, method.transform, method.survey.pixel_scale_arcsec, method.recipe
            )
            own = layout and OwnSky(image=image, layout=layout, psf=cut.psf, library=reference.sky)
            observer = replace(reference.observer, sky=own or reference.sky)
            for shard, dataset, role, prepared in _images(
                galaxy, parent, cut.psf_origin, observer, reference.observer, pixeliser
            ):
                shards[shard].add(prepared, dataset, galaxy, role)
            parents.append(parent_row(galaxy, parent, own_sky=bool(own and not own.borrowed)))
            if galaxy.split == "test" and galaxy.sampled:
                conditions.append(conditions_row(galaxy.id, parent.conditions))
    for name, prepared_shard in shards.items():
        prepared_shard.write(writer, name)
    PARENTS.write(writer, parents)
    CONDITIONS.write(writer, conditions)
    REJECTS.write(writer, rejects.table())


def _opened(
    galaxies: list[ObservedGalaxy], reader: SurveyReader, rejects: Rejects, advance: Advance
) -> Iterator[tuple[ObservedGalaxy, SurveyImage, Layout | None]]:
    """Yield each galaxy with its file, which is read once, and the layout of its sky if it is a field."""
    in_fields = [galaxy for galaxy in galaxies if isinstance(galaxy, FieldGalaxy)]
    for group in by_file(sorted(galaxies, key=lambda galaxy: (galaxy.entry, galaxy.file))):
        places = [(one.ra_deg, one.dec_deg, one.split) for one in in_fields if one.file == group[0].file]
        try:
            image = reader.open(group[0])
            layout = layout_of(image, places, reader.survey.stamp_px) if places else None
        except UnusableImageError as error:
            for galaxy in group:
                rejects.add(galaxy.source, str(error))
        else:
            yield from ((galaxy, image, layout) for galaxy in group)
        advance(len(group))


def _images(
    galaxy: ObservedGalaxy,
    parent: Parent,
    psf: PsfOrigin | None,
    observer: Observer,
    of_simulations: Observer,
    pixeliser: Pixeliser,
) -> list[tuple[str, str, str, Prepared]]:
    """Return the shard, dataset, role and pixels of every image that one galaxy gives: all, or an error."""
    observed, twin = prepare_pair(parent, observer, pixeliser, held_out=galaxy.split == "test")
    extras = {}
    if galaxy.split == "test":
        field = parent.conditions.field or (galaxy.file if isinstance(galaxy, FieldGalaxy) else None)
        origin = {ENTRY: galaxy.entry, FIELD: field and urls.name(field)}
        of_psf: dict[str, str | float] = {PSF_SOURCE: psf.source, PSF_ERROR: psf.error} if psf else {}
        observed = replace(observed, measured={**observed.measured, **origin, **of_psf})
        images = [("scored", OBSERVED, "", observed), ("scored", TWINS, "", twin)]
        if galaxy.sampled:
            extras[REPEAT] = pixeliser.turned(parent.id, parent.stamp.image)
            extras |= prepare_controls(parent, observer, pixeliser)
            extras |= prepare_closure(parent, of_simulations, pixeliser)
    else:
        images = [("train-observed", OBSERVED, "", observed), ("train-sersic", TWINS, "", twin)]
        if galaxy.sampled and galaxy.split == "train":
            extras = {"training": observed}
    return images + [("scored", OBSERVED, role, image) for role, image in extras.items()]
