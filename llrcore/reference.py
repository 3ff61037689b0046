"""A reference: networks, sky, observing conditions, held-out scores and the settings that prepared them.

This module alone knows how a saved one is laid out. docs/reference/formats.md describes that.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from llrcore.columns import MAP_PIXEL, REFERENCE
from llrcore.errors import InputError
from llrcore.findings import FINDINGS, Finding, findings_in, findings_table
from llrcore.imaging.pixels import PixelTransform
from llrcore.io import urls
from llrcore.io.archive import ArchiveWriter
from llrcore.io.cache import Address, find_folder
from llrcore.io.frames import stack
from llrcore.io.manifest import FORMAT_VERSION, Folder, FolderWriter, copied, digest
from llrcore.io.paths import is_path, names_only, paths_in, table_without_folders
from llrcore.io.schema import Schema
from llrcore.model.spec import NetworkSpec, Size, TrainingSchedule, network_spec
from llrcore.observe.conditions import CONDITIONS, Conditions, conditions_from
from llrcore.observe.observer import Observer
from llrcore.observe.pixelise import Pixeliser
from llrcore.observe.recipes import FORMAT_1, METHOD_VERSION, Recipe
from llrcore.observe.sky import HELD_OUT_FILES, SkyLibrary
from llrcore.rejects import REJECTS
from llrcore.settings import Settings
from llrcore.shards import StoredScores, beside_scores
from llrcore.surveys.settings import Survey

NETWORKS = ("observed", "sersic")
NETWORK_FILE = "network.npz"
CATALOG = Schema("catalog", {"id": "str"}, open=True)
Part = Literal["calibration", "sky", "networks", "scores"]

UNPACKED = "unpacked"
"""The folder under a run's ``work/`` that holds its copy of a packed reference."""

_MEMBERS = Schema("members", {"id": "str", "split": "str", "own_sky": "bool"})
_REPEATS = Schema("repeats", {"id": "str"})
_HISTORY = Schema(
    "history",
    {"step": "int64", "train_nats_per_pixel": "float64", "validation_nats_per_pixel": "float64"}
    | {"network": "str", "seed": "int64"},
)


class Method(Settings):
    """How a reference treats images and trained its networks. Scoring against it follows the same.

    ``softening_nmgy`` is the survey's, or else what its measured noise gave. ``pixels_key`` identifies its
    sky library and observed images, and ``networks_key`` its networks.
    """

    version: int
    recipe: Recipe
    size: Size
    survey: Survey
    softening_nmgy: float = Field(gt=0)
    seed: int
    training_seeds: tuple[int, ...] = Field(min_length=1, max_length=100)
    schedule: TrainingSchedule
    second_opinion: bool
    pixels_key: str
    networks_key: str

    @property
    def transform(self) -> PixelTransform:
        return PixelTransform(self.softening_nmgy, self.survey.stamp_px, self.recipe.rotations)

    def pixeliser(self, seed: int, *, morphology: bool = False) -> Pixeliser:
        return Pixeliser(self.transform, self.survey.pixel_scale_arcsec, seed, morphology)

    def described(self) -> dict[str, Any]:
        """Return it as JSON, with the recipe by its name, which together with ``version`` identifies it."""
        return self.model_dump(mode="json") | {"recipe": self.recipe.name}


def network_name(network: str, seed: int) -> str:
    return f"{network}-{seed}"


def write_calibration(
    writer: FolderWriter,
    *,
    parents: pd.DataFrame,
    repeats: pd.Series,
    conditions: pd.DataFrame,
    rejects: pd.DataFrame,
) -> None:
    """Store the part ``calibration``: the galaxies that are used, and the IDs of those that repeat them."""
    _MEMBERS.write(writer, parents[list(_MEMBERS.columns)])
    _REPEATS.write(writer, repeats.to_frame("id"))
    CONDITIONS.write(writer, conditions[conditions["id"].isin(parents["id"])].sort_values("id"))
    REJECTS.write(writer, rejects)
    training = parents[parents["split"] == "train"]
    writer.write_json("noise", {"sky_rms_nmgy": float(training["sky_rms_nmgy"].median())})


def write_network(writer: FolderWriter, network: bytes, history: pd.DataFrame) -> None:
    """Store one folder of the part ``networks``."""
    writer.write(NETWORK_FILE, network)
    _HISTORY.write(writer, history)


class Reference:
    """A reference that is saved or still being built. ``parts`` opens the folders of a part, by name."""

    def __init__(self, method: Method, parts: Callable[[Part], Mapping[str, Folder]]) -> None:
        self.method, self.parts = method, parts

    @cached_property
    def sky(self) -> SkyLibrary:
        return SkyLibrary(list(self.parts("sky").values()))

    @property
    def observer(self) -> Observer:
        return Observer(self.method.recipe, self.sky, self.method.survey.pixel_scale_arcsec)

    @cached_property
    def conditions(self) -> list[Conditions]:
        """Those of held-out galaxies, for simulated ones to borrow."""
        return conditions_from(CONDITIONS.read(self._calibration()))

    def members(self) -> pd.DataFrame:
        """Return the ``id`` and ``split`` of every observed galaxy that is used, in order of ID."""
        return _MEMBERS.read(self._calibration())

    def repeats(self) -> set[str]:
        """Return the IDs of observed galaxies that repeat another's pixels."""
        return set(_REPEATS.read(self._calibration())["id"])

    def rejects(self) -> pd.DataFrame:
        return REJECTS.read(self._calibration())

    def sky_rms_nmgy(self) -> float:
        return float(self._calibration().read_json("noise")["sky_rms_nmgy"])

    def network_spec(self) -> NetworkSpec:
        """Return the network to train."""
        sky_rms = self.method.transform.sky_rms(self.sky_rms_nmgy())
        return network_spec(self.method.recipe.likelihood, self.method.size, sky_rms=sky_rms)

    def networks(self) -> dict[str, Folder]:
        """Open the trained networks by `network_name`, pair by pair in the order of `NETWORKS`."""
        found = self.parts("networks")
        names = [network_name(name, seed) for seed in self.method.training_seeds for name in NETWORKS]
        if absent := [name for name in names if name not in found or NETWORK_FILE not in found[name].files]:
            raise InputError(f"The reference lacks its network {absent[0]}.")
        return {name: found[name] for name in names}

    def checksums(self) -> dict[str, str]:
        """Identify the networks by their content: training again on a GPU gives others under the same key."""
        return {name: trained.files[NETWORK_FILE]["sha256"] for name, trained in self.networks().items()}

    def history(self) -> pd.DataFrame:
        return stack(map(_HISTORY.read, self.networks().values()))

    def held_out(self) -> StoredScores:
        """Open the scores of its held-out galaxies, their twins and the controls."""
        return StoredScores(list(self.parts("scores").values()))

    def save(
        self,
        writer: FolderWriter,
        catalog: pd.DataFrame,
        findings: Iterable[Finding],
        provenance: Mapping[str, Any],
    ) -> None:
        """Copy all that scoring needs into one folder. ``provenance`` adds what only the run knows.

        Of the run's paths it keeps only those of rejected images, which ``tables/rejects`` lists.
        """
        writer.copy(self._calibration(), "calibration/")
        self._save_sky(writer)
        for part in ("networks", "scores"):
            for name, folder in self.parts(part).items():
                writer.copy(folder, f"{part}/{name}/")
        members = self.members()
        counts = {
            "twins_in_own_field": int(members["own_sky"].sum()),
            "sky_fields": self.sky.index["source"].nunique(),
        }
        CATALOG.write(writer, catalog.merge(members.query("split == 'test'")[["id"]]))
        FINDINGS.write(writer, table_without_folders(findings_table(findings), paths_in(dict(provenance))))
        writer.write_json("method", self.method.model_dump(mode="json"))
        own = {
            "format_version": FORMAT_VERSION,
            "method_version": self.method.version,
            "created": self._created().isoformat(timespec="seconds"),
            **self.method.described(),
            "network": asdict(self.network_spec()),
            "counts": members["split"].value_counts().to_dict() | counts,
            "sky_rms_nmgy": self.sky_rms_nmgy(),
        }
        writer.write_json("provenance", _without_paths({**provenance, **own}))

    def _save_sky(self, writer: FolderWriter) -> None:
        """Number the fields in place of their folders. That keeps their order, and so every random draw."""
        sources = sorted(self.sky.index["source"].unique())
        names = {source: f"{number:07}-{urls.name(source)}" for number, source in enumerate(sources)}
        index_file, patches_file = HELD_OUT_FILES
        for name, folder in self.parts("sky").items():
            index = folder.read_table("index")
            if any(map(is_path, index["source"])):
                writer.write_table(f"sky/{name}/index", index.assign(source=index["source"].map(names)))
            else:
                writer.copy(folder, f"sky/{name}/", [index_file])
            writer.copy(folder, f"sky/{name}/", [patches_file])

    def _created(self) -> datetime:
        """Return when training ended. Not the present: two copies of a step must write the same bytes."""
        return max(urls.modified(f"{folder.url}/{NETWORK_FILE}") for folder in self.networks().values())

    def _calibration(self) -> Folder:
        (folder,) = self.parts("calibration").values()
        return folder


def _without_paths(provenance: dict[str, Any]) -> dict[str, Any]:
    """Keep only the names of a study's files. An ``id_pattern`` may spell out their folders."""
    named: dict[str, Any] = names_only(provenance)
    for entry in named.get("study", {}).get("observed", ()):
        entry.pop("id_pattern", None)
    return named


class _Counts(BaseModel):
    train: int
    validation: int
    sky_fields: int


class _Entry(BaseModel):
    cuts: dict[str, tuple[float | None, float | None]] = {}


class _Study(BaseModel):
    observed: list[_Entry] = []


class _Provenance(BaseModel):
    """What a report or a card quotes, beside the method."""

    id: str
    name: str
    created: str = ""
    study: _Study = _Study()
    packages: dict[str, str] = {}
    network: NetworkSpec
    counts: _Counts
    inputs: dict[str, Any]


class SavedReference(Reference):
    """The ``reference`` folder of a finished run, in this format or any earlier one.

    ``url`` is the folder that is read. ``location`` is what the user named, which may be a packed file.

    Raises
    ------
    InputError
        If the folder is no reference, or needs a later release.
    """

    def __init__(self, folder: Folder, location: str = "") -> None:
        self.folder, self.url, self.key = folder, folder.url, folder.key
        self.location = location or folder.url
        if not (isinstance(self.key, str) and re.fullmatch(r"[\w-]{1,64}", self.key)):  # it names folders
            raise InputError(f"{self.location} is not a reference: its manifest has no usable key.")
        saved = folder.read_json("method")
        if isinstance(saved, dict):
            if isinstance(version := saved.get("version"), int) and version > METHOD_VERSION:
                raise InputError(
                    f"{self.location} has method version {version}; this release follows up to "
                    f"{METHOD_VERSION}. Upgrade galaxy-llr."
                )
            if folder.version == 1:
                saved["recipe"] = FORMAT_1.get(str(saved.get("recipe")))
        with self._validating("method"):
            super().__init__(Method.model_validate(saved), self._parts)

    @classmethod
    def at(cls, location: str, *, cache: str | None = None) -> "SavedReference":
        """Open a folder, or a packed file through a ``cache``, which by default is the user's.

        ``location`` is as the user gave it: a path, a bucket, or a web address that may be signed.
        """
        address = Address.of(location)
        return cls.found(find_folder(address, cache), address.url)

    @classmethod
    def found(cls, folder: Folder | None, location: str) -> "SavedReference":
        """Open what `find_folder` gave."""
        if folder is None or "method.json" not in folder.files:
            raise InputError(
                f"{location} is not a reference. Give the `reference` folder of a finished `llr run`, or a "
                "file from `llr pack`."
            )
        return cls(folder, location)

    @property
    def id(self) -> str:
        """Follows from its networks, wherever they are kept."""
        return digest(self.checksums())

    @property
    def is_packed(self) -> bool:
        return self.location != self.url

    def url_for(self, out: str) -> str:
        """Return a folder for a run's steps to read. They may see neither this cache nor a packed file."""
        return copied(self.folder, f"{out}/work/{UNPACKED}").url if self.is_packed else self.url

    def pack(self, url: str, *, replace: bool = False) -> str:
        """Write it as one ZIP file that holds none of its maker's paths, and return that file's SHA-256.

        Raises
        ------
        InputError
            If it is damaged, its galaxies' IDs are paths, or a different file is there without ``replace``.
        """
        writer = ArchiveWriter(url, self.key, version=self.folder.version, replace=replace)
        self.networks()
        self.provenance()
        if path := next(filter(is_path, [*self.members()["id"], *self.repeats()]), None):
            raise InputError(
                f"The IDs of its galaxies are paths, such as {path}. Run its study again with an "
                "`id_pattern` that takes only their names."
            )
        writer.copy(self.folder)
        self._save_sky(writer)
        provenance = self.folder.read_json("provenance")
        writer.write_json("provenance", _without_paths(provenance))
        cells = CATALOG.read(self.folder).select_dtypes(exclude="number").to_dict("list")
        known = [
            *paths_in([provenance, cells]),
            *self.rejects()["source"],
            *self.sky.index["source"].unique(),
        ]
        for name in (f"calibration/{REJECTS.name}", CATALOG.name, FINDINGS.name):
            if f"{name}.parquet" in self.folder.files:
                table = self.folder.read_table(name)
                if not (cut := table_without_folders(table, known)).equals(table):
                    writer.write_table(name, cut)
        writer.finish()
        return writer.sha256

    def signed(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Mark scores as this reference's."""
        pixel_arcsec = self.method.transform.binning * self.method.survey.pixel_scale_arcsec
        return scores.assign(**{MAP_PIXEL: pixel_arcsec, REFERENCE: self.id})

    def catalog(self) -> pd.DataFrame:
        """Return the held-out galaxies' catalogue rows."""
        return beside_scores(CATALOG.read(self.folder))

    def findings(self) -> list[Finding]:
        """Return what was found of its observed galaxies and sky. Format 1 recorded none."""
        return findings_in(FINDINGS.read(self.folder)) if self.folder.version > 1 else []

    def provenance(self) -> dict[str, Any]:
        text = self.folder.read("provenance.json")
        with self._validating("provenance"):
            _Provenance.model_validate_json(text, strict=True)
        return dict(json.loads(text)) | self.method.described()

    def _parts(self, part: Part) -> dict[str, Folder]:
        whole = self.folder.inside(part)
        if not whole.files:
            raise InputError(f"The manifest of {self.location} lists no {part}.")
        names = sorted({path.partition("/")[0] for path in whole.files})
        return {"": whole} if part == "calibration" else {name: whole.inside(name) for name in names}

    @contextmanager
    def _validating(self, name: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            first = error.errors()[0]
            problem = " ".join([*map(str, first["loc"]), first["msg"].lower()])
            raise InputError(f"{self.location}/{name}.json is not a reference's {name}: {problem}.") from None
