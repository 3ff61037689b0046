"""What is written as a table reads back unchanged."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.io.frames import to_csv
from llrcore.io.manifest import FolderWriter
from llrcore.io.tables.reading import read_table

AWKWARD = [
    *(
        "#1 fiducial",
        "# a",
        "NA",
        "nan",
        "None",
        "null",
        "#N/A",
        "--",
        "—",
        "-99",
        "-1",
        "007",
        "1e+5",
        "inf",
    ),
    *(
        "-AGN",
        "+AGN",
        "=1+1",
        "@x",
        "'-AGN",
        "''=x",
        "'",
        "True",
        "no",
        " a ",
        "a\xa0",
        "a,b",
        'a"b',
        '"',
        "a;b",
    ),
    *("a\n#b", "a\n\nb", "a\tb", "1000000000000000000", "1,234", "Ω_m 0.3", "|a|", "id", "a b"),
]


def written(folder, table):
    FolderWriter(str(folder), "key").write_table("table", table, csv=True)
    return [read_table(f"{folder}/table.{ending}", required=["id"]) for ending in ("csv", "parquet")]


def test_awkward_text_and_every_digit_of_a_number_come_back(tmp_path):
    rng = random.Random(0)
    samples = [[text] * 2 for text in AWKWARD] + [rng.sample([*AWKWARD, None, "plain"], 8) for _ in range(10)]
    for texts in samples:
        table = pd.DataFrame({"dataset": texts, "id": texts[::-1], "suite": texts}, dtype="str")
        table["llr"] = [rng.gauss(0, 1) * 10 ** rng.randint(-20, 12) for _ in texts]
        for found in written(tmp_path, table):
            pd.testing.assert_frame_equal(found, table, check_exact=True, obj=repr(texts))


def test_other_programs_see_only_the_guard_against_formulas():
    rows = csv.reader(io.StringIO(to_csv(pd.DataFrame({"id": AWKWARD, "x": np.nan})).decode()))
    guarded = [f"'{text}" if text.lstrip("'").startswith(tuple("=+-@")) else text for text in AWKWARD]
    assert list(rows) == [["id", "x"], *([text, ""] for text in guarded)]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", ["id,mass", '"id","mass"'])
def test_another_programs_blanks_stay_blank(tmp_path, quoting, header):
    with (path := tmp_path / "a.csv").open("w") as file:
        print(header, file=file)
        csv.writer(file, quoting=quoting).writerows([(-99, 1.5), ("a", 2.5)])
    assert read_table(str(path)).fillna("").to_dict("list") == {"id": ["", "a"], "mass": [1.5, 2.5]}


def test_a_quoted_id_that_a_spreadsheet_has_ruined_is_still_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text('id,mass\n"5,87E+17",1\n')
    with pytest.raises(InputError, match="lost digits"):
        read_table(str(path))


def test_a_dataset_named_like_a_comment_survives_other_writers(tmp_path):
    (path := tmp_path / "a.csv").write_text("dataset,id,llr\n#1 fiducial,a,1\n# a comment, here\nb,a,2\n")
    assert read_table(str(path), required=["id"])["dataset"].tolist() == ["#1 fiducial", "b"]
