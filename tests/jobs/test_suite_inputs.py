"""Defaults, suites and pooled snapshots, from the study file to the prepared pixels."""

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits

from builders import PSF, blob, write_fits
from llrcore.errors import InputError
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.shards import PreparedShard
from llrjobs.api import Reference
from llrjobs.pipeline.check.examination import Examination
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.planner import select
from llrjobs.pipeline.steps import prepare_simulations
from llrjobs.study.settings import Study, load_study, locations
from support import REPOSITORY

STORED = str(REPOSITORY / "tests/fixtures/version-1/reference")
DEFAULTS = {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198}


@pytest.fixture
def written(tmp_path):
    def write(simulations, **defaults):
        study = {"defaults": DEFAULTS | defaults, "simulations": simulations}
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        return str(tmp_path / "study.yaml")

    return write


@pytest.fixture
def images(tmp_path):
    def write(folder, names, catalog=None, flux=300):
        for number, name in enumerate(names):
            write_fits(tmp_path / f"{folder}/{name}.fits", blob(129, 8 + number) * flux)
        if catalog:
            (tmp_path / f"{folder}.csv").write_text(catalog)
        return {"images": f"{folder}/*.fits"} | ({"catalog": f"{folder}.csv"} if catalog else {})

    return write


def prepared(study, dataset, tmp_path):
    """A simulation's prepared images, by ID."""
    plan = Plan.load(select(study, str(tmp_path / "out"), STORED, check=False).url)
    (task,) = (task for task in plan.tasks["prepare-simulations"] if task.dataset == dataset)
    writer = FolderWriter(task.folder, task.key)
    prepare_simulations.run(plan, task, writer, lambda amount: None)
    writer.finish()
    shard = PreparedShard.read(Folder(task.folder), "scored")
    return {row["id"]: row | shard.records[row["key"]] for row in shard.rows if not row["role"]}


def codes(study):
    return {(one.dataset, one.finding): one for one in Examination(load_study(study)).look(2)[1]}


def test_simulations_and_snapshots_inherit_keys(written, tmp_path):
    pooled = {"redshift": 0.1, "snapshots": {91: {"images": "x/*"}, 95: {"images": "y/*", "redshift": 0.05}}}
    entries = {
        "weak": {"images": "a/*", "parameters": {"wind": 0.5}, "zero_point_mag": 20},
        "other": {"images": "b/*", "suite": None, "parameters": {"agn": None}},
        "pooled": pooled,
    }
    study = load_study(written(entries, suite="s", parameters={"wind": 1, "agn": "1e-3"}, catalog="c.csv"))
    weak, other, pooled = study.simulations.values()
    assert (weak.suite, weak.parameters, weak.zero_point_mag) == ("s", {"wind": 0.5, "agn": 0.001}, 20)
    assert (other.suite, other.parameters, other.zero_point_mag) == (None, {"wind": 1}, 22.5)
    parts = {name: (part.redshift, part.zero_point_mag) for name, part in pooled.parts.items()}
    assert parts == {"91": (0.1, 22.5), "95": (0.05, 22.5)}
    assert {path for _, path in locations(pooled)} == {f"{tmp_path}/{x}" for x in ("x/*", "y/*", "c.csv")}
    assert Study.model_validate(study.model_dump(mode="json")) == study


@pytest.mark.parametrize(
    ("entry", "defaults", "message"),
    [
        (
            {},
            {"zero_point": 1},
            r"yaml:\n  defaults.zero_point: unknown key; did you mean `zero_point_mag`\?$",
        ),
        (
            {"parameters": {"y": 1}},
            {"parameters": {"x": "high"}},
            r"yaml:\n  defaults.parameters.x: .*number$",
        ),
        ({"redshift": -1, "snapshots": {"p": {}, "q": {}}}, {}, r"yaml:\n  simulations.a.redshift: .*-1$"),
        ({"parameters": {"x": float("nan")}}, {}, "finite"),
        ({"label": "b"}, {}, "shown as 'b'"),
        ({"label": "two\nlines"}, {}, "printable"),
        ({"images": None}, {}, "it needs `images`"),
        ({"images": None, "snapshots": {"p": {}}}, {}, "snapshot p needs `images`"),
        ({"snapshots": {"p/q": {}}}, {}, "slash"),
        ({"snapshots": {"p": {"suite": "s"}}}, {}, "snapshots.p.suite: does not belong here"),
        ({"snapshots": [{"images": "p/*"}]}, {}, "`key: value` pairs"),
        ({"snapshots": {"p": {"already_observed": True}, "q": {}}}, {}, "or none"),
    ],
)
def test_a_wrong_key_is_named_once_and_where_it_is_written(written, entry, defaults, message):
    with pytest.raises(InputError, match=message):
        load_study(written({"a": {"images": "a/*"} | entry, "b": {"images": "b/*"}}, **defaults))


def test_describing_a_simulation_scores_nothing_again(written, images, tmp_path):
    entries = {name: images(name, [1, 2]) for name in "ab"}
    plain = select(written(entries), str(tmp_path / "out"), STORED, check=False)
    entries["a"]["label"] = "A"
    suite = select(written(entries, suite="s", parameters={"x": 1}), plain.out, STORED, check=False)
    assert suite.tasks["score"] == plain.tasks["score"]
    assert suite.tasks["compare"] != plain.tasks["compare"]


def test_members_see_a_galaxy_alike_even_under_another_number(written, images, tmp_path):
    entries = {
        "a": images("a", ["17_v0", "17_v1", "18_v0"]),
        "b": images("b", ["52_v0", "52_v1", "18_v0"], "id,galaxy_id\n52,17\n18,\n"),
    }
    study = written(entries, suite="s", id_pattern=r"(?P<galaxy>\d+)_(v\d)")
    a, b = (prepared(study, name, tmp_path) for name in "ab")
    for view in ("v0", "v1"):
        np.testing.assert_array_equal(a[f"17-{view}"]["pixels"], b[f"52-{view}"]["pixels"])
    assert [row["galaxy_id"] for row in b.values()] == ["b/18", "17", "17"]


@pytest.mark.parametrize(("same", "galaxies"), [(True, ["1", "2", "1"]), (False, ["91/1", "91/2", "95/1"])])
def test_snapshots_keep_their_own_rows_files_and_redshift(written, images, tmp_path, same, galaxies):
    for number in (1, 2):
        write_fits(tmp_path / f"psfs/{number}.fits", np.pad([[1.0]], len(PSF) // 2))
    snapshots = {
        91: images("early", [1, 2], "id,log_mstar_msun\n1,10.1\n2,10.2\n", 60) | {"redshift": 0.1},
        95: images("late", [1], "id,log_mstar_msun\n1,10.5\n", 60) | {"redshift": 0.05},
    }
    keys = {"pixel_scale_arcsec": None, "pixel_scale_kpc": 0.2, "rest_frame": False, "psf": "psfs/{id}.fits"}
    study = written({"a": {"snapshots": snapshots, "same_galaxies": same} | keys})
    catalog = Examination(load_study(study)).select("a").catalog
    assert dict(catalog[["id", "log_mstar_msun"]].to_numpy()) == {"91/1": 10.1, "91/2": 10.2, "95/1": 10.5}
    found = prepared(study, "a", tmp_path)
    assert [row["galaxy_id"] for row in found.values()] == galaxies
    # A kpc spans 1.023″ at z = 0.05, and 0.542″ at z = 0.1.
    assert found["95/1"]["re_arcsec"] / found["91/1"]["re_arcsec"] == pytest.approx(1.89, rel=0.1)


def test_an_id_in_several_snapshots_stops_a_run_until_it_is_explained(written, images):
    entry = {"snapshots": {91: images("early", [1, 2]), 95: images("late", [2, 3])}}
    assert codes(written({"a": entry}))["a", "same_or_other_galaxies"].severity == "blocking"
    assert codes(written({"a": entry}, same_galaxies=False))["a", "independent_snapshots"].severity == "note"
    assert set(codes(written({"a": entry}, same_galaxies=True))) == {("a", "too_few_galaxies")}


def test_the_check_reads_every_snapshot_and_holds_each_unit_apart(written, images):
    snapshots = {"big": images("big", range(9)), "small": images("small", [99])}
    inputs, _ = Examination(load_study(written({"a": {"snapshots": snapshots}}))).look(2)
    assert [(one.name, one.count, one.read) for one in inputs.readings] == [("a", 10, 3)]
    snapshots["small"]["zero_point_mag"] = 12.5
    message = codes(written({"a": {"snapshots": snapshots}}))["a", "impossible_magnitude"].message
    assert message.startswith("a: snapshot small:")


def test_the_check_says_what_cannot_be_paired(written, images):
    entries = {
        "a": images("a", [1, 2]),
        "b": images("b", [2, 3]),
        "c": images("c", ["c1", "c2"]),
        "d": images("d", [1]) | {"suite": "S"},
        "e": images("e", [1]) | {"suite": None, "parameters": {"x": 1}},
    }
    found = {key for key in codes(written(entries, suite="s")) if key[1] != "too_few_galaxies"}
    assert found == {
        ("a", "no_varied_parameter"),
        ("c", "no_shared_galaxies"),
        ("d", "alone_in_suite"),
        ("e", "parameters_without_suite"),
    }


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        ({}, {}, "note"),
        ({"x": 1}, {"x": 1}, "warning"),
        ({"x": 1}, {"y": 2}, "warning"),
        ({"x": 1}, {"x": 2}, None),
    ],
)
def test_a_suite_in_which_nothing_varies_is_told_so(written, images, first, second, severity):
    entries = {"a": images("a", [1]) | {"parameters": first}, "b": images("b", [1]) | {"parameters": second}}
    found = codes(written(entries, suite="s")).get(("a", "no_varied_parameter"))
    assert (found and found.severity) == severity


def test_a_run_and_the_api_describe_the_toy_suite_alike(tiny_study, tiny_run):
    reference, tables = Reference(tiny_run / "reference"), []
    for name, structure in (("structure-100", 1), ("structure-25", 0.25)):
        images = {path.stem: fits.getdata(path) for path in (tiny_study.parent / name).glob("*.fits")}
        keys = DEFAULTS | {"suite": "structure", "parameters": {"structure": structure}}
        tables.append(reference.score(images, band="r", dataset=name, **keys).table)
    result = reference.compare(*tables)
    assert result.simulations["parameter_structure"].tolist() == [1, 0.25]
    pd.testing.assert_frame_equal(
        result.simulations, pd.read_parquet(tiny_run / "tables/simulations.parquet")
    )
    seeing = pd.concat(tables).pivot(index="id", columns="dataset", values="seeing_arcsec")
    assert seeing["structure-100"].equals(seeing["structure-25"])
