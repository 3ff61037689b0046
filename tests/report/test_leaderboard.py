"""The leaderboard's page, from stored tables alone."""

import base64
import io
import os
import re
from types import SimpleNamespace

import numpy as np
from matplotlib.image import imread

from llrjobs.pipeline.plan import Task
from llrjobs.schedule import leaderboard
from llrjobs.schedule.discover import Standing
from llrjobs.schedule.releases import MARKER, Release
from report.universe import PROVENANCE, galaxies, results_of

DAY = 86_400


def scored(folder, name, day, *simulations):
    (folder / name).mkdir()
    (folder / name / MARKER).touch()
    os.utime(folder / name / MARKER, (day * DAY, day * DAY))
    task = Task(key=name, folder=f"{folder}/{name}/tables")
    writer = task.writer()
    writer.write_all(results_of(galaxies("observed", 300), *simulations).comparison.tables().items())
    writer.finish()
    plan = SimpleNamespace(out=f"{folder}/{name}", tasks={"compare": [task]})
    return Standing(Release(name, f"{folder}/{name}"), "scored", plan=plan)


def test_realism_over_releases_follows_their_days_and_then_their_numbers(tmp_path):
    shifts = {("v10", 2): 0, ("v9", 2): -30, ("zero", 1): -70}
    entries = [
        scored(tmp_path, *release, galaxies("<b>", 300, shift=shift)) for release, shift in shifts.items()
    ]
    reference = SimpleNamespace(key="key", provenance=lambda: PROVENANCE["reference"] | {"name": "toy"})
    watch = SimpleNamespace(out=f"{tmp_path}/board", folder=f"{tmp_path}/board/key", reference=reference)
    leaderboard.publish(watch, [])
    assert "No release has been scored" in (tmp_path / "board/leaderboard.html").read_text()
    leaderboard.publish(watch, entries)

    page = (tmp_path / "board/leaderboard.html").read_text()
    assert "v10 / &lt;b&gt; has the smallest separation" in page
    assert 'href="key/releases/v9/report.html"' in page
    pixels = imread(io.BytesIO(base64.b64decode(re.search(r"png;base64,([^\"]*)", page)[1])))
    rows, columns = np.nonzero(
        np.abs(pixels[:300, :, :3] - np.array([0, 0x72, 0xB2]) / 255).max(axis=-1) < 0.1
    )
    heights = [-rows[np.abs(columns - at) < 4].mean() for at in np.linspace(columns.min(), columns.max(), 3)]
    assert heights[0] > heights[1] + 20 > heights[2] + 40
