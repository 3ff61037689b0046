"""The progress of long work: bars on a terminal, and elsewhere a line now and then."""

from collections import deque
from dataclasses import dataclass, field
from time import monotonic
from typing import Self

from rich import progress
from rich.console import Console

from llrjobs.telemetry.logs import event, structured

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 15, 300
_PAUSE_SHARE = 0.25
"""Between those limits, the pause after a line is this share of the time that the work has taken."""


class Display:
    """Shows every `Counter` that it makes, for as long as it is used as a context manager.

    Where the log is JSON, the lines are events in it, and nothing is printed.
    """

    def __init__(self, console: Console) -> None:
        self.console = console
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[status]}"),
            console=console,
            transient=True,
            disable=structured() or not console.is_interactive,
        )

    def __enter__(self) -> Self:
        if not self.bars.disable:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def counter(self, title: str, total: int, unit: str) -> "Counter":
        """Start to count towards a ``total`` of some ``unit``, which is a plural such as "files"."""
        bar = self.bars.add_task(title, total=total, visible=total > 0, status="")
        return Counter(self, bar, title, total, unit, monotonic())


@dataclass
class Counter:
    """How far one piece of work has come."""

    display: Display
    bar: progress.TaskID
    title: str
    total: int
    unit: str
    started: float
    done: int = 0
    _next_line_seconds: float = _SHORTEST_PAUSE_SECONDS
    _counts: deque[tuple[float, int]] = field(default_factory=lambda: deque([(0.0, 0)]))
    """The seconds and the count at each advance, from the last one in the first half of the time so far."""

    def advance(self, amount: int = 1) -> None:
        """Count some more. With 0, it only shows that the work goes on."""
        seconds = monotonic() - self.started
        if amount:
            self.done += amount
            self._counts.append((seconds, self.done))
        while len(self._counts) > 1 and self._counts[1][0] <= seconds / 2:
            self._counts.popleft()
        if not self.display.bars.disable:
            self.display.bars.update(self.bar, completed=self.done, status=self._status(seconds))
        elif seconds >= self._next_line_seconds:
            pause = min(max(_PAUSE_SHARE * seconds, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
            self._next_line_seconds = seconds + pause
            self._write_line(seconds)

    def close(self) -> None:
        self.display.bars.remove_task(self.bar)

    def _seconds_left(self, seconds: float) -> int | None:
        """Go by the later half of the time. The earlier holds the start, and any work that was resumed."""
        then, count = self._counts[0]
        if not count < self.done < self.total:
            return None
        return round((self.total - self.done) * (seconds - then) / (self.done - count))

    def _write_line(self, seconds: float) -> None:
        if structured():
            counts = {"done": self.done, "total": self.total, "unit": self.unit}
            event("Progress", work=self.title, **counts, seconds_left=self._seconds_left(seconds))
        else:
            self.display.console.print(f"{self.title:<20} {self._status(seconds)}", markup=False)

    def _status(self, seconds: float) -> str:
        count = f"{self.done:,} of {self.total:,} {self.unit}, " if self.total > 1 else ""
        left = self._seconds_left(seconds)
        return f"{count}{duration(seconds)} so far" + (
            "" if left is None else f", about {duration(left)} left"
        )


def duration(seconds: float) -> str:
    """Return a time as a person would say it: 40 s, 12 min or 3.5 h."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
