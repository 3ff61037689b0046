"""Score one prepared shard with every pair of networks."""

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.io.records import encode_records, record_spans
from llrcore.model.devices import claim_devices
from llrcore.model.maps import RING_RADII_PX, log_likelihood_ratio, ring_means, totals
from llrcore.model.network import PixelCNN
from llrcore.model.scoring import log_likelihood_maps
from llrcore.model.spec import IMAGE_PX
from llrjobs.pipeline.networks import load_network, network_checksum
from llrjobs.pipeline.plan import NETWORKS, Plan, Task, open_results
from llrjobs.pipeline.shards import REPEAT, read_records
from llrjobs.pipeline.steps import Advance

_networks: dict[str, PixelCNN] = {}


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    method, prepared = plan.method, open_results(task.prepared)
    devices = claim_devices(method.size)
    rows, records = prepared.read_table("scored"), read_records(prepared, "scored")
    if task.dataset == OBSERVED:
        rows = rows[~rows["id"].isin(plan.calibration().read_table("repeats")["id"])].reset_index(drop=True)
    pixels = np.reshape([records[key]["pixels"][0] for key in rows["key"]], (-1, IMAGE_PX, IMAGE_PX))
    footprints = np.reshape([records[key]["footprint"] for key in rows["key"]], pixels.shape)

    tables, mean_maps = [], np.zeros((len(NETWORKS), *pixels.shape))
    checksums: dict[str, str] = {}
    for seed in method.training_seeds:
        pair = {f"{name}-{seed}": plan.network(name, seed) for name in NETWORKS}
        checksums |= {name: network_checksum(trained) for name, trained in pair.items()}
        networks = (_load(trained, devices.xla) for trained in pair.values())
        observed, sersic = (
            log_likelihood_maps(network, pixels, batch_size=devices.scoring_batch) for network in networks
        )
        tables.append(rows.drop(columns="key").assign(seed=seed, **totals(observed, sersic, footprints)))
        mean_maps += np.stack([observed, sersic]) / len(method.training_seeds)
    _write_scores(writer, stack(tables))
    writer.write_json("networks", checksums)

    own = (rows["role"] == "").to_numpy()
    rows, pixels, (observed, sersic) = rows[own], pixels[own], mean_maps[:, own]
    profiles = rows[["dataset", "id"]].merge(pd.DataFrame({"radius_arcsec": RING_RADII_PX}), how="cross")
    profiles["radius_arcsec"] *= method.pixel_recipe.binning * method.survey.pixel_scale_arcsec
    profiles["llr_per_pixel"] = ring_means(log_likelihood_ratio(observed, sersic)).ravel()
    writer.write_table("profiles", profiles)
    maps = zip(rows["key"], pixels, observed, sersic, strict=True)
    data = encode_records((key, {"pixels": a, "logp_observed": b, "logp_sersic": c}) for key, a, b, c in maps)
    writer.write("maps.tfrecord", data)
    writer.write_table("maps", pd.DataFrame(record_spans(data), rows["key"], ["start", "end"]).reset_index())
    advance(task.work)


def _write_scores(writer: FolderWriter, table: pd.DataFrame) -> None:
    role = table.pop("role")
    repeats = table.loc[role == REPEAT, ["dataset", "id", "seed", "llr"]].rename(
        columns={"llr": "llr_repeat"}
    )
    writer.write_table("scores", table[role == ""].merge(repeats, how="left", on=["dataset", "id", "seed"]))
    controls = table.assign(dataset=role)[~role.isin(["", REPEAT])]
    writer.write_table(
        "control_scores", controls[["dataset", "id", "seed", "llr", "logp_observed", "logp_sersic"]]
    )


def _load(trained: Folder, xla: bool) -> PixelCNN:
    """Download and trace a network once in a process, however many shards it scores."""
    checksum = network_checksum(trained)
    if checksum not in _networks:
        _networks[checksum] = load_network(trained, xla=xla)
    return _networks[checksum]
