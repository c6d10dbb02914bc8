"""Keeps the steps of a very large split compressed. As objects they take far more memory than its graph."""

import pickle
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from explorer.fusion.split.trace import Step

PACKED_FROM = 20_000
"""Steps are packed for clusters of at least this many ops. Reading them is then slower."""
_PAGE, _OPEN_PAGES = 256, 32


class PackedSteps(Sequence[Step]):
    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._last: list[Step] = []
        self._open = lru_cache(_OPEN_PAGES)(partial(_unpack, self._packed))

    def append(self, step: Step) -> None:
        self._last.append(step)
        if len(self._last) == _PAGE:
            self._packed.append(zlib.compress(pickle.dumps(self._last), 1))
            self._last = []

    def __len__(self) -> int:
        return len(self._packed) * _PAGE + len(self._last)

    def __getitem__(self, index: Any) -> Any:
        numbers = range(len(self))[index]
        if isinstance(numbers, range):
            return [self[number] for number in numbers]
        page, place = divmod(numbers, _PAGE)
        return (self._open(page) if page < len(self._packed) else self._last)[place]

    def __iter__(self) -> Iterator[Step]:
        for page in range(len(self._packed)):
            yield from self._open(page)
        yield from self._last


def _unpack(pages: Sequence[bytes], page: int) -> list[Step]:
    steps: list[Step] = pickle.loads(zlib.decompress(pages[page]))
    return steps
