"""Where each galaxy's PSF comes from, and what its error does to keys, verdicts and the methods text."""

import shutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import yaml

from archive_fields import wcs_cards
from builders import blob, noisy, write_fits
from llrcore.errors import InputError
from llrcore.imaging.convolution import effective_fwhm_px, moffat_psf
from llrcore.io.frames import stack
from llrcore.mock import toy_galaxy as toy
from llrcore.report import paper
from llrcore.report.contents import Contents
from llrcore.shards import PreparedShard
from llrcore.stats.comparison import compare
from llrcore.surveys.psf import psf_image
from llrjobs.pipeline.inputs.records import records_of
from llrjobs.pipeline.inputs.selection import select_galaxies
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import select
from llrjobs.study.settings import load_study
from report.universe import controls_of, galaxies, twins_of, whole_run

NIGHT = toy.Night(alpha_arcsec=1.0, sky_counts=150)
WIDTH_PX = effective_fwhm_px(NIGHT.psf())
WIDTH_ARCSEC = WIDTH_PX * toy.PIXEL_ARCSEC
CUTOUTS = 60


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """One night's cutouts and field, which hold stars, and cutouts that hold none."""
    folder, rng = tmp_path_factory.mktemp("night"), np.random.default_rng(0)
    for number in range(CUTOUTS):
        write_fits(folder / f"cutouts/{number}.fits", NIGHT.observe(toy.random_galaxy(rng), rng))
    for number in range(3):
        write_fits(folder / f"starless/{number}.fits", 197 * noisy(300 * blob(96), rng))
    write_fits(folder / "field.fits", NIGHT.field((640, 640), rng), **wcs_cards(150, 2, (640, 640)))
    write_fits(folder / "psf.fits", NIGHT.psf())
    for share in (0.75, 1.08):
        write_fits(folder / f"psf-{share}.fits", moffat_psf(share * WIDTH_PX))
    return folder


def study_of(folder, settings=(), **entry):
    calibrated = {"zero_point_mag": 28.24}
    observed = calibrated | ({} if "fields" in entry else {"images": "cutouts/*.fits"}) | entry
    study = {"observed": observed, "sky": {"fields": "field.fits", **calibrated}, **dict(settings)}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return str(folder / "study.yaml")


def read(folder, **entry):
    """Return the galaxies by ID, and the severity of each finding."""
    study = load_study(study_of(folder, **entry))
    selection, reader = select_galaxies(study, "observed"), study.reader()
    cut = {
        one.id: reader.cut(reader.open(one), one) for one in records_of("observed", selection.files, study)
    }
    return cut, {one.finding: one.severity for one in selection.notes}


@pytest.mark.parametrize("entry", [{}, {"psf": "stars"}, {"psf_fwhm_arcsec": 0.75 * WIDTH_ARCSEC}])
def test_pooled_stars_come_before_a_stated_width(survey, entry):
    cut, findings = read(survey, **entry)
    assert effective_fwhm_px(cut["0"].psf) == pytest.approx(WIDTH_PX, rel=0.02)
    assert cut["0"].psf_origin.source == "pooled_stars"
    assert 0 < cut["0"].psf_origin.error < 0.05
    assert findings == {"psf_from_stars": "note"}


def test_a_right_file_is_kept_as_it_is(survey):
    cut, findings = read(survey, psf="psf.fits")
    np.testing.assert_array_equal(cut["0"].psf, psf_image(NIGHT.psf(), ""))
    assert (cut["0"].psf_origin.source, cut["0"].psf_origin.error, findings) == ("checked_file", 0, {})


def test_a_doubtful_file_carries_its_error_and_a_wrong_one_stops_the_run(survey, tmp_path):
    cut, findings = read(survey, psf="psf-1.08.fits")
    assert cut["0"].psf_origin.error == pytest.approx(0.08, abs=0.02)
    assert findings == {"uncertain_psf": "warning"}
    with pytest.raises(InputError, match=r"2\d% narrower than its \d+ stars.*`psf: stars`"):
        select(study_of(survey, psf="psf-0.75.fits"), str(tmp_path))


def test_images_that_lack_their_file_take_the_stars(survey):
    write_fits(survey / "some/1.fits", NIGHT.psf())
    cut, _ = read(survey, psf="some/{id}.fits")
    assert [cut[name].psf_origin.source for name in "012"] == ["pooled_stars", "file", "pooled_stars"]


def test_without_stars_a_width_is_needed_and_is_doubted(survey):
    with pytest.raises(InputError, match=r"has no PSF.*`psf_fwhm_arcsec`"):
        read(survey, images="starless/*.fits")
    cut, findings = read(survey, images="starless/*.fits", psf_fwhm_arcsec=2.0)
    assert effective_fwhm_px(cut["0"].psf) * toy.PIXEL_ARCSEC == pytest.approx(2.0, rel=0.01)
    assert (cut["0"].psf_origin.error, findings) == (0.25, {"unchecked_psf": "warning"})


def test_a_field_gives_its_own_stars_and_checks_its_file(survey):
    (survey / "a.csv").write_text("id,ra_deg,dec_deg\na,150,2\n")
    entry = {"fields": "field.fits", "catalog": "a.csv"}
    cut, _ = read(survey, **entry, psf_fwhm_arcsec=1.0)
    assert effective_fwhm_px(cut["a"].psf) == pytest.approx(WIDTH_PX, rel=0.02)
    assert cut["a"].psf_origin.source == "field_stars"
    assert read(survey, **entry, psf="psf-0.75.fits")[1]["wrong_psf"] == "blocking"


def test_a_changed_cutout_changes_every_key_only_if_its_stars_are_used(survey, tmp_path):
    folder = shutil.copytree(survey, tmp_path / "copy")

    def versions():
        studies = (load_study(study_of(folder, psf=psf)) for psf in ("stars", "psf.fits"))
        return [select_galaxies(study, "observed").files["version"] for study in studies]

    before = versions()
    write_fits(folder / "cutouts/0.fits", NIGHT.field((96, 97), np.random.default_rng(1)))
    assert [(old != new).sum() for old, new in zip(before, versions(), strict=True)] == [CUTOUTS, 1]


def test_a_stored_plan_carries_the_psf_to_the_steps_however_it_is_sharded(survey, tmp_path):
    plans = []
    for size in (8, 400):
        settings = {"shard_size": size, "sky_patches": 20, "recipe": "paper"}
        plans.append(Plan.load(select(study_of(survey, settings), str(tmp_path / str(size))).url))
    assert plans[0].method.pixels_key == plans[1].method.pixels_key
    plan, tasks = plans[0], plans[0].tasks["prepare-observed"][:2]
    for step, chosen in (("sky", plan.tasks["sky"]), ("prepare_observed", tasks)):
        for task in chosen:
            import_module(f"llrjobs.pipeline.steps.{step}").run(
                plan, task, writer := task.writer(), lambda _: None
            )
            writer.finish()
    rows = stack(PreparedShard.read(task.results(), "scored").table() for task in tasks)
    rows = rows.query("dataset == 'observed' and role == ''")
    assert set(rows["psf_source"]) == {"pooled_stars"}
    assert rows["seeing_arcsec"].tolist() == pytest.approx([WIDTH_ARCSEC] * len(rows), rel=0.02)
    of_sky = plan.reference.sky.draw(np.random.default_rng(0), test=True).psf
    assert effective_fwhm_px(of_sky) == pytest.approx(WIDTH_PX, rel=0.02)


def test_the_tolerance_grows_only_with_an_error_above_that_of_the_control():
    observed, simulated = galaxies("observed", 600), galaxies("a", 600, shift=-30)
    controls = controls_of(observed, psf_shift=-8)

    def judged(**column):
        scores = pd.concat([observed.assign(**column), twins_of(observed), simulated], ignore_index=True)
        return compare(scores, control_scores=controls)

    plain, small, large = judged(), judged(psf_error=0.02), judged(psf_error=0.25)
    pd.testing.assert_frame_equal(small.evidence, plain.evidence)
    assert plain.ranking["verdict"].item() == "too_smooth"
    assert not large.evidence["differs"].any()


def test_the_methods_say_how_the_psf_was_obtained():
    observed = galaxies("observed", 200)
    assert "does not record how its PSFs" in paper.methods(Contents(whole_run(observed)))
    mixed = observed.assign(psf_source="psfield", psf_error=0.0)
    mixed.loc[mixed["id"].isin(mixed["id"].unique()[:50]), ["psf_source", "psf_error"]] = "stated_width", 0.25
    text = paper.methods(Contents(whole_run(mixed)))
    assert "psField model at each galaxy (75% of the galaxies), or assumed to be a Moffat" in text
    assert "an error of 10% in its width" in text
