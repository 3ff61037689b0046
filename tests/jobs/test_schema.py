"""The schema for editors accepts what the loader does, and flags what it can of the rest."""

import json
import re
import textwrap

import pytest
from jsonschema import Draft202012Validator

from llrcore.errors import InputError
from llrjobs.study.schema import EDITOR_LINE, study_schema
from llrjobs.study.settings import Study, load_study
from llrjobs.study.yamlfile import read_yaml
from support import REPOSITORY, llr

SCHEMA = study_schema()
FILES = sorted([*REPOSITORY.glob("examples/*.yaml"), *REPOSITORY.glob("tests/fixtures/*/study.yaml")])
# A block is a study unless it holds the chart's values. Most of a misspelt study's keys would still match.
BLOCKS = {
    f"{page.relative_to(REPOSITORY)}:{number}": text
    for page in sorted([REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")])
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    if set(re.findall(r"^\w+", text := textwrap.dedent(block), re.MULTILINE)) & set(Study.model_fields)
}


def simulation(keys):
    return f"simulations: {{a: {{images: a/*.fits, {keys}}}}}"


def particles(keys):
    return f"simulations: {{a: {{particles: a/*.hdf5, {keys}}}}}"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "study.yaml").write_text(text, "utf-8")
        return str(path)

    return save


def problems(path):
    as_json = json.loads(json.dumps(read_yaml(str(path))))
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(as_json)]


def test_the_command_prints_a_valid_schema():
    printed = llr("schema").stdout
    assert printed.isascii()
    assert json.loads(printed) == SCHEMA
    Draft202012Validator.check_schema(SCHEMA)


def test_every_key_and_block_is_described():
    for model in (SCHEMA, *SCHEMA["$defs"].values()):
        assert model.get("description"), model["title"]
        assert [name for name, key in model["properties"].items() if not key.get("description")] == []


def test_a_key_that_is_declared_again_has_its_own_description():
    observed, simulated = (
        SCHEMA["$defs"][name]["properties"] for name in ("ObservedEntry", "SimulationEntry")
    )
    assert "psField" in observed["psf"]["description"]
    assert "already hold" in simulated["psf"]["description"]


def test_an_editor_is_not_offered_the_gain_of_sdss_for_another_survey():
    assert "default" not in SCHEMA["$defs"]["Survey"]["properties"]["electrons_per_nmgy"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(REPOSITORY)))
def test_every_example_fits(path):
    assert problems(path) == []


@pytest.mark.parametrize("place", BLOCKS)
def test_every_study_in_the_manual_fits(saved, place):
    """An editor marks a blank that is still to be filled in."""
    assert bool(problems(saved(BLOCKS[place]))) == ("FILL_IN" in BLOCKS[place])


def test_the_manual_shows_a_study_that_points_at_the_schema():
    assert any(text.startswith(EDITOR_LINE) for text in BLOCKS.values())


@pytest.mark.parametrize(
    "text",
    [
        "observed: {images: a/*.fits}\nsky: {fields: b/*.fits}",
        "name:\nsurvey:\nobserved:\ndefaults:\nsimulations:\ntraining:\nanalysis:\nseed:",
        "name: 2027\nseed: 007",
        "name: 2027-01-31",
        "survey: hsc",
        "survey: Pan-STARRS",
        "survey: {preset: HSC, band: null, pixel_scale_arcsec: null}",
        "survey: {preset: null, band: 814, pixel_scale_arcsec: 5e-2}",
        simulation("hdu: SCI, plane: 2.0, rest_frame: 'yes', already_observed: 0"),
        simulation("catalog: a.csv, columns: {id: 0, mag: r, log_mstar_msun: {name: m, missing: [-1]}}"),
        simulation("catalog: {file: a.h5, table: 2}, cuts: {mass: [1e10, null]}"),
        simulation("catalog: {format: groupcat, files: a/*.hdf5, hubble: 0.704}"),
        simulation("catalog: {format: morphs, file: a.hdf5}"),
        particles("render: {views: z}, layout: {columns: {mass: 6}}"),
        particles("render: {views: [x, z]}"),
        particles("render: {views: 64}"),
        "defaults: {suite: a, parameters: {b: 1, c: 2}, already_observed: true}\n"
        + simulation("suite: null, parameters: {b: null}, already_observed: null"),
        "defaults: {catalog: a.csv, cuts: {b: [1, 2]}, columns: {id: c}, render: {views: 2}}\n"
        + particles("cuts: {b: null}, columns: {id: null}, render: {views: null}"),
        "simulations: {a: {redshift: 0.1, snapshots: {91: {images: a/*.fits, redshift: null}}}}",
        "analysis: {subsets: {a: {mag: [null, 16], is_central: true, kind: disc}}, planes: [{x: a, y: b}]}",
        simulation("label: 1") + "\nfetch: {simulations: {a: {into: a, simulation: TNG50-1, snapshot: 072}}}",
    ],
)
def test_it_accepts_each_spelling_that_the_loader_does(saved, text):
    load_study(saved(text))
    assert problems(saved(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "simulation: {}",
        "recipe: best",
        "test_fraction: 0.9",
        "seed: many",
        "survey: hcs",
        "survey: {bands: r}",
        "survey: {stamp_px: 100}",
        "observed: {imgs: a/*.fits}",
        "observed: [{images: a/*.fits, redshift: 0.1}]",
        "sky: {psf: stars}",
        "training: {epochs: 3}",
        "analysis: {planes: [{x: a, y: b, logx: true}]}",
        "fetch: {sdss: {into: a, release: dr7, relase: dr7}}",
        "simulations: [{images: a/*.fits}]",
        "simulations: {a: {snapshots: {91: {images: a/*.fits, suite: b}}}}",
        "defaults: {zero_point: 22.5}\n" + simulation("label: A"),
        simulation("twins: fit"),
        simulation("redshift: -1"),
        simulation("rest_frame: perhaps"),
        simulation("rest_frame: 2"),
        simulation("parameters: {wind: strong}"),
        simulation("catalog: {file: a.csv, tabel: 1}"),
        simulation("catalog: {format: groupcat, file: a.hdf5}"),
        simulation("catalog: a.csv, columns: {objID: id}"),
        simulation("catalog: a.csv, columns: {id: {name: a, units: deg}}"),
        simulation("catalog: a.csv, cuts: {mass: 9.5}"),
        particles("render: {views: 65}"),
        particles("render: {views: w}"),
        particles("render: {neighbors: 16}"),
        particles("layout: {columns: {Masses: mass}}"),
    ],
)
def test_it_flags_what_the_loader_refuses(saved, text):
    with pytest.raises(InputError):
        load_study(saved(text))
    assert problems(saved(text))
