import pytest

from llrcore.errors import InputError
from llrjobs.study.settings import load_study
from support import REPOSITORY

MINIMAL = "simulations:\n  mine:\n    images: mine/*.fits\n    catalog: /data/mine.csv\n"


def load(tmp_path, text, **options):
    (tmp_path / "study.yaml").write_text(text)
    return load_study(str(tmp_path / "study.yaml"), **options)


def test_paths_start_from_the_study_or_the_data_root(tmp_path):
    entry = load(tmp_path, MINIMAL).simulations["mine"]
    assert (entry.images, entry.catalog_name) == (f"{tmp_path}/mine/*.fits", "/data/mine.csv")
    assert (
        load(tmp_path, MINIMAL, data_root="s3://bucket/a/").simulations["mine"].images
        == "s3://bucket/a/mine/*.fits"
    )


def test_a_study_as_windows_saves_it_is_the_same(tmp_path):
    assert load(tmp_path, "\ufeff" + MINIMAL.replace("\n", "\r\n")) == load(tmp_path, MINIMAL)


@pytest.mark.parametrize(
    "example", sorted((REPOSITORY / "examples").glob("*.yaml")), ids=lambda path: path.name
)
def test_the_examples_are_valid(example):
    assert load_study(str(example)).simulations


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "    zero_point: 22.5\n", "did you mean `zero_point_mag`"),
        (MINIMAL + "    twins: fit\n", "mine.twins: does not belong here"),
        (MINIMAL + "    pixel_scale_arcsec: -1\n", "greater than 0, not -1"),
        (MINIMAL + "    id_pattern: '('\n", "not a regular expression"),
        (MINIMAL + "  mine:\n    images: other/*.fits\n", "line 5.*'mine' is repeated"),
        (MINIMAL.replace("  mine:", "  Twins:"), "may not be named"),
        (MINIMAL + "analysis:\n  variants: [[mine, yours]]\n", "'yours'"),
        ("observed:\n  - {images: a/*.fits, psf: stars, psf_hdu: 1}\n", "cannot go with `psf: stars`"),
        ("simulations:\n  a: {images: a/*.fits, psf: stars}\n", "is for survey images"),
        ("observed:\n  - fields: a/*\n", "needs a `catalog`"),
        ("observed:\n  - {fields: a/*, images: b/*}\n", "either `images`"),
        ("observed:\n  - feilds: a/*\n", "did you mean `fields`"),
        (MINIMAL.replace("images", "imgs"), "did you mean `images`"),
        (MINIMAL + "    feilds: a\n", "feilds: unknown key$"),
        (MINIMAL.replace("/data/mine.csv", "{format: groupcat, file: a}"), "did you mean `files`"),
        (MINIMAL.replace("/data/mine.csv", "{file: a, tabel: 1}"), "did you mean `table`"),
        (MINIMAL + "fetch: {sdss: {into: a, relase: dr7}}\n", "did you mean `release`"),
        (MINIMAL + "fetch: {simulations: {a: {into: a, simulation: b, snapshot: 1}}}\n", "`fetch` names 'a'"),
        ("survey: {bands: r}\n", "did you mean `band`"),
        ("survey: hcs\n", "'hsc'"),
        ("survey: jwst\n", "needs `band` and `pixel_scale_arcsec`"),
        ("survey: {preset: euclid, band: r}\n", "VIS, Y, J, H"),
        ("survey: {pixel_scale_arcsec: 0.2}\n", "needs its `band`"),
        ("survey: {stamp_px: 100}\n", "multiple of 32"),
        ("recipe: best\n", "'default' or 'paper'"),
        ("- a\n- b\n", "not a study"),
        ("a: [\n", "not valid YAML"),
        (MINIMAL.replace("mine/*.fits", "*.fits"), "Put quotes around"),
        (MINIMAL.replace("mine/*.fits", "{id}.fits"), "Put quotes around"),
        (MINIMAL + "    cuts: {log_mstar_msun: '> 9.5'}\n", "a lowest and a highest value"),
        ("simulations:\n  - images: a/*.fits\n", "without a leading `-`"),
        ("a: &a {x: 1}\nb: {<<: *a, y: hunter2, y: 2}\n", "line 2.*'y' is repeated"),
        ("seed: !!int hunter2\n", "does not suit its type"),
        ("name: [hunter2\nseed: 1\n", "line 2: not valid YAML"),
        ("name: " + "[" * 33 + "]" * 33, "nested more than 32"),
        ("a: &a [*a]\n", "nested more than"),
        ("name: !!python/object/apply:os.getcwd []\n", "not valid YAML"),
        ("training: {pairs: 1000000000}\n", "less than or equal to 100"),
        (MINIMAL.replace("mine/*.fits", "s3://key:hunter2@bucket/*.fits"), "environment"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path, text)
    assert "hunter2" not in str(caught.value)


def test_padded_numbers_dates_and_merged_keys_mean_what_they_seem_to(tmp_path):
    study = load(
        tmp_path,
        """
        name: 2026-01-31
        simulations:
          010: &shared {images: a/*.fits, redshift: 5e-2, rest_frame: yes}
          1e10: {images: c/*.fits, catalog: c.csv, cuts: {mass: [1e10, null]}}
          b: {<<: *shared, images: b/*.fits}
        fetch: {simulations: {b: {into: b, simulation: TNG50-1, snapshot: 072}}}
        """,
    )
    assert (study.name, list(study.simulations)) == ("2026-01-31", ["010", "1e10", "b"])
    assert study.fetch.simulations["b"].snapshot == 72
    assert study.simulations["b"].redshift == 0.05
    assert study.simulations["b"].rest_frame is True
    assert study.simulations["1e10"].cuts == {"mass": (1e10, None)}


@pytest.mark.parametrize("files", ["groups_095/*.hdf5", "fof_subhalo_tab_095.*.hdf5", "a/groups_131.*.hdf5"])
def test_a_group_catalogue_is_known_by_its_name(tmp_path, files):
    study = load(tmp_path, MINIMAL.replace("/data/mine.csv", files))
    assert study.simulations["mine"].catalog.format == "groupcat"
