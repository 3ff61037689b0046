"""Numbers round as a journal would have them, and users' text stays text."""

import math
import re

import pytest
from pydantic import ValidationError

from llrcore.report.canvas import labels
from llrcore.report.inputs import Analysis
from llrcore.report.text import latex, listed, percent, shortened, slug, with_error
from llrcore.seeds import generator


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (-49.672, 1.853, "−49.7 ± 1.9"),
        (1546.2, 317.4, "+1546 ± 317"),
        (0.01234, 0.0051, "+0.0123 ± 0.0051"),
        (-0.01, 6.4, "0.0 ± 6.4"),
        (3.0, math.nan, "+3 ± n/a"),
        (math.nan, 1.0, "n/a"),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, text):
    assert with_error(value, error) == text


def test_a_part_is_never_rounded_to_none_or_all():
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a_b & 5% #1", r"a\_b \& 5\% \#1"),
        ("$$", r"\${}\${}"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("Sérsic\n\nΛCDM 星", r"S\'{e}rsic  $\Lambda$CDM U+661F"),
        ("χ≥10⁵ M☉", r"$\chi\geq$10${}^{5}$ M${}_{\odot}$"),
        ("Δ⟨x⟩", r"$\Delta\langle$x$\rangle$"),
    ],
)
def test_latex_prints_what_was_typed(text, escaped):
    assert latex(text) == escaped


@pytest.mark.parametrize("text", ["../../etc/passwd", "C:\\x", "", "星", "a" * 500, "a.png\0"])
def test_a_slug_is_a_harmless_file_name(text):
    assert re.fullmatch(r"[a-z0-9_]{0,40}", slug(text))


def test_a_label_keeps_both_ends_of_a_long_name():
    assert labels(["illustris-" + "x" * 50 + "-dust", "星\n"], 21) == [
        "illustris-…xxxxx-dust",
        "U+661FU+000A",
    ]


def test_names_that_differ_in_the_middle_show_where():
    first, second = shortened([f"snapshot_099_halo_{number}_camera_0_r_band" for number in (417, 982)], 14)
    assert "417" in first
    assert "982" in second


def test_different_texts_are_never_cut_to_one_label():
    rng = generator(0, "labels")
    for _ in range(300):
        stem, limit = "".join(rng.choice(list("ab…#1"), 30)), int(rng.integers(5, 20))
        texts = [
            f"{stem[:at]}{rng.integers(3)}{stem[at:]}"[: rng.integers(4, 90)]
            for at in rng.integers(30, size=12)
        ]
        short = shortened(texts, limit)
        assert len(set(short)) == len(set(texts)) == len(set(zip(short, texts, strict=True)))
        assert max(map(len, short)) <= limit


def test_a_long_list_is_counted():
    assert [listed("abcde"[:count], most=3) for count in (1, 3, 5)] == [
        "a",
        "a, b and c",
        "a, b and 3 others",
    ]


@pytest.mark.parametrize(
    "block",
    [
        {"plains": []},
        {"variants": [["a", "a"]]},
        {"variants": [["a", "b", "c"]]},
        {"resolution_runs": ["a"]},
        {"planes": [{"x": "mag", "y": "re_arcsec", "bins": 1}]},
    ],
)
def test_a_senseless_analysis_block_is_refused(block):
    with pytest.raises(ValidationError):
        Analysis.model_validate(block)
