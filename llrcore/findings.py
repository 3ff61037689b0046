"""Findings: all that the reader of a result must be told."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.io.schema import Schema

Severity = Literal["blocking", "warning", "note"]

FINDINGS = Schema("findings", dict.fromkeys(("dataset", "finding", "severity", "message"), "str"))


@dataclass(frozen=True)
class Finding:
    """``finding`` is a stable code for programs, and ``message`` is whole sentences for people.

    A ``blocking`` finding makes its dataset inconclusive and unranked, or stops a run that has not begun.
    """

    dataset: str
    finding: str
    severity: Severity
    message: str

    def __post_init__(self) -> None:
        if self.severity not in get_args(Severity):
            raise ValueError(f"The severity {self.severity!r} is not one of {', '.join(get_args(Severity))}.")

    def __str__(self) -> str:
        return f"{self.severity.capitalize()}: {self.text}"

    @property
    def text(self) -> str:
        """The message, after the name of its simulation if it does not give that itself."""
        named = self.dataset == OBSERVED or self.message.startswith(f"{self.dataset}:")
        return self.message if named else f"{self.dataset}: {self.message}"

    def concerns(self, dataset: str) -> bool:
        """Say whether it bears on a dataset. One about the observed galaxies, or their sky, bears on all."""
        return self.dataset in (dataset, OBSERVED)


def blocking(findings: Iterable[Finding]) -> list[Finding]:
    return [one for one in findings if one.severity == "blocking"]


def told(findings: Iterable[Finding], *, against_reference: bool) -> list[str]:
    """Return a line for each finding. Those about a saved reference, which are not the user's, come last."""
    own, others = list[str](), list[str]()
    for one in findings:
        (others if against_reference and one.dataset == OBSERVED else own).append(str(one))
    return own + (["About the reference:", *(f"  {line}" for line in others)] if others else [])


def blocking_codes(findings: Iterable[Finding], dataset: str) -> str | None:
    """Return a dataset's value of the column ``blocked_by``."""
    return " ".join(sorted({one.finding for one in blocking(findings) if one.dataset == dataset})) or None


def require_none_blocking(findings: Iterable[Finding]) -> None:
    """Stop a run with the message of every blocking finding."""
    if found := blocking(findings):
        raise InputError("\n".join(one.message for one in found))


def findings_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Return each finding once, the gravest first."""
    unique = dict.fromkeys(findings)
    return FINDINGS.of(sorted(unique, key=lambda one: get_args(Severity).index(one.severity)))


def findings_in(table: pd.DataFrame) -> list[Finding]:
    """Invert `findings_table`."""
    try:
        return [Finding(**row) for row in table.to_dict("records")]
    except ValueError as error:
        raise InputError(f"A stored finding cannot be read: {error}") from error
