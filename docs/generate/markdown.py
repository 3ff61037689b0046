"""The few pieces of Markdown that the generated parts share."""

from collections.abc import Iterable

UNDESCRIBED = "**Not described.**"
"""Stands where the code has no description. A test looks for it."""


def item(name: str, facts: Iterable[str], description: str | None) -> str:
    """Return a list's item: a name, short facts in brackets, and sentences."""
    brackets = "; ".join(filter(None, facts))
    text = " ".join((description or UNDESCRIBED).split())
    return f"- **`{name}`**{f' ({brackets})' if brackets else ''}: {text}"


def code_list(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)
