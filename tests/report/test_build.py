"""Whole reports: their files, their behaviour on awkward results, and the page in a browser."""

import contextlib
import html
import io
import json
import os
import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from matplotlib.text import Text

from llrcore.columns import MORPHOLOGY
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.model.maps import Maps
from llrcore.report import canvas
from llrcore.report.build import build_report
from llrcore.report.contents import Contents
from llrcore.report.figures import figures
from llrcore.report.inputs import Look
from llrcore.report.text import separation, with_error
from llrcore.seeds import generator
from llrcore.stats.datasets import LeftOutError
from report.universe import (
    CATALOGUE,
    PROVENANCE,
    controls_of,
    figure_of,
    galaxies,
    maps_of,
    plate,
    results_of,
    suite_of,
    whole_run,
    with_rings,
)
from support import require

HOSTILE = r"_<script>x()</script> $\frac{$ 5% {{7*7}} ../星"
REQUIRED = ["dataset", "id", "llr", "mag", "re_arcsec", "sersic_n"]
ALWAYS = {"report.html", "figures/outliers", "paper/ranking.tex", "paper/methods.tex", "paper/methods.txt"}
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The report allows no script of its own, so this page holds it in a frame and inspects it from outside.
INSPECTOR = """<meta charset="utf-8"><iframe src="report.html" width="{width}" height="800" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
document.querySelector('pre').textContent = JSON.stringify({{
  title: page.querySelector('h1').innerText,
  sections: all('section').map(section => section.id),
  images: all('img').map(image => image.naturalWidth),
  scripts: all('script').length,
  links: all('a').map(link => Boolean(page.querySelector(link.getAttribute('href')))),
  sources: all('[src], link').map(element => (element.src || element.href).slice(0, 5)),
  ranking: all('#standings tbody tr').map(row => [...row.cells].map(cell => cell.textContent)),
  answerEnds: page.querySelector('#standings').getBoundingClientRect().bottom,
  points: all('#standings circle').map(point => point.getBoundingClientRect().left),
  open: all('#details > details[open]').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
}})"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def run():
    """A run with every optional part, and hostile text wherever a user can put it."""
    rng, loads = generator(0, "morphology"), []
    good, poor = suite_of([0, -60], suite=HOSTILE, parameter=HOSTILE)
    observed, *simulations = (
        with_rings(rows).assign(
            id=rows["id"] + HOSTILE,
            **{HOSTILE: rows["mag"]},
            **{name: rng.normal(size=len(rows)) for name in MORPHOLOGY},
        )
        for rows in (galaxies("observed", 300), good.assign(dataset="good"), poor.assign(dataset=HOSTILE))
    )
    observed.loc[0, "llr"] = -400

    def load(dataset, ids):
        loads.append((dataset, list(ids)))
        return maps_of(dataset, ids)

    analysis = {
        "subsets": {HOSTILE: {HOSTILE: [None, 16.5]}, f"{HOSTILE}?": {"is_central": 1}},
        "planes": [{"x": HOSTILE, "y": "re_arcsec"}],
        "variants": [["good", HOSTILE]],
        "resolution_runs": ["good", HOSTILE],
    }
    rejects = pd.DataFrame([{"dataset": HOSTILE, "source": HOSTILE, "reason": HOSTILE}])
    results = whole_run(
        observed,
        *simulations,
        analysis=analysis,
        name=HOSTILE,
        load_maps=load,
        rejects=rejects,
        findings=[Finding(HOSTILE, HOSTILE, severity, HOSTILE) for severity in ("warning", "note")]
        + [Finding(f"absent{HOSTILE}", HOSTILE, "blocking", HOSTILE)],
        provenance=PROVENANCE | {"study": {HOSTILE: HOSTILE}},
    )
    return results, list(build_report(results)), loads


def drawn(files):
    return {path.split("/")[1].split("_")[0] for path in files if path.endswith(".png")}


def test_every_figure_comes_as_png_pdf_and_table(run):
    results, pairs, _ = run
    files = dict(pairs)
    assert len(files) == len(pairs)
    assert drawn(files) >= {f"fig{n:02}" for n in range(1, 13)} | {f"figA{n}" for n in range(1, 5)}
    for entry in figures(Contents(results)):
        assert imread(io.BytesIO(files[f"figures/{entry.name}.png"])).std() > 0.02
        assert files[f"figures/{entry.name}.pdf"].startswith(b"%PDF")
        assert b"/Type3" not in files[f"figures/{entry.name}.pdf"]
        assert len(pd.read_parquet(io.BytesIO(files[f"figures/{entry.name}"].to_parquet())))


def test_users_text_stays_text(run):
    files = dict(run[1])
    for path in set(files) - ALWAYS:
        assert re.fullmatch(r"figures/\w+(\.png|\.pdf)?", path, re.ASCII)
    page = files["report.html"].decode()
    assert "<script" not in page
    assert HOSTILE in html.unescape(page)
    assert "SDSS" not in page
    for path in ("paper/ranking.tex", "paper/methods.tex"):
        text = files[path].decode("ascii")
        assert r"\frac" not in text
        bare = re.sub(r"\\.", "", text)
        assert not set(bare) & set("%_#")
        assert bare.count("{") == bare.count("}")
        assert bare.count("$") % 2 == 0


def test_images_are_read_once_for_each_dataset(run):
    assert sorted(dataset for dataset, _ in run[2]) == sorted(["observed", "twins", "good", HOSTILE])
    assert all(len(set(ids)) == len(ids) <= 40 for _, ids in run[2])


@pytest.mark.parametrize("width", [1200, 390])
def test_the_page_works_in_a_browser(run, tmp_path, width):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    require(browser, "Chromium is not on PATH")
    results, files = run[0], dict(run[1])
    (tmp_path / "report.html").write_bytes(files["report.html"])
    (tmp_path / "inspect.html").write_text(INSPECTOR.format(width=width))
    command = [browser, *BROWSER_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    done = subprocess.run(
        [*command, (tmp_path / "inspect.html").as_uri()], capture_output=True, check=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", done.stdout.decode())[1]))

    assert seen["title"] == HOSTILE
    assert seen["sections"] == ["suites", "simulations", "figures", "details"]
    # The ranking is in the overview, and each simulation has four pairs of galaxies.
    assert len(seen["images"]) == len(figures(Contents(results))) - 1 + 2 * 4
    assert min(seen["images"]) > 0
    assert set(seen["sources"]) == {"data:"}
    assert all(seen["links"])
    assert seen["scripts"] == seen["overflow"] == 0
    worst = results.comparison.ranking.iloc[1]
    assert seen["ranking"][1][:2] == ["2", HOSTILE]
    assert seen["ranking"][1][3:6] == [
        separation(worst["separation"], worst["separation_err"]),
        with_error(worst["delta_llr_matched"], worst["delta_llr_matched_err"]),
        "too smooth",
    ]
    assert seen["points"][0] + 50 < seen["points"][1]
    assert seen["answerEnds"] < (700 if width > 1000 else 1400)
    assert seen["open"] <= 1  # a second opinion that disagrees


def test_a_tiny_sample_that_cannot_be_matched_and_fails_a_control():
    observed, simulation = galaxies("observed", 43), galaxies("mock", 22, fainter=-5)
    datasets = (rows.drop(columns=CATALOGUE) for rows in (observed, simulation))
    files = dict(build_report(whole_run(*datasets, control_scores=controls_of(observed, empty_sky=90))))
    page = files["report.html"].decode()
    assert drawn(files) >= {"fig02", "figA1", "figA2", "figA3", "figA4"}
    assert "Figure 5. The size–mass plane.</strong> The observed galaxies have no values of log_mstar" in page
    assert "FAILED" in page
    assert "The comparison is inconclusive." in page
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page), re.IGNORECASE)


@pytest.mark.parametrize(
    "datasets",
    [
        pytest.param([galaxies("observed", 60)], id="no simulation"),
        pytest.param([galaxies("observed", 1), galaxies("a", 1)], id="one galaxy each"),
        pytest.param([galaxies(name, 30).assign(llr=0.0) for name in ("observed", "a")], id="constant LLR"),
        pytest.param(
            [galaxies(name, 30).assign(sersic_n=np.nan) for name in ("observed", "a")], id="no fits"
        ),
    ],
)
def test_the_barest_tables_give_a_report(datasets):
    files = dict(build_report(results_of(*(rows[REQUIRED] for rows in datasets), load_maps=maps_of)))
    assert set(files) >= ALWAYS | {"figures/fig02_llr_distributions.png"}
    assert set(files["figures/fig02_llr_distributions"]["dataset"]) == {
        rows["dataset"][0] for rows in datasets
    }


def test_row_order_and_a_users_matplotlibrc_change_no_byte():
    scores = pd.concat([galaxies("observed", 60), galaxies("a", 60)])[REQUIRED]
    first = dict(build_report(results_of(scores)))
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = matplotlib.rcParams.copy()
        for path, content in build_report(results_of(scores[::-1])):
            assert matplotlib.rcParams["font.size"] == before["font.size"]
            assert (
                content.equals(first[path]) if isinstance(content, pd.DataFrame) else content == first[path]
            )


def test_a_tile_shows_its_own_galaxy_with_y_upwards_and_positive_llr_red():
    def load(dataset, ids):
        pixels = np.zeros((len(ids), 32, 32))
        pixels[:, 16:] = np.array([int(identifier[1:]) % 2 for identifier in ids])[:, None, None]
        return Maps(pixels, 4 + 3 * pixels, np.full_like(pixels, 4))

    results = results_of(galaxies("observed", 300), load_maps=load)
    shown = plate(results, "fig08")
    odd = [int(identifier[1:]) % 2 == 1 for identifier in shown.table["id"]]
    assert 0 < sum(odd) < len(odd)
    for image, lit in zip(figure_of(shown).axes[0].images[: len(odd)], odd, strict=True):
        tiles = image.get_array().astype(int)
        assert (tiles[0, 0, 0] > tiles[-1, 0, 0]) == lit
        assert (tiles[0, 40, 0] - tiles[0, 40, 2] > 100) == lit


def test_the_page_says_where_the_second_opinion_disagrees():
    rng = generator(0, "gini")
    datasets = [
        galaxies(name, 300, shift=shift)[REQUIRED].assign(gini=rng.normal(gini, 0.05, 300))
        for name, shift, gini in (("observed", 0, 0.5), ("a", 0, 0.6), ("b", -60, 0.5))
    ]
    results = results_of(*datasets)
    page = dict(build_report(results))["report.html"].decode()
    for note in results.comparison.second_opinion["note"]:
        assert "but the separation" in note
        assert note in page


@pytest.mark.parametrize("width", [7.1, 3.3])
def test_with_many_simulations_every_figure_fits_a_page_and_clips_no_text(many, width):
    data = Contents(many, Look(width_inches=width, datasets=() if width > 4 else ["s3", "s9", "twins"]))
    plates = []
    for entry in figures(data):
        with contextlib.suppress(LeftOutError):
            plates.append((entry.name, entry.compose(data)))
    assert len(plates) > 20
    for name, composed in plates:
        figure = figure_of(composed, width)
        assert figure.get_figheight() < 10, name
        renderer = FigureCanvasAgg(figure).get_renderer()
        with canvas.styled():
            boxes = [one.get_window_extent(renderer) for one in figure.artists if isinstance(one, Text)]
        assert min(box.x0 for box in boxes) > -1, name
        assert max(box.x1 for box in boxes) < figure.bbox.x1 + 1, name
        if width > 4 and name.startswith("fig0"):
            assert "Only the best 12 of 14" in composed.caption
            assert not {"s0", "s1"} & set(composed.table["dataset"])


@pytest.fixture(scope="module")
def many():
    """Fourteen simulations, of which the first two are the worst."""
    datasets = [galaxies(f"s{n}", 150, shift=-150 if n < 2 else -2 * n) for n in range(14)]
    return whole_run(*map(with_rings, [galaxies("observed", 300), *datasets]))


def test_the_studys_order_and_colours_survive_a_new_simulation_and_a_selection():
    observed, names = galaxies("observed", 60), ["z", "m", "a"]
    simulations = [galaxies(name, 60, shift=-20 * (2 - index)) for index, name in enumerate(names)]
    two, three = (results_of(observed, *simulations[:count], order=names) for count in (2, 3))
    assert list(plate(three, "fig02").table["dataset"].unique()) == ["observed", *names]
    assert Contents(two).colours.items() < Contents(three).colours.items()
    assert Contents(three, Look(["a"])).colours == Contents(three).colours
    assert len(set(Contents(three).colours.values())) == 5


def test_a_look_reaches_the_figures_and_no_number(tmp_path):
    style = tmp_path / "journal.mplstyle"
    style.write_text(
        "font.family: STIXGeneral\nfigure.facecolor: ffffcc\ntext.usetex: True\nsavefig.bbox: tight"
    )
    results = results_of(*(galaxies(name, 80)[REQUIRED] for name in ("observed", "a")))
    look = Look(labels={"a": "Fiducial"}, colours={"a": "#ff00ff"}, style=str(style), width_inches=84 / 25.4)
    files = dict(build_report(results, look))
    pixels = imread(io.BytesIO(files["figures/ranking.png"]))[..., :3]
    np.testing.assert_allclose(pixels[0, 0], [1, 1, 0.8])
    assert (pixels == [1, 0, 1]).all(axis=-1).any()
    pdf = files["figures/ranking.pdf"]
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(84 / 25.4 * 72)
    assert b"STIXGeneral" in pdf
    assert b"Fiducial" in files["paper/ranking.tex"]
    pd.testing.assert_frame_equal(files["figures/fig02_llr_distributions"], plate(results, "fig02").table)


@pytest.mark.parametrize(
    ("look", "message"),
    [
        (Look(["c"]), "no dataset named 'c'. It has observed, a and b"),
        (Look(labels={"a": "b"}), "that of another dataset"),
        (Look(colours={"a": "red;x"}), "not a colour"),
        (Look(style="classic", width_inches=3), "12 pt is too large"),
        (Look(style="no-such-style"), "no readable .mplstyle file"),
    ],
)
def test_a_senseless_look_is_refused(look, message):
    with pytest.raises(InputError, match=message):
        Contents(results_of(*(galaxies(name, 9)[REQUIRED] for name in ("observed", "a", "b"))), look)
