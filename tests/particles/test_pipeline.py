"""Particles from the study file to scores, and through `llr render` and back."""

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy import units
from typer.testing import CliRunner

import particle_files as made
from archive_tables import write_groupcat
from llrcore.errors import InputError
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.rejects import REJECTS, Rejects
from llrcore.shards import PreparedShard
from llrcore.simulations.particles import sources
from llrcore.simulations.particles.measured import measured_in
from llrjobs.cli.options import console
from llrjobs.cli.render import app
from llrjobs.fetch.run import fetch
from llrjobs.particles import from_arrays, from_file
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import select
from llrjobs.pipeline.steps import prepare_simulations
from llrjobs.schedule.discover import Watch
from llrjobs.study.settings import load_study, locations
from particle_files import galaxy, write_box, write_particles
from support import REPOSITORY, llr
from web_archive import KEY, serving

REFERENCE = str(REPOSITORY / "tests/fixtures/version-1/reference")
CENTRES = [(0.1, 3000 * k + 500, 7000) for k in range(6)]
GALAXIES = [galaxy(k, 20 if k == 5 else 1500, centre) for k, centre in enumerate(CENTRES)]
"""The last has too few stars."""


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    return write_box(tmp_path_factory.mktemp("box"), [[one] for one in zip(CENTRES, GALAXIES, strict=True)])


@pytest.fixture
def written(tmp_path):
    def write(simulations, **keys):
        study = {"defaults": {"redshift": 0.05}, "simulations": simulations, "seed": 3} | keys
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        return str(tmp_path / "study.yaml")

    return write


@pytest.fixture
def cutouts(tmp_path):
    def write(folder, numbers=range(3), names=None):
        for number, name in zip(numbers, names or numbers, strict=True):
            write_particles(tmp_path / f"{folder}/cutout_{name}.hdf5", GALAXIES[number])
        return {"particles": f"{folder}/*.hdf5"}

    return write


def prepared(study, out):
    """Each simulation's prepared pixels by ID, and the folders of the tasks."""
    plan, pixels, folders = Plan.load(select(study, str(out), REFERENCE, check=False).url), {}, []
    for task in plan.tasks["prepare-simulations"]:
        prepare_simulations.run(
            plan, task, writer := FolderWriter(task.folder, task.key), lambda amount: None
        )
        writer.finish()
        folders.append(Folder(task.folder))
        shard = PreparedShard.read(folders[-1], "scored")
        pixels |= {
            (row["key"], row["galaxy_id"]): shard.records[row["key"]]["pixels"].tobytes()
            for row in shard.rows
        }
    return pixels, folders


def findings(study):
    return Examination(load_study(study)).look(8)[1]


def render(study, out):
    return (
        CliRunner().invoke(app, [study, "--out", str(out), "--workers", "1"], catch_exceptions=False).stdout
    )


def test_sharding_changes_no_pixel_and_too_few_stars_are_a_counted_reject(box, written, tmp_path):
    entry = {"box": box | {"render": {"views": 2}}}
    whole, folders = prepared(written(entry), tmp_path / "whole")
    sharded, shards = prepared(written(entry, shard_size=3), tmp_path / "sharded")
    assert whole == sharded
    assert len(folders) == 1 < len(shards)
    assert {name for key, name in whole if key.startswith("box//")} == set("01234")
    assert REJECTS.read(folders[0])["reason"].str.contains("it has 20 star particles").tolist() == [True] * 2

    measured = measured_in(folders).set_index("id")
    assert 10 ** measured["log_mstar_msun"]["2-v1"] == pytest.approx(GALAXIES[2].mass.sum())
    assert measured["y_mpc"]["2-v1"] == pytest.approx(CENTRES[2][1] / 1000 / made.A)
    assert measured["star_particles"]["5-v0"] == 20


def test_a_change_to_a_chunk_or_the_recipe_is_noticed_and_nothing_else(written, tmp_path):
    keys = write_box(tmp_path / "box", [[one] for one in zip(CENTRES, GALAXIES[:5], strict=False)])

    def tasks(**changes):
        plan = select(
            written({"box": keys | changes}, shard_size=1), str(tmp_path / "out"), REFERENCE, check=False
        )
        return {task.key for task in plan.tasks["prepare-simulations"]}

    first = tasks()
    assert tasks(label="Box") == first
    assert not tasks(render={"smoothing": 2}) & first
    with (tmp_path / "box/snap_099.3.hdf5").open("ab") as chunk:
        chunk.write(b"\0")
    assert set() < tasks() & first < first


def test_members_of_a_suite_see_a_galaxy_from_one_direction(cutouts, written, tmp_path):
    (tmp_path / "names.csv").write_text("id,galaxy_id\n70,0\n71,1\n")
    renamed = cutouts("b", range(2), [70, 71]) | {"catalog": "names.csv", "suite": "s"}
    pixels, _ = prepared(
        written({"a": cutouts("a", range(2)) | {"suite": "s"}, "b": renamed}), tmp_path / "out"
    )
    assert pixels["a//0", "0"] == pixels["b//70", "0"] != pixels["b//71", "1"] == pixels["a//1", "1"]


def test_rendered_files_give_the_same_pixels_and_are_never_mixed_with_others(box, cutouts, written, tmp_path):
    (tmp_path / "names.csv").write_text("id,galaxy_id\n0,first\n1,\n2,third\n")
    snapshots = {"98": cutouts("a") | {"catalog": "names.csv"}, "late one": box | {"render": {"views": 2}}}
    simulations = {"pooled": {"snapshots": snapshots, "same_galaxies": False, "suite": "s", "label": "P"}}
    study, out = written(simulations), tmp_path / "images"
    assert "10 images, 2 rejected" in render(study, out)
    back, direct = (
        prepared(str(out / "rendered.yaml"), tmp_path / "back"),
        prepared(study, tmp_path / "direct"),
    )
    assert back[0] == {key: pixels for key, pixels in direct[0].items() if "#" not in key[0]}  # no variants
    assert load_study(str(out / "rendered.yaml")).simulations["pooled"].label == "P"
    assert len(pd.read_csv(out / "rejects.csv")) == 2

    kept, lost = out / "pooled/98/0.fits", out / "pooled/98/1.fits"
    before = kept.stat().st_mtime_ns, lost.read_bytes(), (out / "pooled/98/catalog.csv").read_text()
    lost.unlink()
    render(study, out)
    assert (kept.stat().st_mtime_ns, lost.read_bytes(), (out / "pooled/98/catalog.csv").read_text()) == before
    with pytest.raises(InputError, match="images of other particles or settings"):
        render(written(simulations, seed=4), out)
    with pytest.raises(InputError, match="holds other files"):
        render(written({"a": cutouts("a")}), tmp_path)


def test_a_comparison_across_recipes_is_marked(cutouts, written):
    def marked(**simulations):
        found = findings(written(simulations))
        assert {one.dataset for one in found if one.finding == "rendering_recipe"} >= {"a"}
        return {one.dataset for one in found if one.finding == "different_recipes"}

    a = cutouts("a", [0])
    assert not marked(a=a, b=a | {"render": {"views": 2, "own_magnitudes": False}})
    assert marked(a=a, b=a | {"render": {"dust": "none"}}) == {"a", "b"}
    images = {"images": str(REPOSITORY / "tests/fixtures/version-1/smooth/*"), "redshift": None}
    assert marked(a=a, b=images | {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198}) == {"a"}
    pooled = {"snapshots": {1: a, 2: a | {"render": {"smoothing": 2}}}, "same_galaxies": True}
    assert marked(a=pooled) == {"a"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"images": "a", "particles": "b"}, "only one of"),
        ({"snapshot": "a"}, "from a `catalog`"),
        ({"images": "a", "render": {}}, "not for `images`"),
        ({"particles": "a", "zero_point_mag": 22.5}, "`zero_point_mag` is for images"),
        ({"particles": "a", "layout": {"lenght_unit": "kpc"}}, "did you mean `length_unit`"),
        ({"particles": "a", "layout": {"columns": {"age": "t"}}}, "did you mean `age_gyr`"),
        ({"particles": "a", "render": {"view": 2}}, "did you mean `views`"),
    ],
)
def test_wrong_keys_are_explained(written, entry, message):
    with pytest.raises(InputError, match=message):
        load_study(written({"mine": entry}))


def test_a_galaxy_of_today_needs_a_redshift(written, tmp_path):
    write_particles(tmp_path / "g.hdf5", GALAXIES[0], Redshift=0, Time=1)
    (found,) = (
        one
        for one in findings(written({"a": {"particles": "g.hdf5", "redshift": None}}))
        if one.severity == "blocking"
    )
    assert "Set `redshift`" in found.message


def test_every_file_that_a_release_reads_is_known(written, tmp_path):
    entry = {"snapshot": "s.*.hdf5", "catalog": "c.csv", "render": {"populations": "p.csv"}}
    found = dict(locations(load_study(written({"a": entry})).simulations["a"]))
    assert found == {
        "snapshot": f"{tmp_path}/s.*.hdf5",
        "catalog": f"{tmp_path}/c.csv",
        "populations": f"{tmp_path}/p.csv",
    }


def test_a_scheduled_release_may_be_a_snapshot(tmp_path):
    release = tmp_path / "releases/v1"
    keys = write_box(release, [[one] for one in zip(CENTRES, GALAXIES[:2], strict=False)])
    (release / "study.yaml").write_text(yaml.safe_dump({"simulations": {"box": keys | {"redshift": 0.05}}}))
    (release / "READY").touch()
    (found,) = Watch(str(release.parent), reference=REFERENCE, out=str(tmp_path / "out")).discover()
    assert (found.state, found.reason) == ("due", "")
    assert sum(task.work for task in found.plan.tasks["prepare-simulations"]) == 2


def test_other_renderings_of_a_galaxy_do_not_read_it_again(cutouts, written, monkeypatch):
    study, reads, read = load_study(written({"a": cutouts("a", [0])})), [], sources.read_file
    monkeypatch.setattr(sources, "read_file", lambda *given, **keys: reads.append(1) or read(*given, **keys))
    source = study.simulations["a"].source(study.survey, 0)
    (one,) = source.galaxies(Rejects("a"))
    monkeypatch.setattr(sources, "_VARIED_FRACTION", 1)
    plain = source.load(one).image
    first, second, sharper, smoother = (other.load(one).image for _, other in source.variants(one))
    assert smoother.max() < plain.max() < sharper.max()
    assert np.abs(first - second).max() > 0.1 * plain.max()
    np.testing.assert_allclose((first + second) / 2, plain, atol=0.01 * plain.max())
    assert len(reads) == 1


def test_rest_frame_light_is_refused_at_a_redshift_that_needs_a_k_correction(cutouts, written):
    found = findings(written({"a": cutouts("a", [0]) | {"redshift": 0.5}}))
    (refusal,) = (one.message for one in found if one.severity == "blocking")
    assert "rest-frame light is not what the survey sees" in refusal


@pytest.mark.parametrize("kind", ["cutouts", "spheres"])
def test_the_catalogue_of_another_snapshot_is_refused(kind, box, cutouts, written, tmp_path):
    catalog = write_groupcat(tmp_path, pd.DataFrame({"id": [0, 1, 2], "log_mstar_msun": 10.5}), chunks=3)
    entry = cutouts("a") if kind == "cutouts" else box | {"radius_kpc": 30}
    with pytest.raises(InputError, match="Give the snapshot's own catalogue"):
        Examination(load_study(written({"a": entry | {"catalog": catalog}}))).select("a")


def test_a_cutout_of_a_whole_halo_is_refused(tmp_path):
    assert from_file(write_particles(tmp_path / "a.hdf5", GALAXIES[0], CutoutType="subhalo"))
    with pytest.raises(InputError, match="whole halo"):
        from_file(write_particles(tmp_path / "b.hdf5", GALAXIES[0], CutoutType="halo"))


def test_scores_say_how_other_renderings_change_a_share_of_the_galaxies():
    from llrjobs.api import Reference

    stars = [
        from_arrays(
            one.position, one.mass, age_gyr=one.age, metallicity=one.metallicity, box_kpc=made.BOX_KPC
        )
        for one in GALAXIES[:5]
    ]
    table = Reference(REFERENCE).score(stars * 8, band="r", redshift=0.03).table
    changes = table.dropna(subset="noisier_change_llr").filter(like="_change_")
    assert 12 <= len(changes) <= 28
    noisier, sharper, smoother = changes.filter(like="_asymmetry_medium_inner").mean()
    assert smoother < 0 < min(noisier, sharper)


def test_cutouts_are_fetched_and_join_their_catalogue(written, tmp_path, monkeypatch):
    monkeypatch.setenv("TNG_API_KEY", KEY)
    rows = pd.DataFrame({"id": [3, 5], "log_mstar_msun": [10.5, 9]})
    catalog = write_groupcat(tmp_path, rows, chunks=3, redshift=made.REDSHIFT)
    entry = {
        "particles": "tng/particles/snapnum_095/data/*.hdf5",
        "catalog": catalog,
        "cuts": {"log_mstar_msun": [10, None]},
    }
    write_particles(tmp_path / "cutout.hdf5", GALAXIES[0])
    with serving(key=KEY) as server:
        server.files["TNG100-1/snapshots/95/subhalos/3/cutout.hdf5?stars=all"] = (
            tmp_path / "cutout.hdf5"
        ).read_bytes()
        source = {"into": "tng", "simulation": "TNG100-1", "snapshot": 95, "url": server.url}
        wanted = {"simulations": {"a": source | {"images": "particles", "group_catalog": False}}}
        fetch(
            study := load_study(written({"a": entry}, fetch=wanted)), only_simulations=True, console=console()
        )
    assert Examination(study).select("a").catalog[["id", "log_mstar_msun"]].to_numpy().tolist() == [
        ["3", pytest.approx(10.5)]
    ]


def test_arrays_are_converted_or_refused(tmp_path):
    truth = GALAXIES[0]
    keys = {
        "age_gyr": truth.age * 1000 * units.Myr,
        "metallicity": truth.metallicity,
        "box_kpc": made.BOX_KPC,
    }
    found = from_arrays(truth.position / 1000 * units.Mpc, truth.mass, **keys).stars
    expected = from_file(write_particles(tmp_path / "g.hdf5", truth)).stars
    np.testing.assert_allclose(found.position_kpc, expected.position_kpc, atol=1e-8)
    np.testing.assert_allclose(found.age_gyr, truth.age)
    with pytest.raises(InputError, match=r"must be \(1500, 3\)"):
        from_arrays(truth.position.T, truth.mass)
    with pytest.raises(InputError, match="missing or impossible"):
        from_arrays(truth.position, np.ma.masked_greater(truth.mass, truth.mass[0]), **keys)


def test_a_snapshot_its_rendered_files_and_the_api_give_the_same_scores(box, cutouts, written, tmp_path):
    from llrjobs.api import Reference

    render(written({"files": box}), tmp_path / "images")
    back = yaml.safe_load((tmp_path / "images/rendered.yaml").read_text())["simulations"]["files"]
    back |= {key: f"images/{back[key]}" for key in ("images", "catalog")} | {"redshift": None}
    study = written({"box": box, "files": back, "cutouts": cutouts("a")})
    llr("evaluate", study, "--reference", REFERENCE, "--out", tmp_path / "out", "--workers", 1)
    scores = pd.read_parquet(tmp_path / "out/tables/scores.parquet").set_index(["dataset", "id"])
    names = ["llr", "log_mstar_msun", "catalog_log_mstar_msun", "sfr_msun_yr", "x_mpc", "rendering_recipe"]
    pd.testing.assert_frame_equal(scores.loc["box", names], scores.loc["files", names], rtol=1e-6)
    assert 10 ** scores["log_mstar_msun"]["cutouts", "1"] == pytest.approx(GALAXIES[1].mass.sum())
    assert "each star is spread by a cubic spline" in (tmp_path / "out/report.html").read_text()

    reference, given = Reference(REFERENCE), {1: from_file(tmp_path / "a/cutout_1.hdf5")}
    scored = reference.score(given, band="r", redshift=0.05, seed=3).table
    assert scored[names[:2]].iloc[0].tolist() == pytest.approx(
        scores.loc[("cutouts", "1"), names[:2]].tolist(), abs=1e-3
    )
    other = reference.score(given, band="r", dataset="other", redshift=0.05, render={"dust": "none"}).table
    assert "different_recipes" in reference.compare(scored, other).findings["finding"].tolist()


def test_a_few_dozen_galaxies_of_particles_are_shared_among_workers(cutouts, written, tmp_path):
    study = written({"a": cutouts("a", [0] * 40, range(40))})
    plan = select(study, str(tmp_path / "out"), REFERENCE, check=False)
    assert len(plan.tasks["prepare-simulations"]) == 4
