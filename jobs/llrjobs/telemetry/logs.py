"""Log lines: JSON objects where ``LLR_LOG_FORMAT=json``, as in pods, and otherwise only warnings, as text."""

import json
import logging
import os
import re
from datetime import UTC, datetime

log = logging.getLogger("llr")

_SECRET_VARIABLE = re.compile(r"(SECRET|PASSWORD|TOKEN|_KEY|_KEY_ID|CONNECTION_STRING)$")
_SHORTEST_SECRET = 8
"""Anything shorter would match ordinary words."""
_IN_URL = re.compile(r"(?<=://)[^\s/:]*:[^\s/]*(?=@)|(?<=\?)[\w%.-]+=[^\s\"']*")
"""A user and password, or a query, which is where a signature goes."""


def event(message: str, **fields: object) -> None:
    """Record what has happened. Each field becomes a key of the JSON line."""
    log.info(message, extra={"fields": fields})


def configure() -> None:
    """Send this process's log to standard error."""
    handler = logging.StreamHandler()
    if structured():
        handler.setFormatter(_JsonFormatter())
        logging.basicConfig(handlers=[handler])
        logging.captureWarnings(True)
        log.setLevel(logging.INFO)
    else:
        handler.setFormatter(_TextFormatter("llr: %(message)s"))
        log.addHandler(handler)
        log.propagate = False


def structured() -> bool:
    return os.environ.get("LLR_LOG_FORMAT") == "json"


def without_secrets(text: str) -> str:
    """Hide the credentials that a library's error may quote: those in the environment, and those in URLs."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "***")
    return _IN_URL.sub("***", text)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(
            {key: without_secrets(value) if isinstance(value, str) else value for key, value in line.items()}
        )
