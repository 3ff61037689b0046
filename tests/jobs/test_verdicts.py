"""From FITS files to verdicts, on a toy universe that is just large enough to give them."""

import pandas as pd
import pytest
import yaml

from llrjobs.runners.toy import write_toy_universe
from support import llr


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """About 300 galaxies a side give errors near 7 nats, against a margin near 30."""
    folder = tmp_path_factory.mktemp("verdicts")
    write_toy_universe(str(folder), seed=0, observed=750, simulated=300, workers=2)
    study = yaml.safe_load((folder / "study.yaml").read_text()) | {"test_fraction": 0.4}
    study["simulations"] = {name: study["simulations"][name] for name in ("structure-100", "structure-25")}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    printed = llr("run", folder / "study.yaml", "--out", folder / "out", "--workers", 2).stdout
    return folder / "out", printed


def test_the_true_simulation_is_consistent_and_the_smooth_one_is_too_smooth(run):
    out, printed = run
    ranking = pd.read_csv(out / "tables/ranking.csv")
    assert ranking[["dataset", "verdict", "rankable"]].to_numpy().tolist() == [
        ["structure-100", "consistent", True],
        ["structure-25", "too_smooth", True],
    ]
    assert [line.split()[-1] for line in printed.splitlines()[1:3]] == ["consistent", "too_smooth"]
    assert pd.read_csv(out / "tables/controls.csv").query("gate")["passed"].tolist() == [True] * 4
