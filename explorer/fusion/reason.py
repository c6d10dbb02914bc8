"""The base of every typed reason."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a rule decided as it did: a stable code, the evidence as fields, and a sentence made from them.

    `str()` gives a lower-case clause without a full stop, to be set into a longer sentence.
    """

    code: ClassVar[str]

    def __str__(self) -> str:
        raise NotImplementedError

    @property
    def evidence(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def counted(number: int, noun: str) -> str:
    """`1 op`, `2,419 ops`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(items: list[str], conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
