"""Gather what the observed galaxies teach the other steps: who is in which set, the noise and the seeing."""

import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrjobs.pipeline.plan import Plan, Task
from llrjobs.pipeline.rejects import Rejects, check_losses, stopped
from llrjobs.pipeline.steps import Advance

_FEWEST = {"train": 10, "test": 3}
_TWIN_LIMITS = {
    "twin_mag_offset": (
        0.5,
        "magnitudes differ from the fitted ones by {:.1f}. Check `mag` and the zero point",
    ),
    "twin_angle_offset_deg": (
        25,
        "major axes lie {:.0f}° from the fitted ones. `angle_deg` is counter-clockwise from +x, and "
        "`position_angle_deg` east of north",
    ),
}
"""The largest median offsets of catalogue twins from their parents. Unrelated axes would be 45° apart."""
_FEWEST_COMPARED = 10


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    parts = [prepared.results() for prepared in plan.tasks["prepare-observed"]]
    rejects = stack(
        [plan.selection_rejects(OBSERVED), *(part.read_table("rejects") for part in [*parts, *plan.sky()])]
    )
    selected = {OBSERVED: int(plan.inputs[OBSERVED]["files"])}
    check_losses(rejects, selected, limit=plan.study.max_reject_fraction, out=plan.out)

    galaxies = stack(part.read_table("galaxies") for part in parts).sort_values("id")
    first = galaxies.groupby("fingerprint")["source"].transform("first")
    repeats = Rejects(OBSERVED)
    for index in galaxies.index[first != galaxies["source"]]:
        repeats.add(galaxies["source"][index], f"it repeats the galaxy in {first[index]}")
    writer.write_table("repeats", galaxies.loc[first != galaxies["source"], ["id"]])
    galaxies, rejects = galaxies[first == galaxies["source"]], stack([rejects, repeats.table()])
    check_losses(rejects, selected, limit=plan.study.max_reject_fraction, out=plan.out)

    for split, fewest in _FEWEST.items():
        if (count := int((galaxies["split"] == split).sum())) < fewest:
            problem = f"Only {count} usable observed galaxies fall in the {split} set; it needs {fewest}."
            raise stopped(problem, rejects, OBSERVED, plan.out)
    _check_twins(galaxies, plan)
    if not (galaxies["split"] == "validation").any():
        galaxies.loc[(galaxies["split"] == "train").idxmax(), "split"] = "validation"

    conditions = stack(part.read_table("conditions") for part in parts).sort_values("id")
    writer.write_table("conditions", conditions[conditions["id"].isin(galaxies["id"])])
    writer.write_table("members", galaxies[["id", "split", "own_sky"]])
    writer.write_table("rejects", rejects)
    writer.write_json(
        "noise", {"sky_rms_nmgy": galaxies["sky_rms_nmgy"][galaxies["split"] == "train"].median()}
    )
    advance(1)


def _check_twins(galaxies: pd.DataFrame, plan: Plan) -> None:
    """Stop a study whose catalogue draws twins unlike their parents, as a wrong column or convention does."""
    for number, rows in galaxies.groupby("entry"):
        for column, (limit, problem) in _TWIN_LIMITS.items():
            offsets = rows[column].dropna()
            if len(offsets) >= _FEWEST_COMPARED and abs(median := offsets.median()) > limit:
                raise InputError(
                    f"In the median, {plan.study.observed[number].catalog_name}'s {problem.format(median)}, "
                    "or set `twins: fit`."
                )
