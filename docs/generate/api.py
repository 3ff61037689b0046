"""Every public name of the Python API, from its docstring. Griffe reads the source, and imports nothing."""

import re
from collections.abc import Iterator
from typing import Any

import griffe

from docs.generate.contents import DOCS
from docs.generate.markdown import UNDESCRIBED, item

_MODULES = ("llrjobs.api", "llrjobs.particles")


def names() -> Iterator[str]:
    loader = griffe.GriffeLoader(search_paths=[DOCS.parent, DOCS.parent / "jobs"], docstring_parser="numpy")
    loader.load("llrcore")
    modules: list[Any] = [loader.load(name) for name in _MODULES]
    public = {module[name].canonical_path for module in modules for name in module.exports}
    for module in modules:
        yield f"## `{module.path}`"
        yield from _docstring(module)
        for one in (module[name] for name in module.exports):
            yield f"### `{one.name}`"
            # A class without parameters is only ever returned.
            if one.is_function or any(section.kind == "parameters" for section in _sections(one)):
                yield _signature(one)
            yield from _docstring(one)
            yield from _members(one, public) if one.is_class else ()


def _members(owner: Any, public: set[str]) -> Iterator[str]:
    """What it inherits from another public class is described there."""
    bases = [base for base in owner.resolved_bases if base.canonical_path in public]
    yield from (f"It also has all that [`{base.name}`](#{base.name.lower()}) has." for base in bases)
    members = [
        one
        for name, one in owner.all_members.items()
        if not name.startswith("_") and (name in owner.members or not bases)
    ]
    described = {
        one.name: one.description
        for base in (owner, *owner.mro())
        for section in _sections(base)
        if section.kind == "attributes"
        for one in section.value
    }
    attributes = "\n".join(
        item(one.name, [_type(one)], one.docstring.value if one.docstring else described.get(one.name))
        for one in members
        if one.is_attribute
    )
    yield attributes and f"Attributes:\n\n{attributes}"
    for method in (one for one in members if one.is_function):
        yield from (f"#### `{owner.name}.{method.name}`", _signature(method))
        yield from _docstring(method)


def _type(attribute: Any) -> str:
    return f"`{attribute.annotation}`" if attribute.annotation else ""


def _signature(one: Any) -> str:
    text = one.signature(return_type=one.is_function).replace("(self, ", "(").replace("(self)", "()")
    if len(text) > 80:
        text = re.sub(r", (?=\*|\w+:)", ",\n    ", text.replace("(", "(\n    ", 1))
    return f"```python\n{text}\n```"


def _sections(one: Any) -> list[Any]:
    return list(one.docstring.parsed) if one.docstring else []


def _docstring(one: Any) -> Iterator[str]:
    if not one.docstring:
        yield UNDESCRIBED
    for section in _sections(one):
        match section.kind.value:
            case "text":
                yield section.value
            case "admonition":
                yield from (f"{section.title}:", section.value.description)
            case "examples":
                for kind, text in section.value:
                    yield f"```pycon\n{text}\n```" if kind == "examples" else text
            case kind if kind != "attributes":
                yield f"{kind.capitalize()}:"
                yield "\n".join(
                    item(getattr(entry, "name", "") or entry.annotation, [], entry.description)
                    for entry in section.value
                )
