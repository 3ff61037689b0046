"""The sentences claim what the tables show, and no more."""

import copy
import re

from llrcore.findings import Finding
from llrcore.report import paper, wording
from llrcore.report.contents import Contents
from llrcore.report.page import render_page
from llrcore.report.text import latex, with_error
from report.universe import PROVENANCE, controls_of, galaxies, results_of, whole_run

OBSERVED = galaxies("observed", 600)


def sentences(results):
    origin = wording.Origin(results)
    return (
        origin.controls_summary,
        wording.headline(results.comparison),
        " ".join(wording.pair_warnings(results.comparison, origin)),
    )


def methods(results):
    return paper.methods(Contents(results))


def test_a_clear_winner_is_named():
    controls, headline, pairs = sentences(
        whole_run(OBSERVED, galaxies("a", 600, shift=-60), galaxies("b", 600))
    )
    assert (
        controls
        == "All 3 gating controls that were run passed. Not run, for lack of their scores: “closure”."
    )
    assert headline == "b ranks first of 2."
    assert pairs.startswith("Every pair can be separated")


def test_a_tie_between_poor_simulations_is_called_both():
    first = galaxies("a", 600, shift=-60)
    _, headline, pairs = sentences(whole_run(OBSERVED, first, galaxies("b", 600, shift=-60)))
    assert "cannot be separated" in headline
    assert "None is shown to be consistent" in headline
    assert "cannot be separated" in pairs


def test_a_gap_below_a_control_shift_is_called_so():
    simulations = (galaxies("a", 600, shift=-30), galaxies("b", 600, shift=-60))
    results = whole_run(OBSERVED, *simulations, control_scores=controls_of(OBSERVED, psf_shift=-50))
    _, headline, pairs = sentences(results)
    assert "Its lead over b is smaller than errors in the mock observation" in headline
    assert "less than errors in the mock observation could cause" in pairs
    assert "Some gaps are smaller" in paper.latex_table(results.comparison, wording.Origin(results))


def test_a_failed_gate_follows_the_numbers_everywhere():
    simulations = (galaxies("a", 600), galaxies("b", 600, shift=-60))
    results = whole_run(OBSERVED, *simulations, control_scores=controls_of(OBSERVED, empty_sky=90))
    origin = wording.Origin(results)
    controls, headline, _ = sentences(results)
    assert headline == "The comparison is inconclusive."
    for text in (controls, methods(results), paper.latex_table(results.comparison, origin)):
        assert "1 of 3 gating controls failed" in text
    assert "do not quote" in origin.footnote


def test_a_bare_table_claims_no_survey_training_or_controls():
    results = results_of(OBSERVED, galaxies("a", 600), galaxies("b", 600, shift=-60))
    controls, _, pairs = sentences(results)
    assert "Not run" in controls
    assert "were not measured" in pairs
    assert "taken from a table of scores" in methods(results)
    assert "SDSS" not in methods(results)
    assert "omit cosmic variance" in methods(results)


def test_the_methods_follow_the_settings():
    toy = methods(whole_run(OBSERVED, galaxies("a", 321)))
    for fact in (
        "not real observations",
        "galaxy-llr 9.9.9",
        "8 filters",
        "1,400 steps of 16 images, by Adam",
        "a (321 galaxies)",
    ):
        assert fact in toy
    provenance = copy.deepcopy(PROVENANCE)
    provenance["reference"]["survey"] = {"name": "HSC", "band": "i", "pixel_scale_arcsec": 0.168}
    provenance["reference"]["training_seeds"] = [0, 1, 2]
    provenance["reference"]["network"]["lean"] = True
    provenance["reference"]["schedule"]["optimizer"] = "muon"
    real = methods(whole_run(OBSERVED, provenance=provenance))
    for fact in ("HSC i-band galaxies", "0.168″", "3 pairs of networks", "Unlike PixelCNN++", "by Muon"):
        assert fact in real
    assert "toy" not in real
    assert "Unlike PixelCNN++" not in toy


def page_methods_and_caption(results):
    origin = wording.Origin(results)
    page = render_page(Contents(results), [], [], "")
    return page, methods(results), paper.latex_table(results.comparison, origin)


def test_a_simulation_that_was_already_observed_is_called_uncontrolled():
    warning = Finding("b", "already_observed", "warning", "The images of b came with their own seeing.")
    datasets = (OBSERVED, galaxies("a", 200), galaxies("b", 200))
    results = whole_run(*datasets, findings=[warning])
    for text in page_methods_and_caption(results):
        assert warning.message in text
    assert "Twins and noise-free simulated galaxies were given" in methods(results)
    assert "Twins and simulated galaxies were given" in methods(whole_run(*datasets))


def test_notes_are_folded_on_the_page_and_only_counted_in_the_methods():
    notes = [Finding("a", "rejects", "note", f"/home/me/{index}.fits of a is empty.") for index in (1, 2)]
    page, text, caption = page_methods_and_caption(results_of(OBSERVED, galaxies("a", 200), findings=notes))
    folded = re.search('<details id="notes">(.*?)</details>', page, re.DOTALL)[1]
    assert all(note.message in folded for note in notes)
    assert f"lists {folded.count('<p>')} notes" in text
    assert "/home/me" not in text + caption


def test_blocking_findings_given_and_found_follow_the_numbers_everywhere():
    given = Finding("b", "units", "blocking", "The pixels of b are negative.")
    results = results_of(OBSERVED, galaxies("a", 600), galaxies("b", 600), galaxies("c", 9), findings=[given])
    page, *texts = page_methods_and_caption(results)
    assert page.index(given.message) < page.index("Too few galaxies: 9") < page.index("</header>")
    for text in texts:
        assert f"No verdict is given for b. {given.message}" in text
        assert "No verdict is given for c. Too few galaxies: 9" in text
    assert "do not quote" not in wording.Origin(results).footnote


def test_a_blocking_finding_about_the_sky_voids_the_report_as_a_failed_gate_does():
    given = Finding("observed", "no_sky", "blocking", "The sky fields are blank.")
    results = whole_run(OBSERVED, galaxies("a", 600), galaxies("b", 600, shift=-60), findings=[given])
    _, headline, pairs = sentences(results)
    page, text, caption = page_methods_and_caption(results)
    assert headline == "The comparison is inconclusive."
    assert "no pair of simulations can be separated" in pairs
    assert 'id="summary" class="notice failed"' in page
    assert "No verdict is given for any simulation. The sky fields are blank." in text
    assert "Not separable" not in caption
    assert "do not quote" in wording.Origin(results).footnote


def test_the_latex_table_holds_the_ranking():
    results = results_of(OBSERVED, galaxies("a_1 & 5%", 600, shift=-60), galaxies("far", 30, fainter=6))
    table = paper.latex_table(results.comparison, wording.Origin(results))
    _, first, second = (
        line.removesuffix(r" \\").split(" & ") for line in table.splitlines() if line.endswith("\\\\")
    )
    best = results.comparison.ranking.iloc[0]
    assert first[:3] == ["1", r"a\_1 \& 5\%", "600"]
    assert first[5] == latex(with_error(best["delta_llr_matched"], best["delta_llr_matched_err"]))
    assert first[7] == "too smooth"
    assert second[5:] == ["n/a", "n/a", "inconclusive"]
