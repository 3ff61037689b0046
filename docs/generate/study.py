"""Every key of a study, from the schema that editors use."""

import json
import re
from collections.abc import Iterator

from docs.generate.markdown import UNDESCRIBED, code_list, item
from llrjobs.study.schema import Json, study_schema

_TYPES = {"string": "text", "integer": "an integer", "number": "a number", "boolean": "true or false"}
_BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}
_FIRST = ("images", "fields", "particles", "snapshot")
_LARGEST_SHOWN = 2**31
"""A bound from here upwards only prevents an overflow."""


def keys() -> Iterator[str]:
    return _Page(study_schema()).paragraphs()


class _Page:
    """Has a section for each block of keys, under the name of the first key that leads to it."""

    def __init__(self, study: Json) -> None:
        self._blocks = {"": study} | {f"#/$defs/{name}": one for name, one in study["$defs"].items()}
        self._titles = {"": "Top-level keys"}
        self._name_blocks(study, "")

    def paragraphs(self) -> Iterator[str]:
        first_in: dict[str, str] = {}
        for reference, title in self._titles.items():
            block = self._blocks[reference]
            yield from (f"## {title}", block.get("description", UNDESCRIBED))
            names = sorted(block["properties"], key=lambda name: name not in _FIRST)
            items = {name: self._item(name, block) for name in names}
            repeated = [name for name, text in items.items() if text in first_in]
            if len(repeated) < 0.75 * len(items):  # a block with many keys of its own is given whole
                repeated = []
            yield "\n".join(text for name, text in items.items() if name not in repeated)
            if repeated:
                where = self._link(first_in[items[repeated[-1]]])
                yield f"It takes these keys as {where} does: {code_list(repeated)}."
            first_in = dict.fromkeys(items.values(), reference) | first_in

    def _name_blocks(self, block: Json, prefix: str) -> None:
        for name, key in block["properties"].items():
            for reference in _references(key):
                if reference not in self._titles and name != "defaults":
                    inner = self._blocks[reference]
                    kind = inner["properties"].get("format", {})
                    formats = [choice["const"] for choice in kind.get("anyOf", [kind]) if "const" in choice]
                    self._titles[reference] = f"`{prefix}{name}`" + "".join(f": {one}" for one in formats)
                    # The blocks of a catalogue belong to observed galaxies and simulations alike.
                    self._name_blocks(inner, "" if "catalog" in inner["properties"] else f"{prefix}{name}.")

    def _link(self, reference: str) -> str:
        title = self._titles[reference]
        anchor = re.sub(r"[^\w -]", "", title).replace(" ", "-")
        return f"[{title}](#{anchor})"

    def _item(self, name: str, block: Json) -> str:
        key = block["properties"][name]
        links = ", ".join(map(self._link, _references(key)))
        default = f"default `{json.dumps(key['default'])}`".replace('"', "") if "default" in key else ""
        facts = [
            _values(key),
            links and f"see {links}",
            default,
            "required" * (name in block.get("required", ())),
        ]
        return item(name, facts, key.get("description"))


def _references(key: Json) -> list[str]:
    return list(dict.fromkeys(re.findall(r"#/\$defs/\w+", json.dumps(key))))


def _values(value: Json) -> str:
    """Say in words what a key takes. Nulls and other spellings go unsaid."""
    match value:
        case {"anyOf": choices}:
            return ", or ".join(filter(None, dict.fromkeys(map(_values, choices))))
        case {"$ref": _} | {"type": "object"}:
            return "a mapping"
        case {"type": "array"}:
            return "a list"
        case {"enum": choices}:
            return f"one of {code_list(choices)}"
        case {"const": choice}:
            return f"`{choice}`"
        case {"type": "null"} | {"type": "string" | ["string", "integer"], "patternErrorMessage": _}:
            return ""
    usual = value["type"][0] if isinstance(value["type"], list) else value["type"]
    limits = {sign: value[bound] for bound, sign in _BOUNDS.items() if bound in value}
    bounds = [f"{sign} {limit:,g}" for sign, limit in limits.items() if limit < _LARGEST_SHOWN]
    bounds += [f"a multiple of {value['multipleOf']}"] if "multipleOf" in value else []
    return f"{_TYPES[usual]} {' and '.join(bounds)}".strip()
