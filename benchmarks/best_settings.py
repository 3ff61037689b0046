"""Choosing a baseline's settings: the fastest of those that are accurate enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchmarks.result import figure, markdown_table

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Trial(Generic[Settings]):
    """The processor time of a baseline at some settings, and its errors in percent."""

    settings: Settings
    ms: float
    errors: Sequence[float]


def fastest_within(trials: Sequence[Trial[Settings]], limits: Sequence[float]) -> Trial[Settings]:
    """Return the fastest trial with every error within its limit. Raise `ValueError` if there is none."""
    accurate = [one for one in trials if all(a <= b for a, b in zip(one.errors, limits, strict=True))]
    if not accurate:
        raise ValueError(f"no settings have errors within {limits}: {trials}")
    return min(accurate, key=lambda one: one.ms)


def trials_table(trials: Sequence[Trial[Settings]], *error_names: str) -> str:
    """List the trials in Markdown."""
    lines = ([str(one.settings), *map(figure, (one.ms, *one.errors))] for one in trials)
    return markdown_table(("Settings", "ms", *(f"{name}, %" for name in error_names)), lines)
