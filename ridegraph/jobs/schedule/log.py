"""The scheduler's log: a JSON object a line on stderr, with no credential in it."""

import json
import logging
import os
import re
import sys
from datetime import UTC, datetime
from typing import Any

_SECRET_NAME = re.compile(r"PASSWORD|SECRET|TOKEN|WEBHOOK|_KEY$", flags=re.IGNORECASE)
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]+(?=@)")
_SHORTEST_SECRET = 4  # shorter values are switches, and hiding each "1" would ruin the log


def without_secrets(value: Any) -> Any:
    """A JSON value with the environment's passwords and tokens, and the logins in addresses, hidden."""
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    if not isinstance(value, str):
        return value
    secrets = [text for name, text in os.environ.items() if _SECRET_NAME.search(name) and len(text) >= _SHORTEST_SECRET]
    for secret in sorted(secrets, key=len, reverse=True):
        value = value.replace(secret, "***")
    return _LOGIN_IN_ADDRESS.sub("***", value)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        head = {"time": time, "level": record.levelname.lower(), "event": getattr(record, "event", "scheduler")}
        return json.dumps(head | without_secrets({"message": super().format(record), **getattr(record, "fields", {})}))


class Log:
    """A log that cannot be written, on a full disk say, stops nothing."""

    def __init__(self) -> None:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_JsonLines())
        self._own = logging.getLogger("ridegraph.schedule")
        for logger, level in ((self._own, logging.INFO), (logging.getLogger("apscheduler"), logging.ERROR)):
            logger.handlers, logger.propagate = [handler], False
            logger.setLevel(level)

    def __call__(self, level: int, event: str, message: str, **fields: Any) -> None:
        self._own.log(level, message, extra={"event": event, "fields": fields})
