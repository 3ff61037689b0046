"""Copy all that scoring against this study needs into ``reference/``."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime

from llrcore.columns import OBSERVED
from llrcore.model.spec import network_spec
from llrcore.store.manifest import FORMAT_VERSION, Folder, FolderWriter
from llrjobs.plan import Plan, Task
from llrjobs.provenance import package_versions
from llrjobs.steps import Advance
from llrjobs.study import SKY


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    def copy(source: Folder, place: str, names: Iterable[str] = ()) -> None:
        for name in names or source.files:
            writer.write(f"{place}/{name}", source.read(name))

    method, calibration = plan.method, plan.calibration()
    copy(calibration, "calibration")
    for number, part in enumerate(plan.sky()):
        copy(part, f"sky/{number}", ["index.parquet", "test.npy"])
    for trained in plan.tasks["train"]:
        copy(trained.results(), f"networks/{trained.network}-{trained.seed}")
    for number, scored in enumerate(one for one in plan.tasks["score"] if one.dataset == OBSERVED):
        copy(scored.results(), f"scores/{number}")
    writer.write_table(
        "catalog",
        plan.catalog(OBSERVED).merge(calibration.read_table("members").query("split == 'test'")[["id"]]),
    )
    writer.write_json("method", method.model_dump(mode="json"))

    sky_rms_nmgy = calibration.read_json("noise")["sky_rms_nmgy"]
    members = calibration.read_table("members")
    counts = members["split"].value_counts().to_dict() | {"twins_in_own_field": int(members["own_sky"].sum())}
    provenance = {
        "id": task.key,
        "format_version": FORMAT_VERSION,
        "method_version": method.version,
        "name": plan.study.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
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
