"""The plan: every task of one run, with the key of its inputs and the folder of its results."""

from functools import cached_property

import pandas as pd
from pydantic import BaseModel

from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.imaging.pixels import PixelRecipe
from llrcore.mock.sky import SkyLibrary
from llrcore.model.spec import Recipe, Schedule, Size
from llrcore.store.manifest import MANIFEST, Folder, digest
from llrcore.survey.settings import Settings, Survey
from llrjobs.graph import STEPS
from llrjobs.study import Study

NETWORKS = ("observed", "sersic")
REPORT_MANIFEST = "figures/manifest.json"

METHOD_VERSION = 2
"""Raised by any change to the code that changes the prepared pixels or the scores of a saved network."""


def open_reference(url: str) -> Folder:
    """Open a saved reference, and refuse any other folder."""
    reference = Folder.find(url)
    if reference is None or "method.json" not in reference.files:
        raise InputError(f"{url} is not a reference. Give the `reference` folder of a finished `llr run`.")
    return reference


class Method(Settings):
    """How a reference treats images and trained its networks. Scoring against it follows the same.

    ``softening_nmgy`` is the survey's, or else what its measured noise gave. ``pixels_key`` identifies its
    sky library and observed images, and ``networks_key`` its networks.
    """

    version: int
    recipe: Recipe
    size: Size
    survey: Survey
    softening_nmgy: float
    seed: int
    training_seeds: tuple[int, ...]
    schedule: Schedule
    second_opinion: bool
    pixels_key: str
    networks_key: str

    @property
    def pixel_recipe(self) -> PixelRecipe:
        return PixelRecipe(self.recipe, self.softening_nmgy, self.survey.stamp_px)

    def require_agreement(self, study: Study) -> None:
        """Refuse a study that states another recipe or survey. One that states none takes these."""
        stated: dict[str, object] = {"recipe": study.recipe} if "recipe" in study.model_fields_set else {}
        if "survey" in study.model_fields_set:
            stated |= {key: getattr(study.survey, key) for key in ("band", "pixel_scale_arcsec", "preset")}
            stated |= study.survey.model_dump(
                include={"stamp_px", "softening_nmgy", "electrons_per_nmgy"}, exclude_unset=True
            )
        saved = self.survey.model_dump() | {"recipe": self.recipe, "softening_nmgy": self.softening_nmgy}
        for key, value in stated.items():
            if value is not None and str(value).lower() != str(saved[key]).lower():
                raise InputError(f"The study's {key} is {value}, but the reference's is {saved[key]}.")


def read_method(reference: Folder) -> Method:
    """Return a reference's method, and refuse one that this release would not follow exactly."""
    saved = reference.read_json("method")
    if saved["version"] != METHOD_VERSION:
        raise InputError(
            f"{reference.url} prepared its images by method version {saved['version']}, and this release "
            f"uses {METHOD_VERSION}, so scores would not be comparable. Use the release that made it."
        )
    return Method.model_validate(saved)


class Task(Settings):
    """One run of one step. ``work`` is its share of a progress bar; the last fields say what it works on."""

    key: str
    folder: str
    manifest: str = MANIFEST
    work: int = 1
    dataset: str = ""
    prepared: str = ""
    network: str = ""
    seed: int = 0

    def is_done(self) -> bool:
        """Say whether results for exactly these inputs are stored whole."""
        found = Folder.find(self.folder, self.manifest)
        return found is not None and found.key == self.key and found.is_whole()

    def results(self) -> Folder:
        """Open its results."""
        return Folder(self.folder, self.manifest)


class Plan(BaseModel, frozen=True):
    """What `select` decided. ``url`` is its own folder, which also holds the tasks' lists of files."""

    url: str
    out: str
    reference: str
    study: Study
    method: Method
    inputs: dict[str, dict[str, int | str]]
    """For each dataset: the number of ``files`` selected, and a ``digest`` of them."""
    notes: tuple[str, ...]
    tasks: dict[str, tuple[Task, ...]]

    @classmethod
    def load(cls, url: str) -> "Plan":
        return cls.model_validate(Folder(url).read_json("plan"))

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.url)

    def files(self, task: Task) -> pd.DataFrame:
        """Return the files that a task reads."""
        return self.folder.read_table(f"files/{task.key}")

    def catalog(self, dataset: str) -> pd.DataFrame:
        """Return a dataset's catalogue, with a row for each image."""
        return self.folder.read_table(f"catalogs/{digest(dataset)}")

    def selection_rejects(self, *datasets: str) -> pd.DataFrame:
        """Return the files of some datasets that were rejected for their names or positions."""
        rejects = self.folder.read_table("rejects")
        return rejects[rejects["dataset"].isin(datasets)]

    def sky(self) -> list[Folder]:
        """Return the parts of the sky library: this run's, or else the reference's."""
        return [task.results() for task in self.tasks["sky"]] or self._reference_parts("sky")

    @cached_property
    def sky_library(self) -> SkyLibrary:
        return SkyLibrary(self.sky())

    def calibration(self) -> Folder:
        """Return what the observed galaxies taught: in this run, or else in the reference."""
        tasks = self.tasks["calibrate"]
        return tasks[0].results() if tasks else Folder(self.reference).inside("calibration")

    def network(self, name: str, seed: int) -> Folder:
        """Return a trained network: this run's, or else the reference's."""
        for task in self.tasks["train"]:
            if (task.network, task.seed) == (name, seed):
                return task.results()
        return Folder(self.reference).inside(f"networks/{name}-{seed}")

    def scored(self) -> list[Folder]:
        """Return the scored shards: the reference's held-out galaxies, then the simulations."""
        simulated = [task.results() for task in self.tasks["score"] if task.dataset != OBSERVED]
        return self._reference_parts("scores") + simulated

    def takes_whole_node(self, step: str) -> bool:
        """Say whether each task of a step uses every core and GPU that it finds."""
        return STEPS[step].networks and self.method.size == "full"

    def _reference_parts(self, name: str) -> list[Folder]:
        """Return the numbered folders under one name in the reference."""
        whole = Folder(self.reference).inside(name)
        return [whole.inside(part) for part in sorted({path.partition("/")[0] for path in whole.files})]
