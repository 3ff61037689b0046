"""A drafted study as YAML. Users' text is quoted in values, and stays on its line in comments."""

import glob
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from llrjobs.study.blanks import FILL_IN, advice_for
from llrjobs.study.drafting.entry import Entry

_WIDTH = 100
_PATTERNS = ("images", "particles", "snapshot", "catalog.files")
_NEVER_SHARED = ("images", "particles", "snapshot", "layout", "catalog", "columns", "cuts", "id_pattern")
_BAND = (
    "Only the names of the images give their band, so this refuses a reference in another. For a survey "
    "other than SDSS, also give its `preset` or its `pixel_scale_arcsec`."
)


def study_text(entries: Mapping[str, Entry], folder: str, survey: Mapping[str, Any]) -> str:
    """Return the study of these simulations, for a file in a folder. They were read for this ``survey``."""
    shared = _shared(list(entries.values()))
    lines = _comment("A study of simulations, for `llr check` and `llr evaluate`.", 0)
    if any(FILL_IN in entry.keys.values() for entry in entries.values()):
        lines += _comment(f"Each {FILL_IN} is a fact that the files do not state. Replace them all.", 0)
    if any(entry.chosen_by_band for entry in entries.values()):
        lines += ["", *_comment(_BAND, 0), f"survey: {_scalar(dict(survey))}"]
    if shared.keys:
        lines += ["", *_comment("These hold for every simulation. Give one that differs its own key.", 0)]
        lines += ["defaults:", *_keys(shared, 1, folder)]
    lines += ["", "simulations:"]
    for name, entry in entries.items():
        own = {place: value for place, value in entry.keys.items() if place not in shared.keys}
        lines += [f"  {_scalar(name)}:", *_comment("\n".join([f"{entry.summary}.", *entry.notes]), 2)]
        lines += _keys(Entry(own, entry.comments), 2, folder)
        lines += ["    # parameters: {wind_energy: 1.0}"] * ("suite" in entry.keys)
        lines.append("")
    return "\n".join(lines)


def printable(text: str) -> str:
    return "".join(one if one.isprintable() else "?" for one in text)


def _shared(entries: list[Entry]) -> Entry:
    """Return the keys that several simulations all have alike. A mapping is inherited whole or not at all."""

    def under(entry: Entry, key: str) -> list[tuple[str, Any, str]]:
        places = (place for place in entry.keys if place.partition(".")[0] == key)
        return [(place, entry.keys[place], entry.comments[place]) for place in places]

    first, shared = entries[0], Entry()
    for key in dict.fromkeys(place.partition(".")[0] for place in first.keys) if entries[1:] else ():
        if key not in _NEVER_SHARED and all(under(one, key) == under(first, key) for one in entries):
            for place, value, comment in under(first, key):
                shared.put(place, value, comment)
    return shared


def _keys(entry: Entry, depth: int, folder: str) -> Iterator[str]:
    outer = list(dict.fromkeys(place.partition(".")[0] for place in entry.keys))
    opened = set()
    for place in sorted(entry.keys, key=lambda place: outer.index(place.partition(".")[0])):
        *parents, key = parts = place.split(".")
        if parents and parents[0] not in opened:
            opened.add(parents[0])
            yield f"{'  ' * depth}{parents[0]}:"
        value, comment, level = entry.keys[place], entry.comments[place], depth + len(parents)
        if value == FILL_IN:
            comment = f"{advice_for(parts) if key != 'id_pattern' else ''}\n{comment}"
        elif place in (*_PATTERNS, "catalog"):
            value = _relative(value, glob.escape(folder) if place in _PATTERNS else folder)
        yield from _comment(comment, level)
        yield f"{'  ' * level}{key}: {_scalar(value)}"


def _relative(path: str, folder: str) -> str:
    inside = path.removeprefix(f"{folder}/")
    return f"./{inside}" if inside.startswith("~") or inside == FILL_IN else inside


def _comment(text: str, depth: int) -> list[str]:
    """Wrap sentences. What is to be copied stays whole: code in backticks, and a line that is indented."""
    start, lines = f"{'  ' * depth}# ", []
    wrapper = textwrap.TextWrapper(_WIDTH - len(start), break_long_words=False, break_on_hyphens=False)
    for line in filter(None, map(printable, text.split("\n"))):
        tied = re.sub("`.*?`", lambda code: code[0].replace(" ", "\0"), line)
        lines += [line] if line.startswith(" ") else wrapper.wrap(tied)
    return [start + line.replace("\0", " ") for line in lines]


def _scalar(value: Any) -> str:
    """Return a value on one line."""
    style = '"' if isinstance(value, str) and not value.isprintable() else None
    options: dict[str, Any] = {"default_style": style, "width": 2**30, "allow_unicode": True}
    text: str = yaml.safe_dump(value, default_flow_style=True, **options)
    return text.removesuffix("\n...\n").strip("\n")
