"""Who started or steered a rollout, and why. Temporal keeps both: as memos of a start, and as a client's identity."""

from steadyroll.model.base import InputError

BY_MEMO, REASON_MEMO = "by", "reason"
MAX_BY, MAX_REASON = 200, 1024


def text_of(memo: object) -> str | None:
    """Any client can write a memo, so one that is not a text is left out, and a long one is cut."""
    return (memo.strip()[:MAX_REASON] or None) if isinstance(memo, str) else None


def checked(field: str, text: str, most: int) -> str:
    """For what a caller is about to send."""
    if len(text := text.strip()) > most:
        raise InputError(f"{field}: it has {len(text)} characters; shorten it to {most}")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"{field}: it is not valid Unicode; remove the broken character") from None
    return text
