"""Which work a change redoes. The images are too small to pass the checks, which keeps these quick."""

import shutil
from collections import Counter

import numpy as np
import pytest
import yaml
from astropy.io import fits

from builders import PSF, blob, write_fits
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import FolderWriter
from llrcore.surveys.records import Cutout
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.planner import select
from support import REPOSITORY

STORED = str(REPOSITORY / "tests/fixtures/version-1/reference")
RESULTS = {"compare", "report"}
SIMULATIONS = {"prepare-simulations", "score", *RESULTS}


@pytest.fixture
def study(tmp_path):
    for number in range(20):
        write_fits(tmp_path / f"cutouts/{number}.fits", np.ones((8, 8)))
        write_fits(tmp_path / f"mine/{number}.fits", blob(9) * 100)
    write_fits(tmp_path / "field.fits", np.ones((8, 8)))
    write_fits(tmp_path / "psf.fits", PSF)
    (tmp_path / "mine.csv").write_text("id,log_mstar_msun,mag\n1,10,15\n2,11,16\n99,11,17\n")
    return {
        "shard_size": 5,
        "observed": [{"images": "cutouts/*.fits", "zero_point_mag": 28, "psf": "psf.fits"}],
        "sky": [{"fields": "field.fits", "zero_point_mag": 28}],
        "simulations": {
            "mine": {
                "images": "mine/*.fits",
                "catalog": "mine.csv",
                "zero_point_mag": 22.5,
                "pixel_scale_arcsec": 0.4,
            }
        },
    }


@pytest.fixture
def plan(tmp_path):
    def planned(study, **options):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        return select(str(tmp_path / "study.yaml"), out=str(tmp_path / "out"), check=False, **options)

    return planned


def notes(planned):
    return [one.message for one in planned.findings if one.severity == "note"]


def new_tasks(before, after):
    fresh = {
        step: {task.key for task in after.tasks[step]} - {task.key for task in before.tasks[step]}
        for step in STEPS
    }
    return {step: len(keys) for step, keys in fresh.items() if keys}


def edit(path):
    fits.setval(path, "EDITED", value=True)


def test_the_graph_is_declared_in_an_order_that_can_run():
    names = [SELECT, *STEPS]
    assert all(set(step.needs) <= set(names[: names.index(name)]) for name, step in STEPS.items())


def test_planning_lists_each_input_once(plan, study, monkeypatch):
    patterns, find = Counter(), urls.find
    monkeypatch.setattr(urls, "find", lambda pattern: patterns.update([urls.name(pattern)]) or find(pattern))
    plan(study)
    assert (patterns["*.fits"], patterns["field.fits"], patterns["psf.fits"]) == (2, 1, 1)


def test_an_unchanged_study_has_the_same_plan(plan, study):
    assert plan(study) == plan(study)


def test_a_changed_simulated_image_redoes_its_own_shard(plan, study, tmp_path):
    before = plan(study)
    edit(tmp_path / "mine/3.fits")
    assert len(before.tasks["prepare-simulations"]) == 4
    assert new_tasks(before, plan(study)) == dict.fromkeys(SIMULATIONS, 1)


def test_a_changed_catalogue_redoes_only_the_results(plan, study, tmp_path):
    before = plan(study)
    (tmp_path / "mine.csv").write_text("id,log_mstar_msun\n1,10.5\n")
    assert set(new_tasks(before, plan(study))) == RESULTS


def test_another_simulation_or_shard_size_trains_nothing(plan, study):
    before = plan(study)
    study["simulations"]["yours"] = study["simulations"]["mine"].copy()
    assert set(new_tasks(before, plan(study))) == SIMULATIONS
    assert not {"train", "reference"} & set(new_tasks(before, plan(study | {"shard_size": 50})))


@pytest.mark.parametrize("changed", ["cutouts/3.fits", "psf.fits", "field.fits"])
def test_a_changed_survey_file_trains_again(plan, study, tmp_path, changed):
    before = plan(study)
    edit(tmp_path / changed)
    assert new_tasks(before, plan(study)).keys() >= {"prepare-observed", "train", "reference", *SIMULATIONS}


def test_a_changed_observed_image_prepares_only_its_own_shard_again(plan, study, tmp_path):
    before = plan(study)
    edit(tmp_path / "cutouts/3.fits")
    redone = new_tasks(before, plan(study))
    assert (redone["prepare-observed"], len(before.tasks["prepare-observed"])) == (1, 4)
    assert "sky" not in redone


@pytest.mark.parametrize(
    ("change", "steps"),
    [
        ({"seed": 1}, set(STEPS)),
        ({"recipe": "paper"}, set(STEPS)),
        ({"training": {"steps": 7}}, {"train", "score", "reference", *RESULTS}),
        ({"size": "full"}, {"train", "score", "reference", *RESULTS}),
        ({"test_fraction": 0.5}, set(STEPS) - {"sky"}),
        ({"sky_patches": 7}, set(STEPS)),
        ({"name": "another"}, RESULTS),
    ],
)
def test_a_changed_setting_redoes_exactly_what_depends_on_it(plan, study, change, steps):
    assert set(new_tasks(plan(study), plan(study | change))) == steps


def test_a_changed_observed_catalogue_trains_nothing(plan, study, tmp_path):
    study["observed"][0]["catalog"] = "observed.csv"
    plans = []
    for mass in (10, 11):
        (tmp_path / "observed.csv").write_text(f"id,log_mstar_msun\n1,{mass}\n")
        plans.append(plan(study))
    assert set(new_tasks(*plans)) == {"reference", *RESULTS}


@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        "tables/scores.csv",
        *(f"{part}/manifest.json" for part in ("tables", "figures", "reference")),
    ],
)
def test_a_users_file_in_the_way_stops_the_run_before_any_work(plan, study, tmp_path, name):
    urls.write(f"{tmp_path}/out/{name}", b"mine")
    with pytest.raises(InputError, match=f"out/{name}, and will not replace it"):
        plan(study)
    assert [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()] == [b"mine"]


def test_a_stopped_run_leaves_a_users_table_of_rejects(plan, study, tmp_path):
    urls.write(f"{tmp_path}/out/tables/rejects.csv", b"mine")
    study["simulations"]["mine"]["id_pattern"] = r"^(\d)\.fits"
    with pytest.raises(InputError, match="out/work/rejects/"):
        plan(study)
    assert (tmp_path / "out/tables/rejects.csv").read_bytes() == b"mine"


def test_a_damaged_reference_is_rebuilt_with_its_results_but_replaced_only_by_flag(plan, study, tmp_path):
    first = plan(study)
    for step in ("reference", "compare"):
        writer = first.tasks[step][0].writer()
        writer.write("file", b"content")
        writer.finish()
    assert plan(study).tasks["compare"][0].is_done()
    (tmp_path / "out/reference/manifest.json").unlink()
    with pytest.raises(InputError, match="--replace-reference"):
        plan(study | {"seed": 1})
    again = plan(study)
    assert again.tasks["reference"]
    assert not again.tasks["compare"][0].is_done()


def test_replacing_a_reference_takes_a_flag(plan, study):
    task = plan(study).tasks["reference"][0]
    FolderWriter(task.folder, task.key).finish()
    assert not plan(study).tasks["train"]
    with pytest.raises(InputError, match="--replace-reference"):
        plan(study | {"seed": 1})
    assert len(plan(study | {"seed": 1}, replace_reference=True).tasks["train"]) == 2


def test_full_trains_three_pairs_on_the_whole_node(plan, study):
    full = plan(study | {"size": "full"})
    assert len(full.tasks["train"]) == 6
    assert [step for step in STEPS if full.takes_whole_node(step)] == ["train", "score"]


def test_a_catalogue_joins_by_id_and_never_replaces_a_measurement(plan, study):
    planned = plan(study)
    assert planned.catalog("mine").dropna().to_dict("list") == {
        "id": ["1", "2"],
        "log_mstar_msun": [10, 11],
        "catalog_mag": [15, 16],
    }
    assert "18 images have no row" in notes(planned)[-1]
    assert "1 rows have no image" in notes(planned)[-1]


def test_repeated_ids_and_positions_are_rejected(plan, study, tmp_path):
    write_fits(tmp_path / "cutouts/3.fit", np.ones((8, 8)))
    (tmp_path / "positions.csv").write_text("id,ra_deg,dec_deg\n1,10,5\n2,10.0001,5\n4,11,5\n")
    study["observed"][0] |= {"images": "cutouts/*", "catalog": "positions.csv"}
    reasons = plan(study).selection_rejects("observed")["reason"].tolist()
    assert len(reasons) == 2
    assert "repeats the ID" in reasons[0]
    assert reasons[1] == "it repeats the position of 1"


def test_views_of_one_galaxy_share_a_split(plan, study, tmp_path):
    for number in range(20):
        write_fits(tmp_path / f"cutouts/{number}b.fits", np.ones((8, 8)))
    study["observed"][0]["id_pattern"] = r"(?P<galaxy>\d+)(b?)"
    planned = plan(study)
    for task in planned.tasks["prepare-observed"]:
        views = Counter((one.galaxy_id, one.split) for one in planned.records(task, Cutout))
        assert set(views.values()) == {2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": "absent/*.fits"}, "no file matches"),
        ({"zero_point_mag": None}, "zero_point_mag"),
        ({"id_pattern": r"\d+\.fits"}, "No ID in"),
    ],
)
def test_a_mistake_stops_the_run_before_any_work(plan, study, tmp_path, change, message):
    study["simulations"]["mine"] |= change
    with pytest.raises(InputError, match=message):
        plan(study)
    assert not (tmp_path / "out").exists()


def test_a_psf_template_must_fit_some_image_and_the_rest_are_counted(plan, study, tmp_path):
    study["observed"][0] |= {"psf": "psfs/{id}.fits", "psf_fwhm_arcsec": 1.3}
    with pytest.raises(InputError, match="No image has its `psf` file"):
        plan(study)
    write_fits(tmp_path / "psfs/3.fits", PSF)
    assert "19 images have no PSF file" in notes(plan(study))[0]


def test_a_dataset_that_loses_too_many_by_name_stops_the_run_at_once(plan, study):
    study["simulations"]["mine"]["id_pattern"] = r"^(\d)\.fits"
    with pytest.raises(InputError, match=r"mine lost 10 of its 20 galaxies.*id_pattern"):
        plan(study)


def test_evaluating_needs_its_own_folder(plan, study, tmp_path):
    shutil.copytree(STORED, tmp_path / "out/reference")
    with pytest.raises(InputError, match="another --out"):
        plan(study, reference=STORED)


@pytest.mark.parametrize(
    ("survey", "key"),
    [
        ({"band": "i"}, "band"),
        ("legacy", "pixel_scale_arcsec"),
        ({"preset": "legacy", "pixel_scale_arcsec": 0.396}, "preset"),
        ({"stamp_px": 128}, "stamp_px"),
    ],
)
def test_a_reference_of_another_survey_is_refused(plan, study, survey, key):
    assert plan(study | {"survey": "sdss"}, reference=STORED).tasks["prepare-simulations"]
    with pytest.raises(InputError, match=f"The study's {key} is"):
        plan(study | {"survey": survey}, reference=STORED)


def test_images_outside_the_cuts_are_counted_and_are_no_rejects(plan, study):
    study["simulations"]["mine"]["cuts"] = {"log_mstar_msun": [10.5, None]}
    planned = plan(study)
    assert planned.catalog("mine")["id"].tolist() == ["2"]
    assert planned.inputs["mine"]["files"] == 1
    assert planned.selection_rejects("mine").empty
    assert "1 images are left out" in notes(planned)[-2]
    assert "18 images have no row" in notes(planned)[-1]


def test_views_join_by_their_subhalo_but_only_within_one_snapshot(plan, study, tmp_path):
    study["simulations"]["mine"]["images"] = "views/*"
    for name in ("091-1_v0", "091-1_v1", "091-2_v0"):
        write_fits(tmp_path / f"views/shalo_{name}_photo.fits", blob(9) * 100)
    assert plan(study).catalog("mine")["log_mstar_msun"].tolist() == [10, 10, 11]
    write_fits(tmp_path / "views/shalo_072-2_v0_photo.fits", blob(9) * 100)
    with pytest.raises(InputError, match="snapshots 072, 091"):
        plan(study)
