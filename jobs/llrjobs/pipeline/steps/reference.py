"""Copy all that scoring against this study needs into ``reference/``."""

from contextlib import suppress
from dataclasses import asdict

from llrcore.columns import OBSERVED, SKY
from llrcore.errors import DamagedFileError
from llrcore.io import urls
from llrcore.io.manifest import FORMAT_VERSION, Folder, FolderWriter, digest
from llrcore.model.spec import network_spec
from llrjobs.pipeline.networks import NETWORK_FILE, network_checksum, require_networks
from llrjobs.pipeline.plan import Plan, Task, require_replaceable
from llrjobs.pipeline.steps import Advance
from llrjobs.pipeline.versions import package_versions
from llrjobs.telemetry.logs import log


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    require_replaceable(task)
    _keep_earlier(task)
    method, calibration, checksums = plan.method, plan.calibration(), {}
    writer.copy(calibration, "calibration/")
    for number, part in enumerate(plan.sky()):
        writer.copy(part, f"sky/{number}/", ["index.parquet", "test.npy"])
    for trained in plan.tasks["train"]:
        name, network = f"{trained.network}-{trained.seed}", trained.results()
        checksums[name] = network_checksum(network)
        writer.copy(network, f"networks/{name}/")
    require_networks((scored.results() for scored in plan.tasks["score"]), checksums)
    for number, scored in enumerate(one for one in plan.tasks["score"] if one.dataset == OBSERVED):
        writer.copy(scored.results(), f"scores/{number}/")
    writer.write_table(
        "catalog",
        plan.catalog(OBSERVED).merge(calibration.read_table("members").query("split == 'test'")[["id"]]),
    )
    writer.write_json("method", method.model_dump(mode="json"))

    sky_rms_nmgy = calibration.read_json("noise")["sky_rms_nmgy"]
    members = calibration.read_table("members")
    counts = members["split"].value_counts().to_dict() | {"twins_in_own_field": int(members["own_sky"].sum())}
    # Not the present time: two copies of this step must write the same bytes.
    created = max(urls.modified(f"{trained.folder}/{NETWORK_FILE}") for trained in plan.tasks["train"])
    provenance = {
        "id": task.key,
        "format_version": FORMAT_VERSION,
        "method_version": method.version,
        "name": plan.study.name,
        "created": created.isoformat(timespec="seconds"),
        **method.model_dump(mode="json", exclude={"version", "pixels_key", "networks_key"}),
        "network": asdict(
            network_spec(method.recipe, method.size, sky_rms=method.pixel_recipe.sky_rms(sky_rms_nmgy))
        ),
        "counts": {**counts, "sky_fields": plan.sky_library.index["source"].nunique()},
        "sky_rms_nmgy": sky_rms_nmgy,
        "study": plan.study.model_dump(
            mode="json", exclude={"simulations", "analysis", "fetch"}, exclude_none=True
        ),
        "inputs": {name: plan.inputs[name] for name in (OBSERVED, SKY)},
        "packages": package_versions(),
    }
    writer.write_json("provenance", provenance)
    advance(1)


def _keep_earlier(task: Task) -> None:
    """Copy a different reference that is whole, so that a replacement that fails half-way loses nothing."""
    with suppress(DamagedFileError):
        if (earlier := Folder.find(task.folder)) and earlier.key != task.key:
            kept = FolderWriter(f"{task.out}/work/replaced/{digest(earlier.files)}", earlier.key)
            kept.copy(earlier)
            kept.finish()
            log.warning("Replacing %s. The earlier one is kept in %s.", task.folder, kept.url)
