from dataclasses import asdict

import pytest

from llrcore.model.spec import network_spec
from llrcore.observe.recipes import training_schedule
from llrcore.reference import SavedReference
from llrjobs.study.settings import Study
from support import REPOSITORY


@pytest.mark.parametrize("galaxies", [1, 3000, 19_200])
def test_a_small_sample_is_trained_as_the_stored_references_were(galaxies):
    stored = SavedReference.at(str(REPOSITORY / "tests/fixtures/version-2/reference"))
    assert training_schedule("default", "small", galaxies) == stored.method.schedule
    assert asdict(stored.network_spec()) == stored.provenance()["network"]


@pytest.mark.parametrize(
    ("size", "galaxies", "steps"),
    [
        ("small", 19_201, 1300),
        ("small", 32_000, 2000),
        ("small", 10**7, 4800),
        ("full", 100, 600),
        ("full", 32_000, 5000),
        ("full", 10**7, 20_000),
    ],
)
def test_the_steps_follow_the_sample_between_bounds(size, galaxies, steps):
    assert training_schedule("default", size, galaxies).steps == steps


@pytest.mark.parametrize("galaxies", [100, 10**6])
def test_the_papers_training_is_as_published_whatever_the_sample(galaxies):
    schedule, spec = training_schedule("paper", "full", galaxies), network_spec("gaussian", "full", sky_rms=0)
    assert (schedule.steps, schedule.batch_size, schedule.learning_rate) == (1_000_000, 64, 3e-6)
    assert (schedule.optimizer, spec.filters, spec.dropout, spec.lean) == ("adam", 64, 0.5, False)


def test_the_default_full_network_is_lean_and_trained_by_muon():
    assert network_spec("mixture", "full", sky_rms=0).lean
    assert training_schedule("default", "full", 2000).optimizer == "muon"


def test_a_study_counts_only_its_training_share_and_its_own_keys_override():
    assert Study().schedule(64_000).steps == 48_000 / 16
    assert Study(test_fraction=0.45).schedule(64_000).steps == 32_000 / 16
    schedule = Study(training={"steps": 7, "learning_rate": 0.5}).schedule(64_000)
    assert (schedule.steps, schedule.batch_size, schedule.learning_rate) == (7, 16, 0.5)
