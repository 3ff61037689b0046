"""Synthetic results of known truth for the report's tests."""

import numpy as np
import pandas as pd
from matplotlib.text import Text

from llrcore.model.maps import Maps
from llrcore.report import canvas
from llrcore.report.contents import Contents
from llrcore.report.figures import figures
from llrcore.report.inputs import Analysis, Results
from llrcore.report.page import render_page
from llrcore.report.sections import sections
from llrcore.report.sheet import Sheet
from llrcore.seeds import generator
from llrcore.stats.comparison import compare
from llrcore.stats.structure import LLR_BY_RADIUS

RADII = (0.5, 2.0, 4.0, 8.0)
CATALOGUE = ["log_mstar_msun", "sfr_msun_yr", "is_central"]
PROVENANCE = {
    "study": {"name": "test"},
    "packages": {"galaxy-llr": "9.9.9"},
    "inputs": {"observed": {"files": 3, "digest": "abc"}},
    "reference": {
        "id": "f00d",
        "recipe": "default",
        "size": "small",
        "training_seeds": [0],
        "survey": {"name": "toy universe", "band": "r", "pixel_scale_arcsec": 0.396},
        "network": {"filters": 8, "blocks": 1, "dropout": 0.0, "likelihood": "mixture", "lean": False},
        "schedule": {"steps": 1400, "batch_size": 16, "learning_rate": 0.002, "optimizer": "adam"},
        "counts": {"train": 1800, "validation": 200, "test": 500, "sky_fields": 6},
    },
}


def galaxies(name, n, *, shift=0.0, fainter=0.0, scatter=0.3):
    """Return galaxies whose LLR grows with brightness; at a given magnitude its mean is moved by `shift`."""
    rng = generator(1, name)
    mag = rng.normal(16.5 + fainter, 0.7, n)
    mass = 10.3 - 0.5 * (mag - 16.5) + rng.normal(0, 0.15, n)
    quiescent = rng.random(n) < 0.4
    llr = 100 * 10 ** (-0.4 * (mag - 16.5)) * rng.lognormal(0, scatter, n) + shift
    logp = 4000 + 150 * (mag - 16.5) + rng.normal(0, 40, n)
    return pd.DataFrame(
        {
            "dataset": name,
            "id": [f"g{index:04}" for index in range(n)],
            "seed": 0,
            "llr": llr,
            "logp_observed": logp,
            "logp_sersic": logp - llr,
            "mag": mag,
            "re_arcsec": 3 * rng.lognormal(0, 0.4, n),
            "sersic_n": np.where(quiescent, 4, 1.3) * rng.lognormal(0, 0.3, n),
            "log_mstar_msun": mass,
            "sfr_msun_yr": np.where(quiescent, 0, 10 ** (mass - 10 + rng.normal(0, 0.25, n))),
            "is_central": (rng.random(n) < 0.6).astype(float),
        }
    )


def with_rings(rows, *, quiescent_centre=0.0):
    """Add the LLR by radius, with a shift in the centres of quiescent galaxies, in units of its scatter."""
    noise = generator(1, "rings", rows["dataset"][0]).normal(size=(3, len(rows)))
    noise[0] += quiescent_centre * (rows["sfr_msun_yr"] == 0)
    return rows.assign(**dict(zip(LLR_BY_RADIUS.columns, noise, strict=True)), map_pixel_arcsec=0.792)


def suite_of(shifts, n=300, suite="feedback", parameter="energy"):
    """Return variants of the same galaxies, whose parameter is 1 + shift / 100."""
    same = galaxies(suite, n)
    return [
        same.assign(dataset=f"v{index}", llr=same["llr"] + shift, suite=suite).assign(
            **{f"parameter_{parameter}": 1 + shift / 100}
        )
        for index, shift in enumerate(shifts)
    ]


def twins_of(observed):
    llr = -0.4 * observed["llr"]
    return observed.assign(dataset="twins", llr=llr, logp_sersic=observed["logp_observed"] - llr)


def controls_of(observed, *, empty_sky=0.0, psf_shift=-3.0):
    rows = observed[["dataset", "id", "seed", "llr", "logp_observed", "logp_sersic"]]
    noise = generator(1, "controls").normal(0, 1, len(rows))
    return pd.concat(
        [
            rows.assign(dataset="training"),
            rows.assign(dataset="empty_sky", llr=empty_sky + noise),
            rows.assign(dataset="psf_width", llr=rows["llr"] + psf_shift + noise),
        ]
    )


def profiles_of(scores, defect=lambda rows, radius: 0.0):
    """Return ring means that grow with brightness, plus whatever `defect` plants."""
    rng = generator(1, "profiles")
    return pd.concat(
        scores[["dataset", "id"]].assign(
            radius_arcsec=radius,
            llr_per_pixel=(17 - scores["mag"]) / radius
            + rng.normal(0, 0.1, len(scores))
            + defect(scores, radius),
        )
        for radius in RADII
    )


def maps_of(dataset, ids):
    """Return blobs with noise, each of which depends only on its dataset and ID."""
    radius = np.hypot(*(np.indices((32, 32)) - 15.5))
    layers = []
    for identifier in ids:
        rng = generator(1, dataset, identifier)
        pixels = rng.uniform(0.1, 0.6) * np.exp(-radius / rng.uniform(1, 3)) + rng.normal(0, 0.003, (32, 32))
        logp = 4.5 - 6 * pixels - rng.exponential(0.4, (32, 32))
        layers.append((pixels, logp, logp - 15 * pixels * rng.normal(0.3, 1, (32, 32))))
    return Maps(*np.array(layers, np.float32).swapaxes(0, 1))


def results_of(*datasets, analysis=None, name="test", findings=(), order=(), **parts):
    scores = pd.concat(datasets, ignore_index=True)
    analysis = Analysis.model_validate(analysis or {})
    comparison = compare(
        scores,
        control_scores=parts.get("control_scores"),
        subsets=analysis.subsets,
        findings=findings,
        order=order,
    )
    return Results(name=name, scores=scores, comparison=comparison, analysis=analysis, seed=0, **parts)


def whole_run(observed, *simulations, **options):
    """Return results with every optional part, as a pipeline run gives them."""
    datasets = (observed, twins_of(observed), *simulations)
    steps = np.arange(100, 1500, 100)
    history = pd.concat(
        pd.DataFrame(
            {
                "network": network,
                "seed": 0,
                "step": steps,
                "train_nats_per_pixel": 4 - 30 / steps,
                "validation_nats_per_pixel": 3.98 - 30 / steps,
            }
        )
        for network in ("observed", "sersic")
    )
    parts = {
        "control_scores": controls_of(observed),
        "profiles": profiles_of(pd.concat(datasets, ignore_index=True)),
        "load_maps": maps_of,
        "history": history,
        "rejects": pd.DataFrame([{"dataset": "observed", "source": "a.fits", "reason": "too small"}]),
        "provenance": PROVENANCE,
    }
    return results_of(*datasets, **parts | options)


def plate(results, name, look=None):
    """Compose the figure whose name starts so."""
    data = Contents(results, look)
    (entry,) = (entry for entry in figures(data) if entry.name.startswith(name))
    return entry.compose(data)


def figure_of(composed, width=7.1):
    with canvas.styled():
        sheet = Sheet(width)
        return sheet.finish(composed.draw(sheet), "")


def texts_of(composed):
    return [one.get_text() for one in figure_of(composed).findobj(Text) if one.get_text()]


def page_of(results, look=None):
    """Return the page without its figures."""
    data = Contents(results, look)
    return render_page(data, sections(data), [], [], pd.DataFrame())
