"""Queries to SDSS's SkyServer, by the protocol that astroquery uses."""

import html
import io
import re

import pandas as pd
import requests

from llrcore.errors import InputError, TemporaryError
from llrjobs.fetch.archive import Archive, GaveUpError, LackingError
from llrjobs.fetch.transfer import TransferError, read_body
from llrjobs.telemetry.logs import log

MATCHES = "matches"
"""The last column of every query: ``COUNT(*) OVER ()``, which counts the rows before any limit."""

_PATH = "en/tools/search/x_results.aspx"
_RETRIES = 4
_MOST_BYTES = 2**27
_QUOTED_CHARACTERS = 300


class SkyServer(Archive):
    """One data release. It is sent no key, so a message may quote it."""

    timeout_seconds = (20, 660)  # it gives a query ten minutes
    remedy = "Check --skyserver."

    def __init__(self, root: str) -> None:
        super().__init__(root, connections=1, retries=_RETRIES)

    def query(self, sql: str, columns: list[str]) -> pd.DataFrame:
        """Return the rows of a query as text, with its ``columns`` and `MATCHES`.

        The server adds its own ``TOP``, and does not say so. There may then be fewer rows than `MATCHES`.

        Raises
        ------
        InputError
            If the address is not a SkyServer's.
        TemporaryError
            If it keeps answering with an error.
        """
        request = {"cmd": " ".join(sql.split()), "format": "csv", "searchtool": "SQL"}
        try:
            return self.ask(_PATH, lambda response: _table(response, [*columns, MATCHES]), params=request)
        except LackingError as error:
            raise InputError(f"{self.root}/{_PATH}: {error}. {self.remedy}") from None
        except GaveUpError as error:
            raise TemporaryError(f"The query failed at {error}. Run the command again later.") from None

    def _failed(self, error: BaseException | None) -> None:
        log.warning("%s. Trying again.", error)

    def _check_status(self, response: requests.Response, url: str, pause: float) -> None:
        if response.status_code == 500:  # as for an error in the SQL, or a query that took too long
            raise TransferError(f"SkyServer answers 500 ({_complaint(_text(response))})")
        super()._check_status(response, url, pause)


def _text(response: requests.Response) -> str:
    return read_body(response, _MOST_BYTES).decode("utf-8-sig", "replace")


def _table(response: requests.Response, columns: list[str]) -> pd.DataFrame:
    """An error may have status 200 too, as a page or as a table of one ``error_message``."""
    text = _text(response).lstrip().removeprefix("#Table1").lstrip()
    if text.partition("\n")[0].strip().lower().split(",") != columns:
        raise TransferError(f"SkyServer did not send the table ({_complaint(text)})")
    try:
        rows = pd.read_csv(io.StringIO(text), header=0, names=columns, dtype="str")
    except pd.errors.ParserError:
        rows = None
    if rows is None or rows[MATCHES].nunique(dropna=False) > 1 or not rows[MATCHES].str.isdigit().all():
        raise TransferError("SkyServer's table is cut short or garbled")
    return rows


def _complaint(text: str) -> str:
    """Return the start of what an error says, as one line of plain text."""
    text = text[: 100 * _QUOTED_CHARACTERS]
    if found := re.search(r'"ErrorMessage"\s*:\s*"((?:[^"\\]|\\.)*)', text):
        text = found[1]
    words = html.unescape(re.sub(r"<[^<>]*>", " ", text)).split()
    return "".join(filter(str.isprintable, " ".join(words)))[:_QUOTED_CHARACTERS] or "it gives no reason"
