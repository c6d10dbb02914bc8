"""What the runs of one model share, so that a changed setting redoes only what it touches."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial

from explorer.fusion.flags import LIMIT
from explorer.fusion.forms import Forms
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import Split, SplitResult
from explorer.graph import Model, Op

_PATTERN_FLAGS = (
    *("enable_fusion_pattern_only", "disable_fusion_pattern", "reduce_fuse_depth"),
    *("enable_recompute_fusion", "enable_stitch_fusion", "enable_horizontal_fusion"),
    *("enable_allreduce_prologue_fusion", "enable_allreduce_epilogue_fusion"),
)
SPLITTER_FLAGS = (*_PATTERN_FLAGS, "disable_matmul_post_fusion", "kernel_generator")
"""All flags that a splitter reads, except the size limit."""
LATER_FLAGS = frozenset({*_PATTERN_FLAGS, LIMIT, "enable_parallel_fusion", "parallel_ops_level"})
"""The flags that no pass before the splitter reads."""

_MOST_OPS = 500_000
"""Once the kept results cover more ops than this, all are forgotten."""
_Splitter = Callable[[Op, Settings], Split]


class KnownSplits:
    def __init__(self) -> None:
        self.forms = Forms()
        self._results: dict[Hashable, list[SplitResult]] = {}
        self._ops = 0

    @property
    def is_full(self) -> bool:
        return self._ops + self.forms.ops > _MOST_OPS

    def split(self, node: Op, settings: Settings, split: _Splitter, record: _Splitter) -> Split:
        """Reuses the result of an equal cluster, or else calls `split`. `record` gives the steps later."""
        assert node.body is not None
        results = self._results.setdefault((self.forms.of(node.body), _splitter_key(settings)), [])
        for result in results:
            if result.digest.holds_for(settings.limit):
                return result.as_split(node.name, node.body, partial(record, node, settings))
        new = split(node, settings)
        results.append(SplitResult.of(new))
        self._ops += len(node.body.ops)
        return new


def known_splits(model: Model) -> KnownSplits:
    held = model.memo("known splits", None, lambda: [KnownSplits()])
    if held[0].is_full:
        held[0] = KnownSplits()
    return held[0]


def first_equals(splits: Iterable[Split], model: Model) -> dict[Split, Split]:
    """For each split, the first that has an equal cluster and equal areas."""
    forms, firsts = known_splits(model).forms, dict[Hashable, Split]()
    return {each: firsts.setdefault((forms.of(each.graph), each.areas), each) for each in splits}


@lru_cache(maxsize=256)
def _splitter_key(settings: Settings) -> str:
    return repr((settings.target.name, settings.release.name, [settings[flag] for flag in SPLITTER_FLAGS]))
