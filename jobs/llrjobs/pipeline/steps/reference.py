"""Copy all that scoring against this study needs into ``reference/``."""

from contextlib import suppress

from llrcore.columns import OBSERVED, SKY
from llrcore.errors import DamagedFileError
from llrcore.io.manifest import Folder, FolderWriter, digest
from llrcore.shards import StoredScores
from llrjobs.pipeline.plan import Advance, Plan, Task, require_networks, require_replaceable
from llrjobs.pipeline.versions import package_versions
from llrjobs.telemetry.logs import log


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    require_replaceable(task)
    _keep_earlier(task)
    require_networks(StoredScores([scored.results() for scored in plan.tasks["score"]]), plan.reference)
    unrelated = {"simulations", "analysis", "fetch"}
    provenance = {
        "id": task.key,
        "name": plan.study.name,
        "study": plan.study.model_dump(mode="json", exclude=unrelated, exclude_none=True),
        "inputs": {name: plan.inputs[name] for name in (OBSERVED, SKY)},
        "packages": package_versions(),
    }
    findings = [one for one in plan.findings if one.dataset == OBSERVED]
    plan.reference.save(writer, plan.catalog(OBSERVED), findings, provenance)
    advance(1)


def _keep_earlier(task: Task) -> None:
    """Copy a different reference that is whole, so that a replacement that fails half-way loses nothing."""
    with suppress(DamagedFileError):
        if (earlier := Folder.find(task.folder)) and earlier.key != task.key:
            kept = FolderWriter(f"{task.out}/work/replaced/{digest(earlier.files)}", earlier.key)
            kept.copy(earlier)
            kept.finish()
            log.warning("Replacing %s. The earlier one is kept in %s.", task.folder, kept.url)
