"""From a simulation to its scores and maps against a reference, for the pipeline and the API alike."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from llrcore.imaging.fingerprint import pixel_fingerprint
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.maps import RING_RADII_PX, Maps, ring_means
from llrcore.model.spec import IMAGE_PX
from llrcore.observe.admission import Admission
from llrcore.observe.pixelise import Pixeliser
from llrcore.observe.prepare import prepare_simulated
from llrcore.reference import NETWORK_FILE, NETWORKS, Reference, network_name
from llrcore.rejects import Rejects
from llrcore.shards import REPEAT, SCORES, PreparedShard, ScoredShard, statistics_of
from llrcore.simulations.noise_free import Mock
from llrcore.simulations.sources import SimulatedGalaxy, Source
from llrcore.stats.repeats import FINGERPRINT

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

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
        stages = self.reference.conditions, self.reference.observer, self.pixeliser
        with self.rejects.catching(galaxy.source):
            loaded = source.load(galaxy.unpooled)
            admitted = self.admission(loaded) if isinstance(loaded, Mock) else loaded
            marks = {FINGERPRINT: pixel_fingerprint(loaded.image)}
            images = prepare_simulated(galaxy.draw_id or galaxy.id, admitted, *stages, repeat=galaxy.repeated)
            for role, image in zip(("", REPEAT), images, strict=False):
                self.shard.add(
                    replace(image, measured={**image.measured, **marks}), self.rejects.dataset, galaxy, role
                )


def score(prepared: PreparedShard, reference: Reference) -> ScoredShard:
    """Score a shard with every pair of a reference's networks. Only this imports Keras."""
    from llrcore.model.devices import claim_devices

    method, networks, rows = reference.method, reference.networks(), prepared.table()
    devices, records = claim_devices(method.size), [prepared.records[key] for key in rows["key"]]
    pixels = np.reshape([record["pixels"][0] for record in records], (-1, IMAGE_PX, IMAGE_PX))
    outside = np.reshape([record["footprint"] for record in records], pixels.shape) == 0

    likelihoods = partial(log_likelihood_maps, images=pixels, batch_size=devices.scoring_batch)
    tables, means = [], np.zeros((len(NETWORKS), *pixels.shape))
    for seed in method.training_seeds:
        pair = (_load(networks[network_name(name, seed)], xla=devices.xla) for name in NETWORKS)
        logps = np.array([likelihoods(network) for network in pair], "float64")
        maps = Maps(pixels, *logps)
        llr_outside = (maps.llr * outside).sum(axis=(1, 2))
        tables.append(rows.assign(seed=seed, **statistics_of(maps), llr_outside=llr_outside))
        means += logps / len(method.training_seeds)

    table = stack(tables).drop(columns="key")
    role, names = table.pop("role"), ["dataset", "id", "seed"]
    repeats = table.loc[role == REPEAT, [*names, "llr"]].rename(columns={"llr": "llr_repeat"})
    controls = table.assign(dataset=role)[~role.isin(["", REPEAT])]
    own = np.flatnonzero(rows["role"] == "")
    radii_arcsec = RING_RADII_PX * (method.transform.binning * method.survey.pixel_scale_arcsec)
    rings = pd.DataFrame({"radius_arcsec": radii_arcsec})
    profiles = rows.iloc[own][["dataset", "id"]].merge(rings, how="cross")
    return ScoredShard(
        scores=SCORES.of(table[role == ""].merge(repeats, how="left", on=names)),
        control_scores=controls.drop(columns=["galaxy_id", "llr_outside"]).dropna(axis=1, how="all"),
        profiles=profiles.assign(llr_per_pixel=ring_means(Maps(pixels, *means).llr[own]).ravel()),
        maps={rows["key"][k]: Maps(pixels[k], *means[:, k]) for k in own},
        networks=reference.checksums(),
    )


def _load(trained: Folder, *, xla: bool) -> "PixelCNN":
    """Download and trace a network once in a process, however many shards it scores."""
    from llrcore.model.network import PixelCNN

    if (checksum := trained.files[NETWORK_FILE]["sha256"]) not in _loaded:
        _loaded[checksum] = PixelCNN.from_bytes(trained.read(NETWORK_FILE))
        _loaded[checksum].compile(jit_compile=xla)
    return _loaded[checksum]
