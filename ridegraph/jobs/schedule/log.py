"""The scheduler's log: one JSON object a line on stderr, with no credential in it."""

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
    """Return a copy of a JSON value that hides the environment's passwords and tokens, and the logins in addresses."""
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


class Log:
    """Writes events from any thread. A log that cannot be written, on a full disk say, stops nothing."""

    def __init__(self) -> None:
        self._logger = logging.Logger("ridegraph.schedule")  # not `getLogger`, so that no other handler repeats a line
        self._logger.addHandler(logging.StreamHandler(sys.stderr))

    def __call__(self, level: int, event: str, message: str, **fields: Any) -> None:
        """Write a line with the time, the `logging` level's name, the event's name, the message and any `fields`."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        head = {"time": time, "level": logging.getLevelName(level).lower(), "event": event}
        self._logger.log(level, json.dumps(head | without_secrets({"message": message, **fields})))
