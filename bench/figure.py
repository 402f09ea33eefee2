"""One measured value, and what it should reach."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def __str__(self) -> str:
        verdict = "" if self.at_most is None else f"at most {self.at_most:g}: {'MISSED' if self.missed else 'ok'}"
        return f"{self.name:<72}{self.value:>10.3f} {self.unit:<8}{verdict}".rstrip()
