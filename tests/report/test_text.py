"""Numbers round as a journal would have them, and users' text stays text."""

import math
import re

import pytest
from pydantic import ValidationError

from llrcore.report.canvas import label, pens
from llrcore.report.inputs import Analysis
from llrcore.report.text import latex, percent, slug, with_error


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
        ("Δ⟨x⟩", r"$\Delta\langle$x$\rangle$"),
    ],
)
def test_latex_prints_what_was_typed(text, escaped):
    assert latex(text) == escaped


@pytest.mark.parametrize("text", ["../../etc/passwd", "C:\\x", "", "星", "a" * 500, "a.png\0"])
def test_a_slug_is_a_harmless_file_name(text):
    assert re.fullmatch(r"[a-z0-9_]{0,40}", slug(text))


def test_a_label_keeps_both_ends_of_a_long_name():
    assert label("illustris-" + "x" * 50 + "-dust", 21) == "illustris-…xxxxx-dust"
    assert label("星\n") == "U+661FU+000A"


def test_two_dozen_simulations_have_different_lines():
    drawn = pens([str(index) for index in range(24)]).values()
    assert len({(pen.colour, pen.dashes) for pen in drawn}) == 26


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
