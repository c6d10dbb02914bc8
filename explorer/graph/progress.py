"""The callback through which long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes what is going on and, if known, the fraction done. It may raise, to cancel the work."""


def silent(activity: str, fraction: float | None) -> None:
    return None
