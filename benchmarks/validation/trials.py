"""The work of a validation, in pieces that run in parallel. Each keeps its scores beside its reference."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation.kinds import DEFECTS, EARLY, TRUTHS
from benchmarks.validation.late import LATE
from benchmarks.validation.sensitivity import ALARM_SIZES, Contest
from benchmarks.validation.sets import Draw, saved
from benchmarks.validation.tuning import matched_sigmas, tune
from llrcore.arrays import Array
from llrcore.io.frames import stack
from llrjobs.api import Reference

IMPOSTORS = EARLY | LATE
KINDS = TRUTHS | DEFECTS | IMPOSTORS
_ALARM_TRIALS = 40


def one_thread() -> None:
    """Keep a worker's TensorFlow to one core."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def scores(draw: Draw, *, for_contest: bool = False) -> pd.DataFrame:
    """Return a set's table, with an impostor tuned first. A contest needs its pixels and statmorph too."""
    if not _kept(draw, "parquet").exists():
        kind, strength = KINDS[draw.name], 1.0
        if draw.name in IMPOSTORS:
            held_out = saved(draw.reference).held_out().scores()
            strength = tune(lambda tried: matched_sigmas(held_out, draw.scored(kind, tried)[0]))
        table, maps = draw.scored(kind, strength, morphology=for_contest)
        _kept(draw, "npy").parent.mkdir(exist_ok=True)
        if for_contest:
            np.save(_kept(draw, "npy"), [maps[name].pixels for name in table["id"]])
        saved(draw.reference).signed(table).assign(strength=strength).to_parquet(_kept(draw, "parquet"))
    return pd.read_parquet(_kept(draw, "parquet"))


def judged(draws: list[Draw], *, pooled: int = 0) -> pd.DataFrame:
    """Rank sets of one reference together, with the first ``pooled`` true ones also as one more."""
    tables = [scores(draw).assign(dataset=f"{draw.name} {draw.number}") for draw in draws]
    if pooled:
        truths = [scores(replace(draws[0], name="truth", number=number)) for number in range(pooled)]
        tables.append(stack(truths).assign(dataset="pooled 0"))
    comparison = Reference(draws[0].reference).compare(*tables)
    ranking = comparison.ranking
    ranking["kind"] = ranking["dataset"].str.split().str[0]
    return ranking.assign(gates_passed=bool(comparison.controls.query("gate")["passed"].all()))


def contest(draw: Draw) -> pd.DataFrame:
    """Return the galaxies that each method needs or, for the truth, its shares of false alarms by size."""
    reference, table = Reference(draw.reference), scores(draw)
    pixels: dict[str, Array] = {name: maps.pixels for name, maps in reference.maps().items()}
    pixels |= zip(table["id"], np.load(_kept(draw, "npy")), strict=True)
    rivals = Contest(reference.scores, saved(draw.reference).held_out().control_scores(), table, pixels)
    if draw.name in TRUTHS:
        found = {
            size: [rivals.alarms(one, size, _ALARM_TRIALS) for one in rivals.methods] for size in ALARM_SIZES
        }
        return pd.DataFrame.from_dict(found, "index", columns=list(rivals.methods))
    return pd.DataFrame({method: rivals.needed(method) for method in rivals.methods}, [draw.name])


def _kept(draw: Draw, extension: str) -> Path:
    return draw.reference.parents[1] / "sets" / f"{draw.name}-{draw.number}-{draw.count}.{extension}"
