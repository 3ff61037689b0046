"""From a simulation to its scores and maps against a reference, for the pipeline and the API alike."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from llrcore.columns import AXIS_RATIO, MEASURED, change_column
from llrcore.errors import UnusableImageError
from llrcore.imaging.fingerprint import pixel_fingerprint
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder
from llrcore.model.inference import traced_once
from llrcore.model.maps import RING_RADII_PX, Maps, ring_means
from llrcore.model.spec import IMAGE_PX
from llrcore.observe.admission import Admission
from llrcore.observe.pixelise import Pixeliser, Prepared
from llrcore.observe.prepare import prepare_simulated
from llrcore.reference import NETWORK_FILE, NETWORKS, Reference, network_name
from llrcore.rejects import Rejects
from llrcore.shards import REPEAT, SCORES, PreparedShard, ScoredShard, statistics_of
from llrcore.simulations.already_observed import ObservedMock
from llrcore.simulations.noise_free import Mock
from llrcore.simulations.sources import SimulatedGalaxy, Source
from llrcore.stats.registry import judged_columns
from llrcore.stats.repeats import FINGERPRINT

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

_OF_VARIANT = "#"
"""Parts the name of a way to render from a number, in the role of an image."""
_loaded: dict[str, "PixelCNN"] = {}


@dataclass
class Intake:
    """Observes one dataset's simulated galaxies as a reference's held-out ones were, and collects them."""

    reference: Reference
    pixeliser: Pixeliser
    rejects: Rejects
    shard: PreparedShard = field(default_factory=PreparedShard)

    @cached_property
    def admission(self) -> Admission:
        method = self.reference.method
        return Admission(self.reference.conditions, method.survey, bool(method.recipe.rotations))

    def add(self, source: Source, galaxy: SimulatedGalaxy) -> None:
        """Put a galaxy into the shard, or else among the rejects."""
        dataset = self.rejects.dataset
        with self.rejects.catching(galaxy.source):
            loaded = source.load(galaxy.unpooled)
            marks = {FINGERPRINT: pixel_fingerprint(loaded.image)}
            for role, image in zip(
                ("", REPEAT), self._observed(loaded, galaxy, self.pixeliser), strict=False
            ):
                self.shard.add(replace(image, measured={**image.measured, **marks}), dataset, galaxy, role)
            once, plain = replace(galaxy, repeated=False), replace(self.pixeliser, morphology=False)
            with suppress(UnusableImageError):
                others = [
                    (name, self._observed(other.load(once.unpooled), once, plain)[0])
                    for name, other in source.variants(once.unpooled)
                ]
                for number, (name, image) in enumerate(others):
                    self.shard.add(image, dataset, galaxy, f"{name}{_OF_VARIANT}{number}")

    def _observed(
        self, loaded: Mock | ObservedMock, galaxy: SimulatedGalaxy, pixeliser: Pixeliser
    ) -> list[Prepared]:
        admitted = self.admission(loaded) if isinstance(loaded, Mock) else loaded
        stages = self.reference.conditions, self.reference.observer, pixeliser
        return prepare_simulated(galaxy.draw_id or galaxy.id, admitted, *stages, repeat=galaxy.repeated)


def score(prepared: PreparedShard, reference: Reference) -> ScoredShard:
    """Score a shard with every pair of a reference's networks. Only this imports Keras."""
    from llrcore.model.devices import claim_devices

    method, networks, rows = reference.method, reference.networks(), prepared.table()
    devices, records = claim_devices(method.size), [prepared.records[key] for key in rows["key"]]
    pixels = np.reshape([record["pixels"][0] for record in records], (-1, IMAGE_PX, IMAGE_PX))
    outside = np.reshape([record["footprint"] for record in records], pixels.shape) == 0

    likelihoods = partial(traced_once, images=pixels, devices=devices)
    tables, means = [], np.zeros((len(NETWORKS), *pixels.shape))
    for seed in method.training_seeds:
        pair = (_load(networks[network_name(name, seed)]) for name in NETWORKS)
        logps = np.array([likelihoods(network) for network in pair], "float64")
        maps = Maps(pixels, *logps)
        llr_outside = (maps.llr * outside).sum(axis=(1, 2))
        tables.append(rows.assign(seed=seed, **statistics_of(maps), llr_outside=llr_outside))
        means += logps / len(method.training_seeds)

    table = stack(tables).drop(columns="key")
    role, names = table.pop("role"), ["dataset", "id", "seed"]
    repeats = table.loc[role == REPEAT, [*names, "llr"]].rename(columns={"llr": "llr_repeat"})
    varied = role.str.contains(_OF_VARIANT, regex=False)
    controls = table.assign(dataset=role)[~role.isin(["", REPEAT]) & ~varied]
    scores = table[role == ""].merge(repeats, how="left", on=names)
    for variant, copies in table[varied].groupby(role.str.split(_OF_VARIANT).str[0]):
        scores = scores.join(_changes(scores, copies, variant), on=names)
    own = np.flatnonzero(rows["role"] == "")
    radii_arcsec = RING_RADII_PX * (method.transform.binning * method.survey.pixel_scale_arcsec)
    rings = pd.DataFrame({"radius_arcsec": radii_arcsec})
    profiles = rows.iloc[own][["dataset", "id"]].merge(rings, how="cross")
    return ScoredShard(
        scores=SCORES.of(scores),
        control_scores=controls.drop(columns=["galaxy_id", "llr_outside"]).dropna(axis=1, how="all"),
        profiles=profiles.assign(llr_per_pixel=ring_means(Maps(pixels, *means).llr[own]).ravel()),
        maps={rows["key"][k]: Maps(pixels[k], *means[:, k]) for k in own},
        networks=reference.checksums(),
    )


def _changes(scores: pd.DataFrame, copies: pd.DataFrame, variant: str) -> pd.DataFrame:
    """Return how the statistics and fits of some images change, on average, in their copies."""
    names, columns = ["dataset", "id", "seed"], [*judged_columns(), *MEASURED, AXIS_RATIO]
    changes = copies.groupby(names)[columns].mean() - scores.set_index(names)[columns]
    return changes.rename(columns=partial(change_column, variant))


def _load(trained: Folder) -> "PixelCNN":
    """Download a network once in a process, however many shards it scores."""
    from llrcore.model.network import PixelCNN

    if (checksum := trained.files[NETWORK_FILE]["sha256"]) not in _loaded:
        _loaded[checksum] = PixelCNN.from_bytes(trained.read(NETWORK_FILE))
    return _loaded[checksum]
