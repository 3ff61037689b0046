"""The sentences claim what the tables show, and no more."""

import copy
import html
import re
import shutil
import subprocess

from llrcore.findings import Finding
from llrcore.report import paper, wording
from llrcore.report.contents import Contents
from llrcore.report.inputs import Look
from llrcore.report.text import latex, with_error
from llrcore.seeds import generator
from llrcore.stats.structure import RESIDUAL
from report.universe import (
    PROVENANCE,
    controls_of,
    galaxies,
    page_of,
    plate,
    results_of,
    suite_of,
    texts_of,
    whole_run,
    with_rings,
)
from support import require

OBSERVED = galaxies("observed", 600)


def sentences(results):
    data = Contents(results)
    return (
        data.origin.controls_summary,
        wording.headline(results.comparison, data.labels),
        " ".join(wording.pair_warnings(results.comparison, data.origin, data.labels)),
    )


def table_of(results, look=None):
    return paper.latex_table(Contents(results, look))


def rows_of(table):
    return [line.removesuffix(r" \\").split(" & ") for line in table.splitlines() if line.endswith("\\\\")]


def methods(results):
    return paper.methods(Contents(results))


def test_a_clear_winner_is_named():
    controls, headline, pairs = sentences(
        whole_run(OBSERVED, galaxies("a", 600, shift=-60), galaxies("b", 600))
    )
    assert (
        controls
        == "All 3 required controls that were run passed. Not run, for lack of their scores: “closure”."
    )
    assert headline == "b ranks first of 2 simulations, and is consistent with the observed galaxies."
    assert pairs.startswith("Every pair can be separated")


def test_a_consistent_simulation_is_named_even_behind_one_that_cannot_be_judged():
    comparison = whole_run(OBSERVED, galaxies("a", 600), galaxies("b", 600)).comparison
    first, second = comparison.ranking["dataset"]
    comparison.ranking["verdict"] = ["inconclusive", "consistent"]
    text = wording.headline(comparison, {first: "first", second: "second"})
    assert text.endswith("Consistent with the observed galaxies: second.")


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
    assert "Some gaps are smaller" in table_of(results)


def test_a_failed_gate_follows_the_numbers_everywhere():
    simulations = (galaxies("a", 600), galaxies("b", 600, shift=-60))
    results = whole_run(OBSERVED, *simulations, control_scores=controls_of(OBSERVED, empty_sky=90))
    origin = Contents(results).origin
    controls, headline, _ = sentences(results)
    assert headline == "The comparison is inconclusive."
    for text in (controls, methods(results), table_of(results)):
        assert "1 of 3 required controls failed" in text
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
    return page_of(results), methods(results), table_of(results)


def test_a_simulation_that_was_already_observed_is_called_uncontrolled():
    warning = Finding("b", "already_observed", "warning", "The images of b came with their own seeing.")
    datasets = (OBSERVED, galaxies("a", 200), galaxies("b", 200))
    results = whole_run(*datasets, findings=[warning])
    for text in page_methods_and_caption(results):
        assert warning.message in text
    assert "Twins and noise-free simulated galaxies were given" in methods(results)
    assert "Twins and simulated galaxies were given" in methods(whole_run(*datasets))


def test_notes_are_folded_on_the_page_and_only_counted_in_the_methods():
    notes = [
        Finding("observed", "rejects", "note", f"/home/me/{index}.fits of a is empty.") for index in (1, 2)
    ]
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
    assert "do not quote" not in Contents(results).origin.footnote


def test_a_blocking_finding_about_the_sky_voids_the_report_as_a_failed_gate_does():
    given = Finding("observed", "no_sky", "blocking", "The sky fields are blank.")
    results = whole_run(OBSERVED, galaxies("a", 600), galaxies("b", 600, shift=-60), findings=[given])
    _, headline, pairs = sentences(results)
    page, text, caption = page_methods_and_caption(results)
    assert headline == "The comparison is inconclusive."
    assert "no pair of simulations can be separated" in pairs
    assert page.index(given.message) < page.index('id="standings"')
    assert "No verdict is given for any simulation. The sky fields are blank." in text
    assert "Not separable" not in caption
    assert "do not quote" in Contents(results).origin.footnote


def test_the_latex_table_holds_the_ranking_and_no_rank_for_what_cannot_be_ranked():
    results = results_of(OBSERVED, galaxies("a_1 & 5%", 600, shift=-60), galaxies("far", 30, fainter=6))
    _, first, second = rows_of(table_of(results))
    best = results.comparison.ranking.iloc[0]
    assert first[:3] == ["1", r"a\_1 \& 5\%", "600"]
    assert first[4] == latex(with_error(best["delta_llr_matched"], best["delta_llr_matched_err"]))
    assert first[7] == "too smooth"
    assert "Unmatched is the share" in table_of(results)
    assert [second[0], *second[3:5], second[7]] == ["---", "n/a", "n/a", "inconclusive"]
    assert rows_of(table_of(results_of(OBSERVED, galaxies("far", 30, fainter=6))))[1][0] == "---"


def test_the_latex_table_of_a_large_suite_compiles_on_its_pages_with_a_short_caption(tmp_path):
    name = r"$\ε_{FB} & 5% [星]"
    members = (
        rows[["dataset", "id", "seed", "llr", "mag", "re_arcsec", "sersic_n", "suite", f"parameter_{name}"]]
        for rows in suite_of(range(-44, 46, 2), 80, parameter=name)
    )
    results = results_of(OBSERVED, *members, galaxies(name, 9))
    table = table_of(results)
    head, *rows = (row for index, row in enumerate(rows_of(table)) if row[0] != "Rank" or not index)
    assert head[2] == latex(name)
    assert {row[1]: row[2] for row in rows}["v0"] == "0.56"
    assert len(rows) == 46
    assert any(row[0].endswith(r"$^{\dagger}$") for row in rows)
    assert len(re.findall(r"\bv\d+", re.search(r"\\caption.*", table)[0])) <= 6

    body = table + paper.as_latex(methods(results))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[twocolumn]{{article}}\begin{{document}}\sloppy {body}\end{{document}}"
    )
    require(shutil.which("pdflatex"), "pdflatex is not on PATH")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stdout
    assert "Float too large" not in done.stdout
    assert not re.search(r"Overfull .* in paragraph at lines \d+--\d+\n *\[\]", done.stdout)


def test_the_first_screen_names_the_best_and_what_is_wrong_with_the_other():
    datasets = [with_rings(rows) for rows in (OBSERVED, galaxies("true", 600))]
    datasets.append(with_rings(galaxies("cored", 600), quiescent_centre=-2))
    page = html.unescape(page_of(results_of(*datasets)))
    first, rest = page.split("</header>")
    assert "true ranks first of 2 simulations, and is consistent" in first
    assert "Quiescent galaxies have less structure in their centres, within 2″." in first
    assert "Matched Δ⟨LLR⟩ is" not in first
    for term in ("twins", "LLR", "nats", "Δ⟨LLR⟩"):
        assert first.index(f"<dfn>{term}</dfn>") < first.index('id="standings"')

    true, cored = (
        re.search(rf"</i>{name}</h3>.*?</table>", rest, re.DOTALL)[0] for name in ("true", "cored")
    )
    assert "differs" not in true.partition("<table")[2]
    cells = re.findall(r"<td.*?</td>", re.search("<th>Structure</th>.*", cored)[0])
    assert ["differs" in cell for cell in cells[3:]] == [False] * 3 + [True, False, False]


def test_a_statistic_with_a_scale_but_no_radius_spans_its_row_of_the_grid():
    observed, rough = (
        rows.assign(
            **{name: generator(0, name, len(rows)).normal(size=len(rows)) for name in RESIDUAL.columns}
        )
        for rows in (with_rings(OBSERVED), with_rings(galaxies("rough", 500)))
    )
    rough[RESIDUAL.columns[0]] += 2
    results = results_of(observed, rough)
    fine, *others = re.findall("<th>Residual, .*", page_of(results))
    assert fine.count('colspan="3"') == fine.count("differs") == 3
    assert ["differs" in row for row in others] == [False, False]
    assert "Residual, <1.3″" in texts_of(plate(results, "differences"))


def test_a_short_diagnosis_keeps_each_subset_and_the_cause_once():
    size = "Matched Δ⟨LLR⟩ is −4.5 ± 0.6 nats, 3% of the gap; the separation is 2% of the twins'."
    assert wording.in_short(
        "Star-forming galaxies have less typical pixels at radii up to 8.7″; less structure at radii of "
        f"2–8.7″; less asymmetry. This resembles blur with particle noise. {size} Quiescent galaxies have "
        f"more asymmetry on scales of 1.3–2.6″. This resembles particle noise with blur. {size}"
    ) == (
        "Star-forming galaxies have less structure at radii of 2–8.7″. Quiescent galaxies have more "
        "asymmetry on scales of 1.3–2.6″. This resembles particle noise with blur."
    )


def test_a_note_on_a_simulation_is_in_its_own_section_and_empty_sections_are_absent():
    note = Finding("b", "rendering", "note", "Its particles were smoothed over 32 neighbours.")
    page = page_of(results_of(OBSERVED, galaxies("a", 200), galaxies("b", 200), findings=[note]))
    assert page.index('id="simulation-2"') < page.index(note.message) < page.index('id="figures"')
    assert not re.search('id="(suites|rejects|outliers|second-opinion)"', page)


def test_a_selection_keeps_the_runs_ranks_and_says_that_it_is_one():
    simulations = (galaxies("best", 600), galaxies("b", 600, shift=-30), galaxies("c", 600, shift=-70))
    results, look = results_of(OBSERVED, *simulations), Look(["c", "b"], {"b": "Run B"})
    table, page = table_of(results, look), page_of(results, look)
    assert [row[:2] for row in rows_of(table)[1:]] == [["2", "Run B"], ["3", "c"]]
    assert "2 of the 3 simulations" in table
    assert "Run B ranks first of the 2 shown" in page
    assert ">best<" not in page
