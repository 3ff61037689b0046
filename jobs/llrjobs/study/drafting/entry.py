"""One simulation of a study that is being written, and how its missing facts are found."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from llrcore.errors import InputError, UnusableImageError
from llrcore.io import urls
from llrjobs.study.blanks import FILL_IN

_Found = TypeVar("_Found")
_SAMPLE_FILES = 6
_KEY = re.compile(r"`(\w+)")


@dataclass
class Entry:
    """``keys`` and their ``comments`` are by place, such as ``layout.hubble``.

    ``summary`` says what its files are, and ``notes`` what else the user should know. Files that are
    ``chosen_by_band`` show their band only in their names, which a run does not read.
    """

    keys: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    summary: str = ""
    notes: list[str] = field(default_factory=list)
    chosen_by_band: bool = False

    def put(self, place: str, value: Any, comment: str = "") -> None:
        self.keys[place], self.comments[place] = value, comment

    def ask(self, place: str, comment: str = "") -> None:
        """Leave a key for the user to fill in. The comment goes before the usual advice."""
        self.put(place, FILL_IN, comment)

    def read_sample(self, files: Sequence[str], read: Callable[[str], _Found]) -> list[_Found]:
        """Return what a few of the files give. One that is unusable is noted, unless all are."""
        count, found, problems = min(len(files), _SAMPLE_FILES), [], []
        for url in (files[k * (len(files) - 1) // max(count - 1, 1)] for k in range(count)):
            try:
                found.append(read(url))
            except UnusableImageError as error:
                problems.append(f"{urls.name(url)}: {error}.")
        if not found:
            raise InputError(f"None of the files read in {urls.parent(files[0])} is usable. {problems[0]}")
        if problems:
            self.notes.append(f"{len(problems)} of the {count} files read cannot be used. {problems[0]}")
        return found


def asked_for(
    read: Callable[[dict[str, Any]], object], stand_ins: Mapping[str, Iterable[Any]]
) -> dict[str, str]:
    """Return the keys that a reader asks for, each with its message.

    A reader refuses a missing fact by the name of its key. It is then given the next of that key's
    ``stand_ins``, only so that it goes on to the next fact. Any other error is raised, unless a stand-in may
    have caused it.
    """
    left = {key: iter(values) for key, values in stand_ins.items()}
    trial, asked = dict[str, Any](), dict[str, str]()
    while True:
        try:
            read(trial)
            return asked
        except InputError as error:
            named = [key for key in dict.fromkeys(_KEY.findall(str(error))) if key in left]
            values = {key: value for key in named if (value := next(left[key], None)) is not None}
            if not (values or asked):
                raise
            if not values:
                return asked
            trial |= values
            asked |= {key: str(error) for key in values if key not in asked}
