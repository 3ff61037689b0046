"""The plan: every task of one run, with the key of its inputs and the folder of its results."""

from functools import cached_property

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from llrcore.columns import OBSERVED
from llrcore.errors import DamagedFileError, InputError
from llrcore.imaging.pixels import PixelRecipe
from llrcore.io.manifest import MANIFEST, Folder, FolderWriter, digest
from llrcore.io.outputs import OutputWriter
from llrcore.model.spec import Recipe, Size, TrainingSchedule
from llrcore.observe.sky import SkyLibrary
from llrcore.settings import Settings
from llrcore.surveys.settings import Survey
from llrjobs.pipeline.graph import STEPS
from llrjobs.study.settings import Study
from llrjobs.telemetry.logs import log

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


def holds_table(out: str, name: str) -> bool:
    """Say whether a run has written a table under ``out``."""
    return f"{name}.parquet" in OutputWriter(f"{out}/tables", "", out=out).earlier_names()


class Method(Settings):
    """How a reference treats images and trained its networks. Scoring against it follows the same.

    ``softening_nmgy`` is the survey's, or else what its measured noise gave. ``pixels_key`` identifies its
    sky library and observed images, and ``networks_key`` its networks.
    """

    version: int
    recipe: Recipe
    size: Size
    survey: Survey
    softening_nmgy: float = Field(gt=0, allow_inf_nan=False)
    seed: int
    training_seeds: tuple[int, ...] = Field(min_length=1, max_length=100)
    schedule: TrainingSchedule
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
    if isinstance(saved, dict) and saved.get("version", METHOD_VERSION) != METHOD_VERSION:
        raise InputError(
            f"{reference.url} prepared its images by method version {saved['version']}, and this release "
            f"uses {METHOD_VERSION}, so scores would not be comparable. Use the release that made it."
        )
    try:
        return Method.model_validate(saved)
    except ValidationError as error:
        first = error.errors()[0]
        problem = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        raise InputError(f"{reference.url}/method.json is not a method: {problem}.") from None


class Task(Settings):
    """One run of one step. ``work`` is its share of a progress bar; the last fields say what it works on.

    ``out`` is set if its folder is one that users see, and is the ``--out`` that holds it.
    """

    key: str
    folder: str
    manifest: str = MANIFEST
    out: str = ""
    work: int = 1
    dataset: str = ""
    prepared: str = ""
    network: str = ""
    seed: int = 0
    replace: bool = False

    def is_done(self, *, warn: bool = False) -> bool:
        """Say whether results for exactly these inputs are stored whole, and ``warn`` of a damaged file.

        What users see is read in full. Of other files only the sizes are checked, until a step reads them.
        """
        try:
            found = Folder.find(self.folder, self.manifest)
            if found is None or found.key != self.key:
                return False
            (found.check_contents if self.out else found.check_sizes)()
        except DamagedFileError as error:
            if warn:
                log.warning("%s Rebuilding it.", error.finding)
            return False
        return True

    def results(self) -> Folder:
        """Open its results."""
        return open_results(self.folder, self.key, self.manifest)

    def output(self) -> OutputWriter:
        """Return the writer of a folder that users see."""
        return OutputWriter(self.folder, self.key, self.manifest, out=self.out)

    def writer(self) -> FolderWriter:
        return self.output() if self.out else FolderWriter(self.folder, self.key, self.manifest)


def open_results(url: str, key: str | None = None, manifest: str = MANIFEST) -> Folder:
    """Open what an earlier step has stored, and refuse what has been replaced since ``key`` was planned."""
    if not (found := Folder.find(url, manifest)):
        raise DamagedFileError(f"{url}/{manifest}", "it is missing, or its step has not run")
    if key and found.key != key:
        raise InputError(f"{url} is not the one that this run was planned for. Start the run again.")
    return found


def require_replaceable(reference: Task) -> None:
    """Refuse to write a reference over a different one, whole or damaged, unless the user has said so."""
    if not reference.replace and reference.output().earlier_key() not in (None, reference.key):
        raise InputError(
            f"{reference.folder} was made from other images or settings. Pass --replace-reference to replace "
            "it, choose another --out, or run `llr evaluate` to score against it as it is."
        )


class Plan(BaseModel, frozen=True):
    """What `select` decided. ``url`` is its own folder, which also holds the tasks' lists of files."""

    url: str
    out: str
    reference: str
    reference_key: str | None = None
    study: Study
    method: Method
    inputs: dict[str, dict[str, int | str]]
    """For each dataset: the number of ``files`` selected, and a ``digest`` of them."""
    notes: tuple[str, ...]
    tasks: dict[str, tuple[Task, ...]]

    @classmethod
    def load(cls, url: str) -> "Plan":
        return cls.model_validate(open_results(url).read_json("plan"))

    @cached_property
    def folder(self) -> Folder:
        return open_results(self.url)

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

    def saved(self) -> Folder:
        """Open the reference."""
        return open_results(self.reference, self.reference_key)

    def sky(self) -> list[Folder]:
        """Return the parts of the sky library: this run's, or else the reference's."""
        return [task.results() for task in self.tasks["sky"]] or self._reference_parts("sky")

    @cached_property
    def sky_library(self) -> SkyLibrary:
        return SkyLibrary(self.sky())

    def calibration(self) -> Folder:
        """Return what the observed galaxies taught: in this run, or else in the reference."""
        tasks = self.tasks["calibrate"]
        return tasks[0].results() if tasks else self.saved().inside("calibration")

    def network(self, name: str, seed: int) -> Folder:
        """Return a trained network: this run's, or else the reference's."""
        for task in self.tasks["train"]:
            if (task.network, task.seed) == (name, seed):
                return task.results()
        return self.saved().inside(f"networks/{name}-{seed}")

    def scored(self) -> list[Folder]:
        """Return the scored shards: the reference's held-out galaxies, then the simulations."""
        simulated = [task.results() for task in self.tasks["score"] if task.dataset != OBSERVED]
        return self._reference_parts("scores") + simulated

    def takes_whole_node(self, step: str) -> bool:
        """Say whether each task of a step uses every core and GPU that it finds."""
        return STEPS[step].networks and self.method.size == "full"

    def _reference_parts(self, name: str) -> list[Folder]:
        """Return the numbered folders under one name in the reference."""
        whole = self.saved().inside(name)
        return [whole.inside(part) for part in sorted({path.partition("/")[0] for path in whole.files})]
