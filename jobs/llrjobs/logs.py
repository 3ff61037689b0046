"""Log lines: JSON objects where ``LLR_LOG_FORMAT=json``, as in pods, and otherwise only warnings, as text."""

import json
import logging
import os
from datetime import UTC, datetime

log = logging.getLogger("llr")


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
        handler.setFormatter(logging.Formatter("llr: %(message)s"))
        log.addHandler(handler)
        log.propagate = False


def structured() -> bool:
    return os.environ.get("LLR_LOG_FORMAT") == "json"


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
        return json.dumps(line)
