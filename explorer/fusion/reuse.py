"""What the runs of one model share, so that a changed setting redoes only what it touches."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from explorer.fusion.flags import LIMIT
from explorer.fusion.forms import Forms
from explorer.fusion.settings import Settings
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import DeferredSteps, Digest, PatternInfo, Split
from explorer.graph import Model, Op

_PATTERN_FLAGS = (
    *("enable_fusion_pattern_only", "disable_fusion_pattern", "reduce_fuse_depth"),
    *("enable_recompute_fusion", "enable_stitch_fusion", "enable_horizontal_fusion"),
    *("enable_allreduce_prologue_fusion", "enable_allreduce_epilogue_fusion"),
)
SPLITTER_FLAGS = (*_PATTERN_FLAGS, "disable_matmul_post_fusion", "kernel_generator")
"""All that a splitter reads, but for the limit."""
LATER_FLAGS = frozenset({*_PATTERN_FLAGS, LIMIT, "enable_parallel_fusion", "parallel_ops_level"})
"""No pass before the splitter reads these."""

_MOST_OPS = 500_000
"""With the outcomes of more ops than this, all are forgotten."""


class _Outcome(NamedTuple):
    """A split without its graph and its steps, which take far more memory."""

    patterns: tuple[PatternInfo, ...]
    start: tuple[AreaState, ...]
    broadcast_edges: frozenset[tuple[int, int]]
    areas: tuple[AreaState, ...]
    digest: Digest


class KnownSplits:
    def __init__(self) -> None:
        self.forms = Forms()
        self._outcomes: dict[Hashable, list[_Outcome]] = {}
        self._ops = 0

    @property
    def is_full(self) -> bool:
        return self._ops + self.forms.ops > _MOST_OPS

    def split(self, node: Op, settings: Settings, split: Callable[[Op, Settings], Split]) -> Split:
        """If an equal cluster was split under a limit that decides alike, the steps wait to be read."""
        assert node.body is not None
        outcomes = self._outcomes.setdefault((self.forms.of(node.body), _splitter_key(settings)), [])
        for patterns, start, broadcast_edges, areas, digest in outcomes:
            if digest.holds_for(settings.limit):
                steps = DeferredSteps(digest, partial(split, node, settings))
                return Split(node.name, node.body, patterns, start, broadcast_edges, steps, areas)
        new = split(node, settings)
        outcomes.append(_Outcome(new.patterns, new.start, new.broadcast_edges, new.areas, new.digest))
        self._ops += len(node.body.ops)
        return new


_KNOWN: WeakKeyDictionary[Model, KnownSplits] = WeakKeyDictionary()


def known_splits(model: Model) -> KnownSplits:
    if (known := _KNOWN.get(model)) is None or known.is_full:
        known = _KNOWN[model] = KnownSplits()
    return known


@lru_cache(maxsize=256)
def _splitter_key(settings: Settings) -> str:
    return repr((settings.target.name, settings.release.name, [settings[flag] for flag in SPLITTER_FLAGS]))
