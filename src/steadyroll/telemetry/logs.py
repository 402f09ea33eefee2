"""The worker's log, on stderr: text for a terminal, or one JSON object a line."""

import asyncio
import json
import logging
from datetime import UTC, datetime

from temporalio.runtime import LogForwardingConfig, LoggingConfig

_NOISE = (
    # These follow a wait that a signal ended, and a query whose caller gave up.
    "Activity not found on completion",
    "Query not found when attempting to respond",
    # These repeat for as long as an outage, which `Health` reports once.
    "gRPC call ",
    "Error while recording heartbeat",
    "worker heartbeat",
)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Users' text must not forge a line, or steer a terminal.
        return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in super().formatMessage(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configure_logs(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("temporalio.activity").addFilter(_is_worth_saying)


def core_logs() -> LoggingConfig:
    """Sends what the SDK's native core says through Python's logging, rather than straight to the terminal."""
    logger = logging.getLogger("temporalio.core")
    logger.addFilter(_is_worth_saying)
    forwarding = LogForwardingConfig(logger, append_target_to_name=False, prepend_target_on_message=False)
    return LoggingConfig(LoggingConfig.default.filter, forwarding)


def _is_worth_saying(record: logging.LogRecord) -> bool:
    # A wait that is no longer wanted ends so.
    if record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError):
        return False
    return not any(noise in record.getMessage() for noise in _NOISE)
