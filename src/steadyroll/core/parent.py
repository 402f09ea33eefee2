"""How a `WaveRollout` words the signals to its children.

They are plain `pause` and `resume` with a reason, which every release takes. The wording is how a child, and the
parent later, tell that pause from a checkpoint or a person's own.
"""

import re

from steadyroll.model.origin import MAX_REASON


def parents_note(parent: str, verb: str, by: str, reason: str) -> str:
    return f"{parent} is {verb}{f' by {by}' if by else ''}{f': {reason}' if reason else ''}"[:MAX_REASON]


def is_parents_note(reason: str) -> bool:
    return re.match(r"waves/\S+ is (paused|resumed|cancelled)\b", reason) is not None


def is_parents_pause(message: str) -> bool:
    """For the message of a paused child."""
    return is_parents_note(message.removeprefix("Paused: "))
