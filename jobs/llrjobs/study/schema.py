"""The JSON Schema of a study, for editors and the manual.

It accepts every spelling that the loader does, and flags unknown keys and values out of range. Only the
loader checks one key against another.
"""

import ast
import inspect
import json
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from llrcore.columns import MAPPED
from llrcore.simulations.particles.layout import COLUMNS
from llrcore.simulations.rendering.settings import MOST_VIEWS
from llrcore.surveys.settings import PRESETS
from llrjobs.study.inheritance import MERGED
from llrjobs.study.settings import Study

SCHEMA_FILE = "study.schema.json"
EDITOR_LINE = f"# yaml-language-server: $schema={SCHEMA_FILE}"
"""As a study's first line, this points an editor at the schema beside it."""

Json = dict[str, Any]

_NULL = {"type": "null"}
_TEXT = {"type": ["string", "number"]}
# YAML parsers differ on 072, 1e10 and yes. Some leave them as text, which the loader reads as they are meant.
_NUMBER_AS_TEXT = {"pattern": r"^[-+]?[\d_.]+([eE][-+]?\d+)?$", "patternErrorMessage": "Expected a number."}
_BOOLEAN_WORDS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "0", "1")


def schema_text() -> str:
    """Return the schema as JSON, in ASCII so that no shell's encoding can damage it."""
    return json.dumps(study_schema(), indent=2) + "\n"


def study_schema() -> Json:
    """Return the schema. Where a value has several types, the first is the usual one."""
    schema = Study.model_json_schema(schema_generator=_AsWritten)
    _add_short_forms(schema["properties"], schema["$defs"])
    for model in (schema, *schema["$defs"].values()):
        for name, key in model["properties"].items():
            if name in MERGED and "additionalProperties" in key:  # a null removes an inherited entry
                _allow(key["additionalProperties"], _NULL)
            if name not in model.get("required", ()):
                _allow(key, _NULL)
    return {"$schema": _AsWritten.schema_dialect} | schema


class _AsWritten(GenerateJsonSchema):
    """Describes each key by its docstring, and converts scalars as the loader does."""

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Json:
        model, described = super().model_schema(schema), _descriptions(schema["cls"])
        for name, key in model["properties"].items():
            key |= {"description": described[name]} if name in described else {}
            if not isinstance(key.get("default"), str | int | float):
                key.pop("default", None)
        return model

    def tagged_union_schema(self, schema: Any) -> Json:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def str_schema(self, schema: Any) -> Json:
        return super().str_schema(schema) | _TEXT

    def int_schema(self, schema: Any) -> Json:
        return super().int_schema(schema) | {"type": ["integer", "string"]} | _NUMBER_AS_TEXT

    def float_schema(self, schema: Any) -> Json:
        return super().float_schema(schema) | {"type": ["number", "string"]} | _NUMBER_AS_TEXT

    def bool_schema(self, schema: Any) -> Json:
        digits = {"type": ["string", "integer"], "minimum": 0, "maximum": 1}
        return {"anyOf": [{"type": "boolean"}, _spellings(_BOOLEAN_WORDS, "true or false") | digits]}


def _descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Return each key's docstring. Pydantic's own option would read them at every start of every worker."""
    found = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        definition: Any = ast.parse(inspect.getsource(owner)).body[0]
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


def _add_short_forms(study: Json, models: Json) -> None:
    """Add what the validators expand before any type is checked."""
    for name in ("observed", "sky"):
        _allow(study[name], study[name]["items"])
    study["defaults"] = {"description": study["defaults"]["description"], "$ref": "#/$defs/SimulationEntry"}

    survey = models["Survey"]["properties"]
    presets = _spellings(PRESETS, f"one of {', '.join(PRESETS)}", between="[ -]*")
    _allow(study["survey"], {"enum": list(PRESETS)}, presets)
    _allow(survey["preset"], presets)
    # These defaults are those of SDSS r, which an editor would fill in for any survey.
    for name in survey.keys() - {"stamp_px"}:
        survey[name].pop("default", None)

    for keys in (model["properties"] for model in models.values() if "catalog" in model["properties"]):
        _allow(keys["catalog"], {"type": "string"})
        _allow(keys["columns"]["additionalProperties"], _TEXT)
        keys["columns"]["propertyNames"] = {"enum": list(dict.fromkeys(MAPPED))}
    models["Layout"]["properties"]["columns"]["propertyNames"] = {"enum": list(COLUMNS)}

    views = models["Rendering"]["properties"]["views"]
    count, axes = views["anyOf"]
    count |= {"minimum": 1, "maximum": MOST_VIEWS}
    _allow(views, axes["items"])


def _allow(key: Json, *others: Json) -> None:
    """Let a key also take other values. Its description and default stay outermost, where editors look."""
    own = {name: key.pop(name) for name in list(key) if name not in ("description", "default")}
    choices = own.get("anyOf", [own])
    key["anyOf"] = [*choices, *(other for other in others if other not in choices)]


def _spellings(words: Iterable[str], expected: str, between: str = "") -> Json:
    """Match words in any case, for which a schema's patterns have no flag."""
    patterns = (between.join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
    return {
        "type": "string",
        "pattern": f"^({'|'.join(patterns)})$",
        "patternErrorMessage": f"Expected {expected}.",
    }
