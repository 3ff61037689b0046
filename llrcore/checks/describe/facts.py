"""The facts of a file, by name, and the note that stands for one that needs a setting."""

from collections.abc import Callable
from typing import Any, TypeVar

from llrcore.errors import InputError, UnusableImageError

Facts = dict[str, Any]
_Found = TypeVar("_Found")


def or_note(measure: Callable[[], _Found], *unknown: str) -> _Found | Facts:
    """Return what is measured or, if that needs a setting, the ``unknown`` facts and a note that names it."""
    try:
        return measure()
    except UnusableImageError:
        raise
    except InputError as error:
        return dict.fromkeys(unknown) | {"note": str(error)}
