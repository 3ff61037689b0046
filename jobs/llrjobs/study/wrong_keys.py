"""Explaining wrong settings in the words of a study file."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from llrcore.errors import InputError
from llrjobs.study.inheritance import written_at

_Model = TypeVar("_Model", bound=BaseModel)


def validated(model: type[_Model], values: Mapping[str, Any], heading: str) -> _Model:
    """Return the settings, or raise an `InputError` that lists the wrong ones under a heading."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{heading}:\n{_explain(error, model, values)}") from None


def _explain(error: ValidationError, model: type[BaseModel], values: Mapping[str, Any]) -> str:
    """Return a line for each wrong setting of a model. An unknown key gets the nearest that belongs there."""
    lines = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            *place, key = problem["loc"]
            here = {name for owner in _models_at(model, place) for name in owner.model_fields}
            nearest = difflib.get_close_matches(str(key).lower(), here, n=1)
            message = "does not belong here" if key in _all_keys(model) else "unknown key"
            message += "".join(f"; did you mean `{name}`?" for name in nearest)
        elif problem["type"] in ("dict_type", "model_type"):
            message = "expected `key: value` pairs here, indented and without a leading `-`"
        elif isinstance(problem["input"], int | float):
            message += f", not {problem['input']}"
        lines.append(f"  {'.'.join(map(str, written_at(values, problem['loc']))) or 'study'}: {message}")
    return "\n".join(dict.fromkeys(lines))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


def _models_at(annotation: Any, place: Sequence[int | str]) -> list[type[BaseModel]]:
    """Return the models that an error's location leads to. It names keys, list places and formats."""
    models = _models_in(annotation)
    if not place:
        return models
    step, rest = str(place[0]), place[1:]
    if get_origin(annotation) in (dict, tuple):
        return [found for model in models for found in _models_at(model, rest)]
    formats = {model: model.model_fields.get("format") for model in models if len(models) > 1}
    if named := [model for model, field in formats.items() if field and step in get_args(field.annotation)]:
        return _models_at(named[0], rest)
    fields = [model.model_fields[step] for model in models if step in model.model_fields]
    return _models_at(fields[0].annotation, rest) if fields else models


def _all_keys(model: type[BaseModel]) -> set[str]:
    inner = (found for field in model.model_fields.values() for found in _models_in(field.annotation))
    return set(model.model_fields).union(*map(_all_keys, inner))
