"""A number of pods, as a count or a percent."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from steadyroll.model.base import quoted
from steadyroll.model.forms import number_text


def parse_amount(value: object, least: int = 1) -> int | str:
    """A count as an int (also from `"2"` or `2.0`), a percent as a string such as `"25%"`."""
    if match := re.fullmatch(r"([0-9]{1,9})(%?)", number_text(value)):
        number, percent = int(match[1]), match[2]
        if number >= least and not (percent and number > 100):
            return f"{number}%" if percent else number
    raise ValueError(f"{quoted(value)} is not a count from {least} up, or a whole percent from {least}% to 100%")


def in_pods(amount: int | str, total: int, *, round_up: bool = False) -> int:
    if isinstance(amount, int):
        return amount
    return (int(amount.removesuffix("%")) * total + (99 if round_up else 0)) // 100


Amount = Annotated[int | str, BeforeValidator(lambda value: parse_amount(value))]
