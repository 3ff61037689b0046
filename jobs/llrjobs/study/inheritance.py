"""How a simulation inherits the keys of ``defaults``, and a snapshot those of its simulation."""

from collections.abc import Mapping, Sequence
from typing import Any

MERGED = ("columns", "cuts", "parameters", "render")


def inherited(parent: Mapping[str, Any], entry: Any) -> Any:
    """Return an entry with the keys of its parent. Its own come first, and a null removes one."""
    if not isinstance(entry, dict):
        return entry
    keys = {**parent, **entry}
    for key in MERGED:
        if isinstance(parent.get(key), dict) and isinstance(entry.get(key), dict):
            keys[key] = _without_nulls(parent[key] | entry[key])
    return _without_nulls(keys)


def written_at(study: Mapping[str, Any], place: Sequence[int | str]) -> Sequence[int | str]:
    """Return where a study's file has the key that a simulation or snapshot has at ``place``."""
    if len(place) < 3 or place[0] != "simulations":
        return place
    depth = 4 if place[2] == "snapshots" and len(place) > 4 else 2
    rest, owners = place[depth:], (place[:depth], place[:2], ("defaults",))
    for key in (rest[:2], rest[:1]):
        for owner in owners:
            if _has(study, (*owner, *key)):
                return (*owner, *rest)
    return place


def _without_nulls(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _has(values: Any, place: Sequence[int | str]) -> bool:
    if not place:
        return True
    return isinstance(values, dict) and place[0] in values and _has(values[place[0]], place[1:])
