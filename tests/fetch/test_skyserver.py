"""`llr init sdss`: the query, the sample and the folder."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.errors import InputError, TemporaryError
from llrjobs.cli.init_sdss import sdss
from llrjobs.fetch import sdss_sample
from llrjobs.study.settings import load_study
from sdss_archive import ERROR_PAGE, SAS, SEARCH, SkyServer, spectra
from web_archive import Answer


@pytest.fixture
def skyserver(server):
    server.files[SEARCH] = SkyServer(spectra(200, field=np.arange(200) * 4))
    return server.files[SEARCH]


@pytest.fixture
def init(server, skyserver, tmp_path):
    def run(name="study", **options):
        addresses = {"skyserver": f"{server.url}/dr17", "sas": f"{server.url}/{SAS}"}
        sdss(str(tmp_path / name), **addresses | options)
        return pd.read_csv(tmp_path / name / "sample.csv", dtype={"id": "str"})

    return run


def test_one_query_gives_a_study_and_its_size_and_no_image(init, server, tmp_path, capsys):
    assert len(init(galaxies=150)) == 150
    assert [path.partition("?")[0] for path in server.asked] == [SEARCH]
    said = capsys.readouterr().out
    assert "Found 200 galaxies that pass the cuts, and drew 150" in said
    # 150 starts of 2.3 MB, kept as 89.5 kB each, and 100 whole fields of 3.9 MB
    assert "about 735.0 MB to download and 403.4 MB to keep" in said
    assert load_study(str(tmp_path / "study/study.yaml")).fetch.sdss.url == f"{server.url}/{SAS}"


@pytest.mark.parametrize(
    ("column", "kept", "dropped"),
    [
        ("z", [0.033, 0.055], [0.0329, 0.0551, -9999]),
        ("lgm_tot_p50", [9.5, 11.8], [9.49, -1, -9999, 99]),
        ("petroMag_r", [14.11, 17.86], [14.09, 17.88, -9999]),  # before 0.1 mag of extinction is removed
        ("class", ["GALAXY"], ["QSO", "STAR"]),
        ("zWarning", [0], [4]),
        ("reliable", [1], [0]),
        ("sciencePrimary", [1], [0]),
        ("mode", [1], [2]),
        ("type", [3], [6]),
    ],
)
def test_the_cuts(init, skyserver, column, kept, dropped):
    skyserver.rows = spectra(len(kept + dropped), **{column: kept + dropped})
    assert init()["id"].tolist() == skyserver.rows["objID"][: len(kept)].astype("str").tolist()


def test_a_position_is_that_of_the_galaxy_and_not_of_its_fibre(init, skyserver):
    skyserver.rows = spectra(1, ra=150.5, dec=-1.25)
    assert init()[["ra_deg", "dec_deg"]].to_numpy().tolist() == [[150.5, -1.25]]


def test_a_galaxy_without_an_sfr_stays_and_the_rest_are_linear(init, skyserver):
    skyserver.rows = spectra(6, sfr_tot_p50=[1, -1, -3, -99, -9999, 9999])
    np.testing.assert_allclose(init()["sfr_msun_yr"], [10, 0.1, 0.001, np.nan, np.nan, np.nan])


def test_a_galaxy_counts_once_whatever_its_spectra_and_detections(init, skyserver):
    ids = 1237661382772195474 + np.array([0, 0, 1, 2])
    skyserver.rows = spectra(4, objID=ids, ra=[1, 1, 2, 2 + 1 / 3600], z=[0.04, 0.041, 0.042, 0.043])
    assert init()[["id", "redshift"]].to_numpy().tolist() == [[str(ids[0]), 0.04], [str(ids[2]), 0.042]]


def test_a_limit_on_rows_changes_nothing(init, skyserver):
    again = skyserver.rows.assign(specObjID=skyserver.rows["specObjID"] + 1000, z=0.05)
    skyserver.rows = pd.concat([skyserver.rows, again])
    whole = init("whole", galaxies=60)
    skyserver.row_limit = 57  # so some pages end between two spectra of one galaxy
    pd.testing.assert_frame_equal(init("paged", galaxies=60), whole)
    assert len(skyserver.queries) == 1 + 7


def test_the_sample_follows_from_the_seed_alone_and_grows_by_adding(init, skyserver):
    first = set(init("first", galaxies=50)["id"])
    assert set(init("other seed", galaxies=50, seed=1)["id"]) != first
    assert set(init("larger", galaxies=90)["id"]) > first
    shuffled = pd.DataFrame({"id": skyserver.rows["objID"].astype("str").sample(frac=1, random_state=0)})
    assert set(sdss_sample.drawn(shuffled, 50, 0)["id"]) == first


def test_every_galaxy_is_as_likely_and_neighbours_are_not_drawn_together():
    galaxies, seeds = pd.DataFrame({"id": spectra(100)["objID"].astype("str")}), 400
    chosen = np.array([galaxies["id"].isin(sdss_sample.drawn(galaxies, 20, n)["id"]) for n in range(seeds)])
    chi2 = ((chosen.sum(axis=0) - 0.2 * seeds) ** 2 / (0.2 * 0.8 * seeds)).sum()
    assert 0.001 < stats.chi2.cdf(chi2 * 99 / 100, 99) < 0.999
    together = (chosen[:, 1:] & chosen[:, :-1]).mean()
    assert together == pytest.approx(20 * 19 / (100 * 99), abs=0.004)  # 4σ


HEADER = "#Table1\nid,ra_deg,dec_deg,run,rerun,camcol,field,redshift,log_mstar_msun,log_sfr,matches\n"
ROW = "1237661382772195474,1.5,2.5,3704,301,3,91,0.04,10.1,0.2,200\n"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (ERROR_PAGE, "Skyserver Error An error occured Timeout expired"),
        (Answer(b'{"ErrorCode":500,"ErrorMessage":"Invalid column name \'z\'."}', 500), "column name 'z'"),
        (Answer(b"<html><body><h1>503 Service Unavailable</h1></body></html>", 503), "answers 503"),
        (b"#Table1\nerror_message\nERROR: Maximum 60 queries allowed per minute.\n", "Maximum 60 queries"),
        (b"", "it gives no reason"),
        (b"\x1b[2J" + b"word " * 9000, r"\(\[2Jword [a-z ]{,300}\)"),
        ((HEADER + ROW + ROW[:30]).encode(), "cut short"),
        ((HEADER + ROW + ROW[:-2]).encode(), "cut short"),
        (Answer((HEADER + ROW * 9).encode(), sent=len(HEADER + ROW)), "the connection failed"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_error_is_tried_again_and_then_explained(init, skyserver, tmp_path, answer, message):
    skyserver.errors = [answer] * 6
    with pytest.raises(TemporaryError, match=message):
        init()
    assert not (tmp_path / "study").exists()
    assert (len(skyserver.errors), len(init())) == (1, 200)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (HEADER + ROW, "the same rows"),
        (HEADER + ROW.replace("1237661382772195474", "1.237661E+18"), "garbled"),
    ],
    ids=["repeated", "rounded"],
)
def test_a_table_that_makes_no_sense_is_refused(init, skyserver, answer, message):
    skyserver.errors = [answer.encode()] * 9
    with pytest.raises(TemporaryError, match=message):
        init()


def test_a_wrong_address_or_an_empty_answer_is_refused(init, server, skyserver):
    with pytest.raises(InputError, match=r"404\. Check --skyserver"):
        init(skyserver=f"{server.url}/dr99")
    with pytest.raises(InputError, match="--sas: expected a URL"):
        init(sas="mirror")
    skyserver.rows = spectra(3, z=0.2)
    with pytest.raises(InputError, match="no galaxy that passes"):
        init()


def test_the_same_command_keeps_a_study_and_another_replaces_nothing(init, skyserver, tmp_path):
    init(galaxies=60)
    edited = (study := tmp_path / "study/study.yaml").read_text() + "test_fraction: 0.3\n"
    study.write_text(edited)
    assert (len(init(galaxies=60)), len(skyserver.queries)) == (60, 1)
    with pytest.raises(InputError, match="give its options again: `llr init sdss DIR --galaxies 60 --seed 0"):
        init()
    assert study.read_text() == edited

    study.unlink()  # as if the command had been killed before its last file
    with pytest.raises(InputError, match=r"sample\.csv is not this study's"):
        init(galaxies=70)
    assert (len(init(galaxies=60)), study.exists()) == (60, True)

    study.write_text("name: mine\n")
    with pytest.raises(InputError, match=r"is another study\. Choose another folder\.$"):
        init()
